"""What to do about where an integration stands, in commands that work as printed."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from orchestrator.branch.merged import MergeState, Stage
from orchestrator.cli.shared import Shared
from orchestrator.config import CONFIG_NAME
from orchestrator.integration import state
from orchestrator.integration.poll import Status
from orchestrator.integration.verdict import Obstacle
from orchestrator.pipelines.model import RunState
from orchestrator.steps.work import Kind
from orchestrator.words import listing, series


def next_step(status: Status) -> str:
    project, report = status.integration.project, status.report
    root = project.repository.path
    given = Shared(
        None if Path.cwd().resolve().is_relative_to(root.resolve()) else root,
        project.upstream_location,
        project.playbook_location,
        None if project.config_path == (root / CONFIG_NAME).resolve() else project.config_path,
    )
    is_there = project.repository.current_branch() == report.branch
    release = () if is_there else ("--release", report.release)

    not_remembered = _without(given, root, status.integration.store.load().invocation)

    def step(*words: str) -> str:
        if words[0] == "queue" and any(pipeline.gate for pipeline in project.config.pipelines):
            return f"`{given.command(report.ref)}`"  # `queue` would override the gates
        return f"`{not_remembered.command(*words, *release)}`"

    if report.merge.is_done:
        left = what_is_left(report.branch, status.merge_here)
        return f"{step('finish')} closes out the report, unless that is done. {left}"
    if report.merge.stage is not Stage.OPEN:
        return f"`{given.command(report.ref)}` brings the branch in again, with a pull request of its own."
    if status.unpushed:
        return f"the branch has newer commits here. {step('queue')} pushes and tests them."
    if status.verdict.has(Obstacle.BRANCH_IS_GONE):
        return f"{step('finish')}, if it was merged. Otherwise {step('queue')} pushes it again."
    if report.work.has(Kind.NO_BUMP):
        again = given.command(report.release, "--allow-downgrade")
        return f"nothing, if the bump was merged or undone on purpose. Otherwise `{again}` makes it again."
    if report.work.has(Kind.PATCH_CONFLICT) and report.state == "blocked":
        command = given.command(report.ref)
        return f"resolve the patch conflict in the work tree that `{command}` names, then run that again."
    if report.base.conflicts or report.base.old_pins:
        return f"{step('refresh')} merges {report.base.branch} in. Then run `{given.command(report.ref)}`."
    if not report.pipelines and report.state == "blocked" and not status.needs_a_person:
        if project.config_path:
            return f"read the report. To run pipelines too, add them to {project.config_path}."
        init = Shared(given.repo, playbook=given.playbook).command("init")
        return f"read the report. To push and run pipelines too, write a {CONFIG_NAME} with `{init}`."
    return _for_the_round(status, step, "" if is_there else f" to {report.branch}")


def what_is_left(branch: str, merge: MergeState) -> str:
    """Of a merged branch."""
    if not merge.later_commits:
        return f"{branch} can be deleted."
    commits = listing([commit[:10] for commit in merge.later_commits], 5)
    return f"Keep {branch}: the base lacks {commits}, which needs a pull request of its own."


def _without(given: Shared, root: Path, last: state.Invocation) -> Shared:
    """Later commands fall back on the options of the last `integrate REF`."""
    finds_config = given.config == last.config and not (root / CONFIG_NAME).exists()
    return replace(
        given,
        upstream=None if given.upstream == last.upstream else given.upstream,
        playbook=None if given.playbook == last.playbook else given.playbook,
        config=None if finds_config else given.config,
    )


def _for_the_round(status: Status, step: Callable[..., str], where: str) -> str:
    report = status.report
    if held := [row.url for row in report.pipelines if row.awaits_approval]:
        return f"have {series(held, 3)} approved, then run {step('status', '--watch')}."
    if report.state == "running":
        return f"follow it with {step('status', '--watch')}."
    if not status.open_items:
        return (
            "mark the pull request ready, and have it reviewed."
            if report.pull_url
            else "have the branch reviewed."
        )
    if report.state == "green":
        return f"work through what the report lists as open, then run {step('report')}."
    if report.state == "failed" and not (report.pipelines_in(RunState.FAILED) or report.failing_groups):
        return f"{step('requeue')} runs the cancelled pipelines again."
    if report.state == "failed":
        return f"commit fixes{where} and run {step('queue', '--watch')}, or retry with {step('requeue')}."
    if status.verdict.has(Obstacle.NO_WORKFLOWS):
        return f"see that the pull request starts its workflows, then run {step('status', '--watch')}."
    return f"{step('requeue')}, once that is fixed." if status.needs_a_person else f"{step('queue')}."
