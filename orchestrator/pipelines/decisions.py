"""Given these runs, what is queued next? Pure: no clock, no service."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from datetime import datetime, timedelta

from orchestrator.pipelines.ledger import Attempt, PipelineRecord, Round
from orchestrator.pipelines.model import Pipeline, Run, RunState
from orchestrator.pipelines.notes import NoteKind, Notes, noted
from orchestrator.pipelines.pipeline_set import PipelineSet

_MOST_RUNS_LACKING_STAGES = 2
"""Beyond this they may be our own runs, which could not be tagged. Each fresh clone would add another."""


@dataclass(frozen=True)
class Policy:
    max_requeues: int
    trigger_wait: timedelta
    confirmation_wait: timedelta
    """How long a write whose outcome is unknown gets to show up, before it is sent again."""
    blocked: bool = False
    """The commit is known not to build."""
    approval_wait: timedelta = timedelta(minutes=15)
    """How long a run is active before it is first asked whether it waits for an approval."""


@dataclass(frozen=True)
class Launch:
    pipeline: Pipeline
    retry: Run | None = None
    """The run to retry in place, if the service can do that."""
    producer: Run | None = None


@dataclass(frozen=True)
class Wait:
    reason: Notes
    ends_by_itself: bool
    """False when only a person can end it."""


Step = Launch | Wait | None
"""None for a pipeline that is under way or has its result."""


def next_steps(
    pipeline_set: PipelineSet, round_: Round, policy: Policy, now: datetime, accepted: Set[str] = frozenset()
) -> dict[str, Step]:
    """By pipeline key. `accepted` are the keys of those whose every failure people have accepted."""
    return _Planner(pipeline_set, round_, policy, now, accepted).plan()


class _Planner:
    """Decides each pipeline once, after the pipelines that it waits for."""

    def __init__(
        self, pipeline_set: PipelineSet, round_: Round, policy: Policy, now: datetime, accepted: Set[str]
    ) -> None:
        self._accepted = accepted
        self._pipelines = pipeline_set
        self._round = round_
        self._policy = policy
        self._now = now
        self._is_blocked = policy.blocked and not is_overridden(pipeline_set, round_)
        self._steps: dict[str, Step] = {}

    def plan(self) -> dict[str, Step]:
        gated = []
        for pipeline in self._pipelines.producers_first:
            if self._pipelines.waits_for_gates(pipeline):
                gated.append(pipeline)
            else:
                self._steps[pipeline.key] = self._step(pipeline, None)
        for_gates = None if is_overridden(gated, self._round) else self._wait_for_gates()
        for pipeline in gated:
            self._steps[pipeline.key] = self._step(pipeline, for_gates)
        return self._steps

    def _step(self, pipeline: Pipeline, for_gates: Wait | None) -> Step:
        record = self._record(pipeline)
        current = record.current
        if not _wants_attempt(record, self._policy):
            return None
        if current is None and (obstacle := self._obstacle_to_first_run(pipeline, for_gates)):
            return obstacle
        if record.sending_since and self._now < record.sending_since + self._policy.confirmation_wait:
            return Wait(noted(NoteKind.FOR_CONFIRMATION), ends_by_itself=True)
        retry = _run_to_retry(pipeline, current)
        producer = self._pipelines.producer_of(pipeline)
        if producer is None:
            return Launch(pipeline, retry)
        produced = self._record(producer).current
        if produced is None or not (produced.state is RunState.PASSED or self._is_accepted(producer)):
            return self._wait_for(producer, producer.name)
        if current is None and pipeline.has_trigger and self._trigger_may_still_fire(produced):
            return Wait(noted(NoteKind.FOR_TRIGGER, producer.name), ends_by_itself=True)
        if self._pipelines.takes_packages(pipeline):
            return Launch(pipeline, retry, produced.run)
        return Launch(pipeline, retry)

    def _is_accepted(self, pipeline: Pipeline) -> bool:
        """Then those that wait for it go ahead, since nothing else would ever test them."""
        return pipeline.key in self._accepted and self._steps[pipeline.key] is None

    def _trigger_may_still_fire(self, produced: Attempt) -> bool:
        if not (produced.run.finished_at or produced.seen_active_at):
            return False  # without a time of finishing, each fresh clone would restart the wait
        return self._now < produced.ended_at + self._policy.trigger_wait

    def _obstacle_to_first_run(self, pipeline: Pipeline, for_gates: Wait | None) -> Wait | None:
        record = self._record(pipeline)
        if pipeline.starts_itself:
            return Wait(noted(NoteKind.FOR_PUSH), ends_by_itself=True)
        if self._is_blocked:
            return Wait((), ends_by_itself=False)  # the round's reason says why, once for all pipelines
        if for_gates or record.requested:
            return for_gates
        if sum(ignored.lacks_stages for ignored in record.ignored) > _MOST_RUNS_LACKING_STAGES:
            return Wait(noted(NoteKind.ALL_RUNS_LACK_STAGES), ends_by_itself=False)
        if not record.unverified:
            return None
        run = record.unverified[-1]
        if run.state is RunState.QUEUED:
            return Wait(noted(NoteKind.FOR_PACKAGE_SOURCE, run.id), ends_by_itself=True)
        return Wait(noted(NoteKind.UNKNOWN_PACKAGE_SOURCE, run.id), ends_by_itself=False)

    def _wait_for_gates(self) -> Wait | None:
        """Prefers to name a gate that needs a person over one that is still under way."""
        waits = [
            self._wait_for(gate, f"the gate {gate.name}")
            for gate in self._pipelines.gates
            if self._record(gate).state is not RunState.PASSED and not self._is_accepted(gate)
        ]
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
    if record.refusal or record.held or not record.went_wrong:
        return False
    if current is None or current.was_told_to_stop or current.finding is None:
        return False
    # Re-queues that this clone did not see count as automatic, so that the limit holds across clones.
    automatic = record.attempt_count - 1 - record.requeued_by_hand
    return current.finding.transient and automatic < policy.max_requeues


def _run_to_retry(pipeline: Pipeline, current: Attempt | None) -> Run | None:
    if current is None:
        return None
    if current.doubt and not pipeline.starts_itself:
        return None  # it has no failed part to retry, so it takes a new run
    return current.run


def is_under_way(record: PipelineRecord, step: Step) -> bool:
    """Whether a pipeline will come to a new result with nobody's help."""
    if record.state.is_active:
        return not record.awaits_approval
    return isinstance(step, Launch) or (isinstance(step, Wait) and step.ends_by_itself)


