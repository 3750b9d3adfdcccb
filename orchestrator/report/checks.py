"""The checks of the pull request: what others report on its commit, held against what its base requires."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import Field

from orchestrator.pipelines.model import RunState
from orchestrator.services.github.model import CheckRun, CommitStatus, Requirement, Rule, WorkflowRun
from orchestrator.values import Value

_BY_STATUS = {"success": RunState.PASSED, "pending": RunState.RUNNING}
_BY_CONCLUSION = {"success": RunState.PASSED, "cancelled": RunState.CANCELLED, "stale": RunState.CANCELLED}
_NO_RESULT = ("skipped", "neutral")


class Check(Value):
    name: str
    state: RunState
    """`waiting` is a required check that has not reported."""
    required: bool = False
    url: str | None = None
    skipped: bool = False
    """It ended as skipped or neutral. That is no pass, and no obstacle either."""
    app: int | None = Field(default=None, exclude=True)

    @property
    def is_open(self) -> bool:
        return self.state is not RunState.PASSED and not self.skipped

    @property
    def outcome(self) -> str:
        if self.skipped:
            return "skipped"
        return "not reported" if self.state is RunState.WAITING else self.state.value

    def meets(self, requirement: Requirement) -> bool:
        """A commit status does not say which app set it."""
        is_from_the_app = requirement.app is None or self.app in (None, requirement.app)
        return self.name == requirement.context and is_from_the_app


class PullChecks(Value):
    """What was read about the pull request. By default nothing was, which is no pass."""

    checks: tuple[Check, ...] = ()
    unknown: str | None = "They have not been read."
    """Why `checks` may lack some, and what to do about that."""
    head: str = ""
    """The commit that GitHub would merge."""
    must_catch_up: bool = False
    """The base takes only a branch that has all of its commits."""


@dataclass(frozen=True)
class Reported:
    statuses: Sequence[CommitStatus] = ()
    check_runs: Sequence[CheckRun] = ()
    workflow_runs: Sequence[WorkflowRun] = ()


def checks_of(reported: Reported, protection: Sequence[Requirement], rules: Sequence[Rule]) -> list[Check]:
    """Open ones first."""
    required = [*protection, *(check for rule in rules for check in rule.parameters.required_status_checks)]
    seen = [*map(_from_status, reported.statuses), *_from_check_runs(reported)]
    checks = [check.model_copy(update={"required": any(map(check.meets, required))}) for check in seen]
    missing = {need.context for need in required if not any(check.meets(need) for check in seen)}
    checks += (Check(name=name, state=RunState.WAITING, required=True) for name in missing)
    workflows = {workflow.path for rule in rules for workflow in rule.parameters.workflows}
    checks += (_required_workflow(path, reported.workflow_runs) for path in workflows)
    return sorted(checks, key=lambda check: (not check.is_open, check.name.casefold(), check.url or ""))


def _from_status(status: CommitStatus) -> Check:
    state = _BY_STATUS.get(status.state, RunState.FAILED)
    return Check(name=status.context, state=state, url=status.target_url or None)


def _from_run(name: str, run: CheckRun | WorkflowRun, app: int | None = None) -> Check:
    skipped = run.status == "completed" and run.conclusion in _NO_RESULT
    if skipped:
        state = RunState.CANCELLED
    elif run.status == "completed":
        state = _BY_CONCLUSION.get(run.conclusion, RunState.FAILED)
    else:
        state = RunState.RUNNING if run.status == "in_progress" else RunState.QUEUED
    return Check(name=name, state=state, url=run.html_url or None, skipped=skipped, app=app)


def _from_check_runs(reported: Reported) -> Iterator[Check]:
    """A later run of the same job takes an earlier one's place, unless it was skipped."""
    last_runs = {_workflow(run): run for run in sorted(reported.workflow_runs, key=lambda run: run.id)}
    latest: dict[object, Check] = {}
    for job in sorted(reported.check_runs, key=lambda job: job.id):
        run = next((run for run in reported.workflow_runs if is_job_of(job.html_url, run.html_url)), None)
        check = _from_run(job.name, job, job.app.id)
        if run and job.conclusion == "cancelled" and _is_replaced(run, last_runs[_workflow(run)]):
            continue
        key = (job.app.id, _workflow(run) if run else job.check_suite.id, job.name)
        if key not in latest or not check.skipped:
            latest[key] = check
    return iter(latest.values())


def _workflow(run: WorkflowRun) -> tuple[object, ...]:
    return run.workflow_id, run.path, run.event


def _is_replaced(run: WorkflowRun, last: WorkflowRun) -> bool:
    return last is not run and last.conclusion not in _NO_RESULT


def _required_workflow(path: str, runs: Sequence[WorkflowRun]) -> Check:
    own = [run for run in runs if run.path.partition("@")[0].endswith(path)]
    if not own:
        return Check(name=path, state=RunState.WAITING, required=True)
    last = max(own, key=lambda run: (run.conclusion not in _NO_RESULT, run.id))
    return _from_run(path, last).model_copy(update={"required": True})


def is_job_of(job_url: str | None, run_url: str) -> bool:
    """A check run names its workflow run only in its address."""
    return bool(job_url and run_url and job_url.startswith(f"{run_url}/"))
