"""Given these runs, what next? Pure: no clock, no service."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from orchestrator.pipelines.ledger import Round, Track
from orchestrator.pipelines.model import CANCELLING, Pipeline, Run, RunState
from orchestrator.pipelines.roster import Roster


@dataclass(frozen=True)
class Policy:
    max_requeues: int
    trigger_wait: timedelta
    doubt_wait: timedelta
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
    pipeline: Pipeline, roster: Roster, round_: Round, policy: Policy, now: datetime
) -> Launch | Wait | None:
    """None for a pipeline that is under way or has its result."""
    track = round_.tracks.get(pipeline.key, Track())
    current = track.current
    if not _wants_attempt(track, policy):
        return None
    if current is None and (obstacle := _obstacle_to_first_run(pipeline, track, roster, round_, policy)):
        return obstacle
    if track.sending_since and now < track.sending_since + policy.doubt_wait:
        return Wait("checking whether it was queued", ends_by_itself=True)
    retry = current.run if current else None
    producer = roster.producer_of(pipeline)
    if producer is None:
        return Launch(pipeline, retry)
    produced = round_.tracks.get(producer.key, Track()).current
    if produced is None or produced.state is not RunState.PASSED:
        return _wait_for(producer, roster, round_, policy, now)
    # With no time to go by, each fresh clone would start the wait anew.
    is_dated = produced.run.finished_at or produced.seen_active_at
    if pipeline.has_trigger and not current and is_dated and now < produced.ended_at + policy.trigger_wait:
        return Wait(f"for the run that {producer.name} triggers", ends_by_itself=True)
    return Launch(pipeline, retry, produced.run if roster.takes_packages(pipeline) else None)


def _wants_attempt(track: Track, policy: Policy) -> bool:
    if track.state is RunState.WAITING:
        return True
    current = track.current
    if track.refusal or track.held or current is None or current.state is not RunState.FAILED:
        return False
    # Re-queues that this clone knows nothing of count as automatic, so the cap holds across clones.
    automatic = track.attempt_count - 1 - track.requeued_by_hand
    return current.finding is not None and current.finding.transient and automatic < policy.max_requeues


def _obstacle_to_first_run(
    pipeline: Pipeline, track: Track, roster: Roster, round_: Round, policy: Policy
) -> Wait | None:
    if pipeline.starts_itself:
        return Wait("for the push to start it", ends_by_itself=True)
    if policy.blocked and not is_overridden(roster, round_):
        return Wait("", ends_by_itself=False)  # the round's reason says it once for all
    if track.unverified and not track.requested:
        run = track.unverified[-1]
        if run.state is RunState.QUEUED:
            return Wait(f"for run {run.id} to say whose packages it takes", ends_by_itself=True)
        return Wait(
            f"run {run.id} does not say whose packages it tested; `requeue` queues a pinned one",
            ends_by_itself=False,
        )
    return None


def _wait_for(producer: Pipeline, roster: Roster, round_: Round, policy: Policy, now: datetime) -> Wait:
    state = round_.tracks.get(producer.key, Track()).state
    if is_under_way(state, next_step(producer, roster, round_, policy, now)):
        return Wait(f"for {producer.name}", ends_by_itself=True)
    outcome = {RunState.FAILED: ", which failed", RunState.CANCELLED: ", which was cancelled"}.get(state, "")
    return Wait(f"for {producer.name}{outcome}", ends_by_itself=False)


def is_under_way(state: RunState, step: Launch | Wait | None) -> bool:
    """Whether a pipeline will come to a new result with nobody's help."""
    return state.is_active or isinstance(step, Launch) or (isinstance(step, Wait) and step.ends_by_itself)


def is_overridden(roster: Iterable[Pipeline], round_: Round) -> bool:
    """A colleague's override shows in a run of all that it queued. A push or one run by hand is none."""
    first = [
        round_.tracks.get(pipeline.key, Track()).runs.values()
        for pipeline in roster
        if not (pipeline.starts_itself or pipeline.after or (pipeline.config and pipeline.config.is_local))
    ]
    return round_.overridden or (all(first) and any(not run.triggered for runs in first for run in runs))


def duplicates(pipeline: Pipeline, track: Track, listed: Sequence[Run]) -> list[Run]:
    """The later of two active runs, if it is ours or a late trigger's. One queued by hand is left alone.

    No service offers an idempotency key, so two clones that look at the same moment can both queue.
    """
    attempts = (track.last_of(run.id) for run in listed if run.pipeline_key == pipeline.key)
    active = [
        attempt
        for attempt in attempts
        if attempt and attempt.state.is_active and not is_stopping(attempt.run)
    ]
    return [attempt.run for attempt in active[1:] if attempt.started_here or attempt.run.triggered]


def is_stopping(run: Run) -> bool:
    return run.note == CANCELLING
