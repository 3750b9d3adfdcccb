"""Given these runs, where does the integration stand? Green takes a pass from every pipeline that ran."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.pipelines.decisions import Launch, Wait, is_under_way
from orchestrator.pipelines.ledger import PipelineRecord
from orchestrator.pipelines.model import Pipeline, RunState
from orchestrator.report.model import EarlierAttempt, PipelineRow, State

NO_PIPELINES = "No pipeline is configured, so nothing was tested. `integrate init` writes a pipelines.toml."
NO_WORKFLOWS = "No workflow has run for this commit, so GitHub Actions has tested nothing."
BRANCH_IS_GONE = "The branch is not on the remote. It may have been merged or deleted."
NOT_QUEUED = "Nothing is queued yet. `integrate queue` starts the pipelines."


@dataclass(frozen=True)
class Position:
    """One pipeline, with what the scheduler would do about it."""

    pipeline: Pipeline
    record: PipelineRecord
    step: Launch | Wait | None

    @property
    def is_under_way(self) -> bool:
        return is_under_way(self.record.state, self.step)

    def row(self) -> PipelineRow:
        record, current = self.record, self.record.current
        return PipelineRow(
            name=self.pipeline.name,
            key=self.pipeline.key,
            state=record.state,
            note=self._note(),
            url=current.run.url if current else "",
            attempts=record.attempt_count,
            earlier=tuple(EarlierAttempt(state=old.state, url=old.run.url) for old in record.history[:-1]),
        )

    def _note(self) -> str:
        current = self.record.current
        if self.record.refusal:
            return "could not be queued"
        if isinstance(self.step, Wait):
            return self.step.reason
        if isinstance(self.step, Launch) and current:
            return "to be re-queued"
        return current.run.note if current else ""


@dataclass(frozen=True)
class Circumstances:
    started: bool
    branch_is_gone: bool
    unbuildable: str | None
    overridden: bool
    workflows_missing: bool
    """GitHub Actions is followed, and has no run for the commit."""
    workflows_may_come: bool


@dataclass(frozen=True)
class Standing:
    state: State
    reason: str = ""
    needs_a_person: bool = False


def standing_of(positions: Sequence[Position], around: Circumstances) -> Standing:
    failed = any(position.record.went_wrong and not position.is_under_way for position in positions)
    if around.branch_is_gone:
        return Standing("blocked", BRANCH_IS_GONE)
    if around.unbuildable and not around.overridden:
        return Standing(
            "blocked", f"{around.unbuildable} Nothing is queued; `integrate queue` overrides that.", True
        )
    if not positions and not around.workflows_missing:
        return Standing("blocked", NO_PIPELINES)
    if not around.started:
        return Standing("blocked", NOT_QUEUED)
    if any(position.is_under_way for position in positions) or (
        around.workflows_missing and around.workflows_may_come
    ):
        return Standing("running", needs_a_person=failed)
    if failed:
        return Standing("failed", needs_a_person=True)
    stuck = [f"{it.pipeline.name} waits: {it.step.reason}." for it in positions if isinstance(it.step, Wait)]
    reasons = filter(None, (around.unbuildable, *stuck, NO_WORKFLOWS if around.workflows_missing else None))
    if reason := next(reasons, None):
        return Standing("blocked", reason, True)
    if not any(position.record.state is RunState.PASSED for position in positions):
        return Standing("blocked", "Every workflow was skipped, so nothing was tested.", True)
    return Standing("green")
