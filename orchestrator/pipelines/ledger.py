"""The saved runs and requests to queue. It is a cache: the services can fill it again."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from pydantic import BaseModel, Field

from orchestrator.pipelines.model import Run, RunState
from orchestrator.pipelines.notes import NoteKind
from orchestrator.values import Value


class Diagnosis(Value):
    """What reading a failed attempt gave. Whoever read it keeps the failures under `id`."""

    id: str
    transient: bool
    partial: bool = False
    """A log was out of reach, so it is worth reading again."""
    empty: bool = False
    """It was cancelled with nothing wrong."""


class Attempt(BaseModel):
    run: Run
    number: int = 1
    """Counts the retries in place within `run`."""
    started_here: bool = False
    retried_at: datetime | None = None
    """Set from a retry in place until the service shows it. Till then the run reads as finished."""
    seen_active_at: datetime | None = None
    seen_at: datetime
    """Stops advancing once the attempt is seen finished."""
    finding: Diagnosis | None = None
    cancelled_here: bool = False
    seen_cancelling: bool = False
    """Someone asked for it to stop, whatever its jobs then say."""
    active_since: datetime | None = None
    approval_checked_at: datetime | None = None
    at_checkpoint: bool = False
    """It was waiting for an approval when that was last checked."""

    @property
    def state(self) -> RunState:
        return self.run.state

    @property
    def was_told_to_stop(self) -> bool:
        return self.cancelled_here or self.seen_cancelling

    @property
    def awaits_approval(self) -> bool:
        is_held = self.at_checkpoint and not self.was_told_to_stop
        return self.state.is_active and (is_held or self.run.has_note(NoteKind.AWAITING_APPROVAL))

    @property
    def ended_at(self) -> datetime:
        """The service's time, unless what was seen here shows that its clock is off."""
        reported = self.run.finished_at
        return (
            reported
            if reported and (self.seen_active_at or reported) <= reported <= self.seen_at
            else self.seen_at
        )


class IgnoredRun(Value):
    """A run of the commit that says nothing of what the config asks."""

    run: Run
    reason: str
    started_here: bool


class PipelineRecord(BaseModel):
    """One pipeline at one commit."""

    attempts: list[Attempt] = Field(default_factory=list)
    sending_since: datetime | None = None
    """Saved before a run is queued or retried. Left behind, it means that the outcome is unknown."""
    requested: bool = False
    """A person asked for another attempt, which has not started yet."""
    requeued_by_hand: int = 0
    held: bool = False
    """A person cancelled the round, so nothing is queued until they ask."""
    refusal: str | None = None
    denied: bool = False
    """The refusal was for want of a permission."""
    not_cancelled: list[str] = Field(default_factory=list)
    """The ids of active runs, of this commit or an earlier one, that the service refused to cancel."""
    producer: str | None = None
    """The key of the pipeline whose packages the attempts are known to have taken."""
    checked_against: list[str] = Field(default_factory=list)
    """The ids of the producer's ignored runs, whose packages the attempts are known not to have taken."""
    unverified: list[Run] = Field(default_factory=list)
    """A consumer's runs of which the service does not say whose packages they tested."""
    ignored: list[IgnoredRun] = Field(default_factory=list)
    base: Attempt | None = None
    base_looked_up: bool = False

    @property
    def current(self) -> Attempt | None:
        """The attempt that gives the pipeline its state."""
        if active := [attempt for attempt in self.attempts if attempt.state.is_active]:
            return active[0]
        duplicates = self.duplicates
        latest = [attempt for id_, attempt in self.latest.items() if id_ not in duplicates]
        # A cancelled run takes nothing from a pass.
        if any(attempt.state is RunState.PASSED for attempt in latest):
            latest = [attempt for attempt in latest if attempt.state is not RunState.CANCELLED]
        return max(reversed(latest), key=lambda attempt: attempt.ended_at, default=None)

    @property
    def state(self) -> RunState:
        current = self.current
        if current and current.state.is_active:
            return current.state
        if self.refusal:
            return RunState.FAILED
        if self.requested or self.sending_since:
            return RunState.WAITING
        if current:
            return current.state
        return RunState.CANCELLED if self.held else RunState.WAITING

    @property
    def went_wrong(self) -> bool:
        skipped = self.current is not None and self.current.run.has_note(NoteKind.SKIPPED)
        return self.state is RunState.FAILED or (self.state is RunState.CANCELLED and not skipped)

    @property
    def has_unread_failure(self) -> bool:
        """Its run failed, and the logs that tell whether to re-queue it have not all been read."""
        current = self.current
        if self.refusal or current is None or current.state is not RunState.FAILED:
            return False
        return current.finding is None or current.finding.partial

    @property
    def attempt_count(self) -> int:
        """Includes retries in place that ended before this clone first looked."""
        duplicates = self.duplicates
        return sum(attempt.number for id_, attempt in self.latest.items() if id_ not in duplicates)

    @property
    def duplicates(self) -> set[str]:
        """The ids of runs that were cancelled while another did their work. Any clone finds the same."""
        latest = self.latest.values()
        if len(latest) < 2 or not any(map(_is_withdrawn, latest)):
            return set()
        found: set[str] = set()
        for together in _overlapping(latest):
            withdrawn = sorted(filter(_is_withdrawn, together), key=_end_of)
            found.update(it.run.id for it in withdrawn[: len(together) - 1])
        return found

    @property
    def awaits_approval(self) -> bool:
        return self.current is not None and self.current.awaits_approval

    @property
    def history(self) -> list[Attempt]:
        """Oldest first, ending with the current attempt."""
        current = self.current
        return sorted(self.attempts, key=lambda attempt: attempt is current)

    @property
    def runs(self) -> dict[str, Run]:
        return {attempt.run.id: attempt.run for attempt in self.attempts}

    @property
    def latest(self) -> dict[str, Attempt]:
        """Each run's last attempt, by the run's id."""
        return {attempt.run.id: attempt for attempt in self.attempts}

    def add(self, attempt: Attempt) -> None:
        """A new attempt fulfils whatever was asked for or unconfirmed."""
        self.attempts.append(attempt)
        self.requeued_by_hand += self.requested and len(self.attempts) > 1
        self.sending_since, self.requested, self.held, self.refusal = None, False, False, None