def is_overridden(pipelines: Iterable[Pipeline], round_: Round) -> bool:
    """Whether a person has overridden what holds these pipelines back, in this clone or another.

    An override queues every pipeline that can start at once, so one run by hand is not an override.
    Triggered runs alone are not one either.
    """
    if round_.overridden:
        return True
    runs: list[Run] = []
    for pipeline in pipelines:
        if pipeline.starts_itself or pipeline.after or pipeline.is_local:
            continue
        record = round_.tracks.get(pipeline.key)
        if record is None or not record.attempts:
            return False
        runs += record.runs.values()
    return any(not run.triggered for run in runs)


def duplicates(pipeline: Pipeline, record: PipelineRecord, listed: Sequence[Run]) -> list[Run]:
    """The active runs after the first, if we or a late trigger started them. One queued by hand stays.

    No service offers an idempotency key, so two clones that look at the same moment can both queue.
    """
    latest = record.latest
    attempts = [latest[run.id] for run in listed if run.pipeline_key == pipeline.key and run.id in latest]
    active = [attempt for attempt in attempts if attempt.run.can_be_cancelled]
    return [
        attempt.run
        for index, attempt in enumerate(active)
        if attempt.started_here or attempt.run.triggered
        # A run for a newer commit with the same files may be a check that the merge requires.
        if any(earlier.run.commit == attempt.run.commit for earlier in active[:index])
    ]
