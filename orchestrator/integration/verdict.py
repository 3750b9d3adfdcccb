"""Given these runs, where does the integration stand? Green takes a pass from every pipeline that ran."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.pipelines.decisions import Launch, Wait, is_under_way
from orchestrator.pipelines.ledger import PipelineRecord
from orchestrator.pipelines.model import AWAITING_APPROVAL, TO_BE_REQUEUED, Pipeline, RunState
from orchestrator.report.model import EarlierAttempt, PipelineRow, State
from orchestrator.words import series

NO_PIPELINES = "No pipeline is configured, so nothing was tested. `integrate init` writes a pipelines.toml."
NO_WORKFLOWS = "No workflow has run for this commit, so GitHub Actions has tested nothing."
BRANCH_IS_GONE = "The branch is not on the remote. It may have been merged or deleted."
NOT_RECORDED = "advice only: the run does not say which runtime it tested"
MERGED = "The branch is merged, so nothing more is queued. `integrate queue` overrides that."
NOT_QUEUED = "Nothing is queued yet. `integrate queue` starts the pipelines."


@dataclass(frozen=True)
class PipelineStatus:
    """One pipeline, with what the scheduler would do about it."""

    pipeline: Pipeline
    record: PipelineRecord
    step: Launch | Wait | None

    @property
    def is_under_way(self) -> bool:
        return is_under_way(self.record, self.step)

    def row(self) -> PipelineRow:
        record, current, duplicates = self.record, self.record.current, self.record.duplicates
        earlier = [attempt for attempt in record.history[:-1] if attempt.run.id not in duplicates]
        unstopped = [f"run {id_} could not be cancelled" for id_ in sorted(record.not_cancelled)]
        tested = current.run.tested if current and record.state.has_result and not record.refusal else None
        # The first release did not record what a conformance run had tested.
        is_conformance = self.pipeline.config is not None and self.pipeline.config.conformance
        is_advice = tested.is_advice if tested else is_conformance and record.state is RunState.PASSED
        about = tested.note if tested else NOT_RECORDED if is_advice else ""
        return PipelineRow(
            name=self.pipeline.name,
            key=self.pipeline.key,
            state=record.state,
            note="; ".join(filter(None, (self._note(), *unstopped, about, record.ignored_note))),
            tested=tested,
            is_advice=is_advice,
            findings=current.run.findings if current and tested else None,
            url=current.run.url if current else "",
            attempts=record.attempt_count,
            earlier=tuple(EarlierAttempt(state=old.state, url=old.run.url) for old in earlier),
        )

    def _note(self) -> str:
        current = self.record.current
        if self.record.refusal:
            return "could not be queued"
        if self.record.awaits_approval:
            return AWAITING_APPROVAL
        if isinstance(self.step, Wait):
            return self.step.reason
        if isinstance(self.step, Launch) and current:
            return TO_BE_REQUEUED
        return current.run.note if current else ""


@dataclass(frozen=True)
class Situation:
    started: bool
    branch_is_gone: bool
    unbuildable: str | None
    overridden: bool
    workflows_missing: bool
    """GitHub Actions is followed, and has no run for the commit."""
    workflows_may_come: bool


@dataclass(frozen=True)
class Verdict:
    state: State
    reason: str = ""
    needs_a_person: bool = False


def verdict_of(statuses: Sequence[PipelineStatus], situation: Situation) -> Verdict:
    failed = any(status.record.went_wrong and not status.is_under_way for status in statuses)
    if situation.branch_is_gone:
        return Verdict("blocked", BRANCH_IS_GONE)
    if situation.unbuildable and not situation.overridden:
        return Verdict(
            "blocked", f"{situation.unbuildable} Nothing is queued; `integrate queue` overrides that.", True
        )
    if not statuses and not situation.workflows_missing:
        return Verdict("blocked", NO_PIPELINES)
    if not situation.started:
        return Verdict("blocked", NOT_QUEUED)
    held = [status.pipeline.name for status in statuses if status.record.awaits_approval]
    reasons = [f"{series(held, 3)} {'wait' if held[1:] else 'waits'} for someone's approval."] if held else []
    awaits_workflows = situation.workflows_missing and situation.workflows_may_come
    reasons += [NO_WORKFLOWS] if situation.workflows_missing and not awaits_workflows else []
    if awaits_workflows or any(status.is_under_way for status in statuses):
        return Verdict("running", " ".join(reasons), failed or bool(held))
    if failed:
        return Verdict("failed", " ".join(reasons), True)
    stuck = [f"{it.pipeline.name} waits: {it.step.reason}." for it in statuses if isinstance(it.step, Wait)]
    if reason := situation.unbuildable or " ".join(reasons if held else stuck[:1] + reasons):
        return Verdict("blocked", reason, True)
    if not any(status.record.state is RunState.PASSED for status in statuses):
        return Verdict("blocked", "Every workflow was skipped, so nothing was tested.", True)
    return Verdict("green")
