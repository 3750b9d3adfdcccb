"""What to do about where an integration stands, in commands that work as printed."""

from orchestrator.branch.merged import MergeState, Stage
from orchestrator.cli.session import Session
from orchestrator.config import CONFIG_NAME
from orchestrator.integration.poll import Status
from orchestrator.integration.verdict import Obstacle
from orchestrator.pipelines.model import RunState
from orchestrator.steps.work import Kind
from orchestrator.words import listing, series


class _Commands:
    """Each is in backticks, for a sentence."""

    def __init__(self, session: Session, status: Status) -> None:
        self._session = session
        self._report = status.report
        project = status.integration.project
        self._has_gates = any(pipeline.gate for pipeline in project.config.pipelines)
        self.is_on_the_branch = session.release_at_the_end == status.report.release

    @property
    def whole_job(self) -> str:
        return f"`{self._session.command(self._report.ref)}`"

    def step(self, *words: str) -> str:
        if words[0] == "queue" and self._has_gates:
            return self.whole_job  # `queue` would override the gates
        return f"`{self._session.command_on(self._report.release, *words)}`"


def next_step(session: Session, status: Status, *, has_shown_conflicts: bool = False) -> str:
    report, commands = status.report, _Commands(session, status)
    step, whole_job = commands.step, commands.whole_job
    if report.merge.is_done:
        left = what_is_left(report.branch, status.merge_here)
        return f"{step('finish')} closes out the report, unless that is done. {left}"
    if report.merge.stage is not Stage.OPEN:
        return f"{whole_job} brings the branch in again, with a pull request of its own."
    if report.work.has(Kind.PREFLIGHT) and report.state == "blocked":
        return f"{step('preflight')} shows the error. Commit a fix, and run {whole_job} again."
    if status.unpushed:
        return f"the branch has newer commits here. {step('queue')} pushes and tests them."
    if status.verdict.has(Obstacle.BRANCH_IS_GONE):
        return f"{step('finish')}, if it was merged. Otherwise {step('queue')} pushes it again."
    if report.work.has(Kind.NO_BUMP):
        again = session.command(report.release, "--allow-downgrade")
        return f"nothing, if the bump was merged or undone on purpose. Otherwise `{again}` makes it again."
    if report.work.has(Kind.PATCH_CONFLICT) and report.state == "blocked":
        return _for_the_conflict(status, commands, is_shown=has_shown_conflicts)
    if report.base.conflicts or report.base.old_pins or report.pull_checks.must_catch_up:
        return f"{step('refresh')} merges {report.base.branch} in. Then run {whole_job}."
    if any(decision.op for decision in report.decisions):
        return f"make your choices with {step('decide')}. Then run {whole_job}."
    if not report.pipelines and report.state == "blocked" and not status.needs_a_person:
        if config := status.integration.project.config_path:
            return f"read the report. To run pipelines too, add them to {config}."
        init = session.command("init", without=("upstream",))
        return f"read the report. To push and run pipelines too, write a {CONFIG_NAME} with `{init}`."
    return _for_the_round(status, commands)


def what_is_left(branch: str, merge: MergeState) -> str:
    """What to do with a branch that is merged."""
    if not merge.later_commits:
        return f"{branch} can be deleted."
    commits = listing([commit[:10] for commit in merge.later_commits], 5)
    return f"Keep {branch}: the base lacks {commits}, which needs a pull request of its own."


def _for_the_conflict(status: Status, commands: _Commands, *, is_shown: bool) -> str:
    where = "above" if is_shown else f"that {commands.whole_job} names"
    step = f"resolve the patch conflict in the work tree {where}"
    if any(decision.kind == "patch" for decision in status.report.decisions):
        step = f"take a side with {commands.step('decide')}, or {step}"
    return f"{step}. Then run {commands.whole_job}."


def _for_the_round(status: Status, commands: _Commands) -> str:
    report, step = status.report, commands.step
    if held := [row.url for row in report.pipelines if row.awaits_approval]:
        return f"have {series(held, 3)} approved, then run {step('status', '--watch')}."
    if report.state == "running":
        return f"follow it with {step('status', '--watch')}."
    if not status.open_items and report.pull_url:
        return "mark the pull request ready, and have it reviewed."
    if not status.open_items:
        return "have the branch reviewed."
    if report.is_settled:
        return f"work through what the report lists as open, then run {step('report')}."
    if report.state == "failed" and any(row.left_jobs_out for row in report.pipelines):
        return (
            f"have the job that was left out run again, with {step('requeue')} or a new commit. "
            "If it never can, rename or remove it."
        )
    if report.state == "failed":
        return _for_the_failures(status, commands)
    if status.verdict.has(Obstacle.WORKFLOW_NOT_RUN):
        return (
            "push a commit that starts that workflow, or re-run its last run on GitHub if that failed. "
            "One that is disabled or removed no longer counts."
        )
    if status.verdict.has(Obstacle.NO_WORKFLOWS):
        return f"see that the pull request starts its workflows, then run {step('status', '--watch')}."
    if status.needs_a_person:
        return f"{step('requeue')}, once that is fixed."
    return f"{step('queue')}."


def _for_the_failures(status: Status, commands: _Commands) -> str:
    report, step = status.report, commands.step
    if not (report.pipelines_in(RunState.FAILED) or report.failing_groups):
        return f"{step('requeue')} runs the cancelled pipelines again."
    where = "" if commands.is_on_the_branch else f" to {report.branch}"
    fix = f"commit fixes{where} and run {step('queue', '--watch')}, or retry with {step('requeue')}."
    if any(decision.kind == "failure" for decision in report.decisions):
        return f"{fix} {step('decide')} can accept a failure that is not this integration's doing."
    return fix