def _is_withdrawn(attempt: Attempt) -> bool:
    is_stopping = attempt.state.is_active and attempt.was_told_to_stop
    return attempt.number == 1 and (is_stopping or attempt.state is RunState.CANCELLED)


def _end_of(attempt: Attempt) -> datetime:
    """By the service's clock, like the time of queueing."""
    if attempt.state.is_active:
        return datetime.max.replace(tzinfo=UTC)
    return attempt.run.finished_at or attempt.run.queued_at or attempt.seen_at


def _overlapping(attempts: Iterable[Attempt]) -> list[list[Attempt]]:
    groups: list[list[Attempt]] = []
    busy_until = datetime.min.replace(tzinfo=UTC)
    timed = ((attempt.run.queued_at, attempt) for attempt in attempts if attempt.run.queued_at)
    for queued_at, attempt in sorted(timed, key=lambda pair: pair[0]):
        if queued_at >= busy_until:
            groups.append([])
        groups[-1].append(attempt)
        busy_until = max(busy_until, _end_of(attempt))
    return groups


class Round(BaseModel):
    """All pipelines at one commit, by pipeline key."""

    started_at: datetime
    tracks: dict[str, PipelineRecord] = Field(default_factory=dict)
    pushed_earlier: bool = False
    """The commit was on the remote when this clone first looked, so `started_at` may be far too late."""
    overridden: bool = False
    """A person chose to queue although the bump is known not to build, or a gate has not passed."""

    def record_of(self, key: str) -> PipelineRecord:
        return self.tracks.setdefault(key, PipelineRecord())

    @property
    def has_results(self) -> bool:
        return any(record.state.has_result for record in self.tracks.values())


class Ledger(BaseModel):
    rounds: dict[str, Round] = Field(default_factory=dict)
    """By commit, oldest first."""

    def round(self, commit: str, now: datetime) -> Round:
        return self.rounds.setdefault(commit, Round(started_at=now))

    def forget(self, key_prefix: str) -> None:
        for round_ in self.rounds.values():
            round_.tracks = {
                key: record for key, record in round_.tracks.items() if not key.startswith(key_prefix)
            }

    def attempts(self) -> Iterator[Attempt]:
        for round_ in self.rounds.values():
            for record in round_.tracks.values():
                yield from record.attempts
                if record.base:
                    yield record.base

    def runs(self) -> Iterator[Run]:
        for round_ in self.rounds.values():
            for record in round_.tracks.values():
                yield from record.runs.values()

    def ignored(self) -> Iterator[IgnoredRun]:
        for round_ in self.rounds.values():
            for record in round_.tracks.values():
                yield from record.ignored

    def before(self, commit: str) -> Round | None:
        """The newest earlier round in which anything passed or failed."""
        earlier = (round_ for other, round_ in reversed(self.rounds.items()) if other != commit)
        return next((round_ for round_ in earlier if round_.has_results), None)
