"""What is true of an integration, from the fakes' own state and from git. It imports nothing of the tool."""

from tests.integration.world import BRANCH, REQUIREMENTS
from tests.support.repos import SUBMODULE, git

OF_THE_ROUND = {"no bump", "no build", "build failed", "no workflow run", "workflow failed", "job not run"}
"""The reasons that also rule out green."""


def reasons_not_ready(world, parameters, workflow_runs):
    """`workflow_runs` are all that ever were, since GitHub forgets a deleted one."""
    tip = world.pushed
    return {
        *_of_the_branch(world),
        *_of_the_builds(world.azure, tip, parameters),
        *_of_the_workflow(workflow_runs, tip),
        *_of_the_pull_request(world.github, tip),
    }


def _of_the_branch(world):
    if git(world.onnx, "rev-parse", "v1.12.0") not in git(world.origin, "ls-tree", BRANCH, SUBMODULE):
        yield "no bump"
    elif "onnx==1.12.0" not in git(world.origin, "show", f"{BRANCH}:{REQUIREMENTS}"):
        yield "other wheel"


def _of_the_builds(azure, tip, parameters):
    asked_for = [
        it for it in azure.builds if (it.commit, it.parameters, it.deselected) == (tip, parameters, ())
    ]
    if not asked_for or asked_for[-1].result is None:
        yield "no build"
    elif asked_for[-1].result != "succeeded":
        yield "build failed"


def _of_the_workflow(runs, tip):
    runs = [run for run in runs if run.name == "CI"]
    at_tip = [run for run in runs if run.commit == tip]
    tests = [job for run in runs for job in run.jobs if job.name == "test" and job.conclusion != "skipped"]
    if not at_tip or at_tip[-1].conclusion is None:
        yield "no workflow run"
    elif at_tip[-1].conclusion != "success":
        yield "workflow failed"
    elif tests[-1].conclusion != "success":
        yield "job not run"


def _of_the_pull_request(github, tip):
    if github.pulls[0].state != "open":
        yield "closed"
    if "- [ ] Deploy" in github.issue.body:
        yield "unticked"
    if github.accounts["maria"].denied:
        yield "unreadable"
    results = {status.context: status.state for status in github.latest_statuses(tip)}
    results |= {run.name: run.conclusion or "pending" for run in github.check_runs if run.commit == tip}
    required = {*github.protection.get("main", ())}
    for rule in github.rulesets.get("main", ()):
        required |= {check["context"] for check in rule["parameters"]["required_status_checks"]}
    if "failure" in results.values():
        yield "red check"
    if "pending" in results.values():
        yield "pending check"
    if required - results.keys():
        yield "missing check"
