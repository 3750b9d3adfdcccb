"""Given these runs, what next? Pure: no clock, no service."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from orchestrator.pipelines.ledger import PipelineRecord, Round
from orchestrator.pipelines.model import CANCELLING, Pipeline, Run, RunState
from orchestrator.pipelines.pipeline_set import PipelineSet


@dataclass(frozen=True)
class Policy:
    max_requeues: int
    trigger_wait: timedelta
    confirmation_wait: timedelta
    """How long a write whose outcome is unknown gets to show up, before it is sent again."""
    blocked: bool = False


@dataclass(frozen=True)
class Launch:
    pipeline: Pipeline
    retry: Run | None = None
    """The run to retry in place, where that can be done."""
    producer: Run | None = None


@dataclass(frozen=True)
class Wait:
    reason: str
    ends_by_itself: bool
    """False when only a person can end it."""


def next_step(
    pipeline: Pipeline, pipeline_set: PipelineSet, round_: Round, policy: Policy, now: datetime
) -> Launch | Wait | None:
    """None for a pipeline that is under way or has its result."""
    record = round_.tracks.get(pipeline.key, PipelineRecord())
    current = record.current
    if not _wants_attempt(record, policy):
        return None
    if current is None and (
        obstacle := _obstacle_to_first_run(pipeline, record, pipeline_set, round_, policy)
    ):
        return obstacle
    if record.sending_since and now < record.sending_since + policy.confirmation_wait:
        return Wait("checking whether it was queued", ends_by_itself=True)
    retry = current.run if current else None
    producer = pipeline_set.producer_of(pipeline)
    if producer is None:
        return Launch(pipeline, retry)
    produced = round_.tracks.get(producer.key, PipelineRecord()).current
    if produced is None or produced.state is not RunState.PASSED:
        return _wait_for(producer, pipeline_set, round_, policy, now)
    # Without a finish time, each fresh clone would restart the wait.
    is_dated = produced.run.finished_at or produced.seen_active_at
    if pipeline.has_trigger and not current and is_dated and now < produced.ended_at + policy.trigger_wait:
        return Wait(f"for the run that {producer.name} triggers", ends_by_itself=True)
    return Launch(pipeline, retry, produced.run if pipeline_set.takes_packages(pipeline) else None)


def _wants_attempt(record: PipelineRecord, policy: Policy) -> bool:
    if record.state is RunState.WAITING:
        return True
    current = record.current
    if record.refusal or record.held or current is None or current.state is not RunState.FAILED:
        return False
    # Re-queues that this clone knows nothing of count as automatic, so the limit holds across clones.
    automatic = record.attempt_count - 1 - record.requeued_by_hand
    return current.finding is not None and current.finding.transient and automatic < policy.max_requeues


def _obstacle_to_first_run(
    pipeline: Pipeline, record: PipelineRecord, pipeline_set: PipelineSet, round_: Round, policy: Policy
) -> Wait | None:
    if pipeline.starts_itself:
        return Wait("for the push to start it", ends_by_itself=True)
    if policy.blocked and not is_overridden(pipeline_set, round_):
        return Wait("", ends_by_itself=False)  # the round's reason says it once for all
    if record.unverified and not record.requested:
        run = record.unverified[-1]
        if run.state is RunState.QUEUED:
            return Wait(f"for run {run.id} to say whose packages it takes", ends_by_itself=True)
        return Wait(
            f"run {run.id} does not say whose packages it tested; `requeue` queues a pinned one",
            ends_by_itself=False,
        )
    return None


def _wait_for(
    producer: Pipeline, pipeline_set: PipelineSet, round_: Round, policy: Policy, now: datetime
) -> Wait:
    state = round_.tracks.get(producer.key, PipelineRecord()).state
    if is_under_way(state, next_step(producer, pipeline_set, round_, policy, now)):
        return Wait(f"for {producer.name}", ends_by_itself=True)
    outcome = {RunState.FAILED: ", which failed", RunState.CANCELLED: ", which was cancelled"}.get(state, "")
    return Wait(f"for {producer.name}{outcome}", ends_by_itself=False)


def is_under_way(state: RunState, step: Launch | Wait | None) -> bool:
    """Whether a pipeline will come to a new result with nobody's help."""
    return state.is_active or isinstance(step, Launch) or (isinstance(step, Wait) and step.ends_by_itself)


def is_overridden(pipeline_set: Iterable[Pipeline], round_: Round) -> bool:
    """A colleague's override shows in a run of all that it queued. A push or one run by hand is none."""
    first = [
        round_.tracks.get(pipeline.key, PipelineRecord()).runs.values()
        for pipeline in pipeline_set
        if not (pipeline.starts_itself or pipeline.after or (pipeline.config and pipeline.config.is_local))
    ]
    return round_.overridden or (all(first) and any(not run.triggered for runs in first for run in runs))


def duplicates(pipeline: Pipeline, record: PipelineRecord, listed: Sequence[Run]) -> list[Run]:
    """The later of two active runs, if it is ours or a late trigger's. One queued by hand is left alone.

    No service offers an idempotency key, so two clones that look at the same moment can both queue.
    """
    attempts = (record.last_of(run.id) for run in listed if run.pipeline_key == pipeline.key)
    active = [
        attempt
        for attempt in attempts
        if attempt and attempt.state.is_active and not is_stopping(attempt.run)
    ]
    return [attempt.run for attempt in active[1:] if attempt.started_here or attempt.run.triggered]


def is_stopping(run: Run) -> bool:
    return run.note == CANCELLING
