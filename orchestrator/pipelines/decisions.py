"""Given these runs, what next? Pure: no clock, no service."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import filterfalse

from orchestrator.pipelines.ledger import PipelineRecord, Round
from orchestrator.pipelines.model import Pipeline, Run, RunState
from orchestrator.pipelines.notes import NoteKind, Notes, noted
from orchestrator.pipelines.pipeline_set import PipelineSet


@dataclass(frozen=True)
class Policy:
    max_requeues: int
    trigger_wait: timedelta
    confirmation_wait: timedelta
    """How long a write whose outcome is unknown gets to show up, before it is sent again."""
    blocked: bool = False
    approval_wait: timedelta = timedelta(minutes=15)
    """How long a run is active before it is first asked whether it waits for an approval."""


@dataclass(frozen=True)
class Launch:
    pipeline: Pipeline
    retry: Run | None = None
    """The run to retry in place, where that can be done."""
    producer: Run | None = None


@dataclass(frozen=True)
class Wait:
    reason: Notes
    ends_by_itself: bool
    """False when only a person can end it."""


Step = Launch | Wait | None
"""None for a pipeline that is under way or has its result."""


def next_steps(pipeline_set: PipelineSet, round_: Round, policy: Policy, now: datetime) -> dict[str, Step]:
    """By pipeline key."""
    return _Planner(pipeline_set, round_, policy, now).plan()


class _Planner:
    """Decides each pipeline once, after those that it waits for."""

    def __init__(self, pipeline_set: PipelineSet, round_: Round, policy: Policy, now: datetime) -> None:
        self._pipelines, self._round, self._policy, self._now = pipeline_set, round_, policy, now
        self._is_blocked = policy.blocked and not is_overridden(pipeline_set, round_)
        self._steps: dict[str, Step] = {}

    def plan(self) -> dict[str, Step]:
        ordered, waits = self._pipelines.producers_first, self._pipelines.waits_for_gates
        for pipeline in filterfalse(waits, ordered):
            self._steps[pipeline.key] = self._step(pipeline, None)
        gated = list(filter(waits, ordered))
        for_gates = None if is_overridden(gated, self._round) else self._wait_for_gates()
        for pipeline in gated:
            self._steps[pipeline.key] = self._step(pipeline, for_gates)
        return self._steps

    def _step(self, pipeline: Pipeline, for_gates: Wait | None) -> Step:
        record, policy, now = self._record(pipeline), self._policy, self._now
        current = record.current
        if not _wants_attempt(record, policy):
            return None
        if current is None and (obstacle := self._obstacle_to_first_run(pipeline, for_gates)):
            return obstacle
        if record.sending_since and now < record.sending_since + policy.confirmation_wait:
            return Wait(noted(NoteKind.FOR_CONFIRMATION), ends_by_itself=True)
        retry = current.run if current else None
        producer = self._pipelines.producer_of(pipeline)
        if producer is None:
            return Launch(pipeline, retry)
        produced = self._record(producer).current
        if produced is None or produced.state is not RunState.PASSED:
            return self._wait_for(producer, producer.name)
        # Without a finish time, each fresh clone would restart the wait.
        is_dated = produced.run.finished_at or produced.seen_active_at
        may_be_triggered = pipeline.has_trigger and not current and is_dated
        if may_be_triggered and now < produced.ended_at + policy.trigger_wait:
            return Wait(noted(NoteKind.FOR_TRIGGER, producer.name), ends_by_itself=True)
        return Launch(pipeline, retry, produced.run if self._pipelines.takes_packages(pipeline) else None)

    def _obstacle_to_first_run(self, pipeline: Pipeline, for_gates: Wait | None) -> Wait | None:
        record = self._record(pipeline)
        if pipeline.starts_itself:
            return Wait(noted(NoteKind.FOR_PUSH), ends_by_itself=True)
        if self._is_blocked:
            return Wait((), ends_by_itself=False)  # the round's reason says it once for all
        if for_gates or record.requested or not record.unverified:
            return for_gates
        run = record.unverified[-1]
        if run.state is RunState.QUEUED:
            return Wait(noted(NoteKind.FOR_PACKAGE_SOURCE, run.id), ends_by_itself=True)
        return Wait(noted(NoteKind.UNKNOWN_PACKAGE_SOURCE, run.id), ends_by_itself=False)

    def _wait_for_gates(self) -> Wait | None:
        """Names a gate that needs a person before one that is still under way."""
        closed = (gate for gate in self._pipelines.gates if self._record(gate).state is not RunState.PASSED)
        waits = (self._wait_for(gate, f"the gate {gate.name}") for gate in closed)
        return min(waits, key=lambda wait: wait.ends_by_itself, default=None)

    def _wait_for(self, other: Pipeline, name: str) -> Wait:
        record = self._record(other)
        if is_under_way(record, self._steps[other.key]):
            return Wait(noted(NoteKind.FOR_PIPELINE, name), ends_by_itself=True)
        if record.awaits_approval:
            kind = NoteKind.FOR_APPROVAL_OF_PIPELINE
        elif record.state is RunState.FAILED:
            kind = NoteKind.FOR_FAILED_PIPELINE
        elif record.state is RunState.CANCELLED:
            kind = NoteKind.FOR_CANCELLED_PIPELINE
        else:
            kind = NoteKind.FOR_PIPELINE
        return Wait(noted(kind, name), ends_by_itself=False)

    def _record(self, pipeline: Pipeline) -> PipelineRecord:
        return self._round.tracks.get(pipeline.key) or PipelineRecord()


def _wants_attempt(record: PipelineRecord, policy: Policy) -> bool:
    if record.state is RunState.WAITING:
        return True
    current = record.current
    if record.refusal or record.held or current is None or not record.went_wrong or current.was_told_to_stop:
        return False
    # Re-queues that this clone knows nothing of count as automatic, so the limit holds across clones.
    automatic = record.attempt_count - 1 - record.requeued_by_hand
    return current.finding is not None and current.finding.transient and automatic < policy.max_requeues


def is_under_way(record: PipelineRecord, step: Step) -> bool:
    """Whether a pipeline will come to a new result with nobody's help."""
    if record.state.is_active:
        return not record.awaits_approval
    return isinstance(step, Launch) or (isinstance(step, Wait) and step.ends_by_itself)


def is_overridden(pipeline_set: Iterable[Pipeline], round_: Round) -> bool:
    """A colleague's override shows in a run of all that it queued. A push or one run by hand is none."""
    first = [
        round_.tracks.get(pipeline.key, PipelineRecord()).runs.values()
        for pipeline in pipeline_set
        if not (pipeline.starts_itself or pipeline.after or pipeline.is_local)
    ]
    return round_.overridden or (all(first) and any(not run.triggered for runs in first for run in runs))


def duplicates(pipeline: Pipeline, record: PipelineRecord, listed: Sequence[Run]) -> list[Run]:
    """The later of two active runs, if it is ours or a late trigger's. One queued by hand is left alone.

    No service offers an idempotency key, so two clones that look at the same moment can both queue.
    """
    latest = record.latest
    attempts = (latest.get(run.id) for run in listed if run.pipeline_key == pipeline.key)
    active = [
        attempt
        for attempt in attempts
        if attempt and attempt.state.is_active and not is_stopping(attempt.run)
    ]
    return [attempt.run for attempt in active[1:] if attempt.started_here or attempt.run.triggered]


def is_stopping(run: Run) -> bool:
    return run.has_note(NoteKind.CANCELLING)
