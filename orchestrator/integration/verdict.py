"""Given these runs, where does the integration stand? Green takes a pass from every pipeline that ran."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from pydantic import ValidationError

from orchestrator.conformance.provenance import Provenance
from orchestrator.pipelines.decisions import Launch, Wait, is_under_way
from orchestrator.pipelines.ledger import PipelineRecord
from orchestrator.pipelines.model import Pipeline, RunState
from orchestrator.pipelines.notes import NoteKind, Notes, noted, words
from orchestrator.report.model import EarlierAttempt, PipelineRow, State
from orchestrator.tracing.model import Findings
from orchestrator.values import Value
from orchestrator.words import counted, series


class Obstacle(Enum):
    """Why a round is blocked, or will be. The values are the words for it."""

    BRANCH_IS_GONE = "The branch is not on the remote. It may have been merged or deleted."
    MERGED = "The branch is merged, so nothing more is queued. `integrate queue` overrides that."
    HELD_BACK = "{} Nothing is queued; `integrate queue` overrides that."
    UNBUILDABLE = "{}"
    NO_PIPELINES = (
        "No pipeline is configured, so nothing was tested. `integrate init` writes a pipelines.toml."
    )
    NOT_QUEUED = "Nothing is queued yet. `integrate queue` starts the pipelines."
    APPROVAL = "{} {} for someone's approval."
    PIPELINE_WAITS = "{} waits: {}."
    NO_WORKFLOWS = "No workflow has run for this commit, so GitHub Actions has tested nothing."
    CONFLICT_STOPS_WORKFLOWS = "{0}"
    ALL_SKIPPED = "Every workflow was skipped, so nothing was tested."


@dataclass(frozen=True)
class Reason:
    obstacle: Obstacle
    details: tuple[str, ...] = ()


class _NodeTestResult(Value):
    """The result of a conformance pipeline's run."""

    tested: Provenance
    findings: Findings | None = None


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
        notes = self._notes_on_the_state()
        for run_id in sorted(record.not_cancelled):
            notes += noted(NoteKind.NOT_CANCELLED, run_id)
        is_advice = False
        if result := self._node_test_result():
            is_advice = result.tested.is_advice
            notes += noted(NoteKind.TEXT, result.tested.note)
        elif self.pipeline.config and self.pipeline.config.conformance and record.state is RunState.PASSED:
            is_advice = True  # the first release did not record what a run had tested
            notes += noted(NoteKind.RUNTIME_NOT_RECORDED)
        return PipelineRow(
            name=self.pipeline.name,
            key=self.pipeline.key,
            state=record.state,
            notes=notes + self._notes_on_ignored_runs(),
            tested=result.tested if result else None,
            is_advice=is_advice,
            node_tests=self.pipeline.config is not None and self.pipeline.config.node_tests,
            is_local=self.pipeline.is_local,
            findings=result.findings if result else None,
            may_recover=self.is_under_way or record.has_unread_failure,
            url=current.run.url if current else "",
            attempts=record.attempt_count,
            earlier=tuple(EarlierAttempt(state=old.state, url=old.run.url) for old in earlier),
        )

    def _node_test_result(self) -> _NodeTestResult | None:
        record, current = self.record, self.record.current
        if not (current and current.run.result and record.state.has_result) or record.refusal:
            return None
        try:
            return _NodeTestResult.model_validate(current.run.result)
        except ValidationError:
            return None

    def _notes_on_the_state(self) -> Notes:
        current = self.record.current
        if self.record.refusal:
            return noted(NoteKind.NOT_QUEUED)
        if self.record.awaits_approval:
            return noted(NoteKind.AWAITING_APPROVAL)
        if isinstance(self.step, Wait):
            return self.step.reason
        if current is None:
            return ()
        if isinstance(self.step, Launch):
            return noted(NoteKind.TO_BE_REQUEUED)
        return current.run.notes

    def _notes_on_ignored_runs(self) -> Notes:
        if not self.record.ignored:
            return ()
        *older, newest = self.record.ignored
        if older:
            others = counted(len(older), "earlier run")
            return noted(NoteKind.RUNS_IGNORED, newest.run.id, others, newest.reason)
        return noted(NoteKind.RUN_IGNORED, newest.run.id, newest.reason)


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
    reasons: tuple[Reason, ...] = ()
    needs_a_person: bool = False

    @property
    def reason(self) -> str:
        return " ".join(reason.obstacle.value.format(*reason.details) for reason in self.reasons)

    def has(self, obstacle: Obstacle) -> bool:
        return any(reason.obstacle is obstacle for reason in self.reasons)


def blocked(obstacle: Obstacle, *details: str, needs_a_person: bool = False) -> Verdict:
    return Verdict("blocked", (Reason(obstacle, details),), needs_a_person)


def verdict_of(statuses: Sequence[PipelineStatus], situation: Situation) -> Verdict:
    if situation.branch_is_gone:
        return blocked(Obstacle.BRANCH_IS_GONE)
    if situation.unbuildable and not situation.overridden:
        return blocked(Obstacle.HELD_BACK, situation.unbuildable, needs_a_person=True)
    if not statuses and not situation.workflows_missing:
        return blocked(Obstacle.NO_PIPELINES)
    if not situation.started:
        return blocked(Obstacle.NOT_QUEUED)
    reasons: list[Reason] = []
    if held := [status.pipeline.name for status in statuses if status.record.awaits_approval]:
        reasons.append(Reason(Obstacle.APPROVAL, (series(held, 3), "wait" if held[1:] else "waits")))
    awaits_workflows = situation.workflows_missing and situation.workflows_may_come
    if situation.workflows_missing and not awaits_workflows:
        reasons.append(Reason(Obstacle.NO_WORKFLOWS))
    failed = any(status.record.went_wrong and not status.is_under_way for status in statuses)
    if awaits_workflows or any(status.is_under_way for status in statuses):
        return Verdict("running", tuple(reasons), failed or bool(held))
    if failed:
        return Verdict("failed", tuple(reasons), True)
    if situation.unbuildable:
        return blocked(Obstacle.UNBUILDABLE, situation.unbuildable, needs_a_person=True)
    stuck = [
        Reason(Obstacle.PIPELINE_WAITS, (status.pipeline.name, words(status.step.reason)))
        for status in statuses
        if isinstance(status.step, Wait) and not held
    ]
    reasons = stuck[:1] + reasons
    if reasons:
        return Verdict("blocked", tuple(reasons), True)
    if not any(status.record.state is RunState.PASSED for status in statuses):
        return blocked(Obstacle.ALL_SKIPPED, needs_a_person=True)
    return Verdict("green")
