"""The saved runs and requests to queue. It is a cache: the services can fill it again."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import TypeVar

from pydantic import BaseModel, Field

from orchestrator.pipelines.model import Jobs, Pipeline, Revision, Run, RunState, Workflow
from orchestrator.pipelines.notes import NoteKind, Notes, has_note
from orchestrator.values import Value

Item = TypeVar("Item")


class Diagnosis(Value):
    """The result of reading a failed attempt's logs. The reader stores the failures under `id`."""

    id: str
    transient: bool
    partial: bool = False
    """A log could not be downloaded, so the attempt should be read again."""
    empty: bool = False
    """The run was cancelled, and nothing in it had failed."""


class Attempt(BaseModel):
    run: Run
    number: int = 1
    """Counts the retries in place within `run`."""
    started_here: bool = False
    retried_at: datetime | None = None
    """Set from a retry in place until the service shows it. Until then the service lists the old result."""
    seen_active_at: datetime | None = None
    seen_at: datetime
    """Stops advancing once the attempt is seen finished."""
    finding: Diagnosis | None = None
    jobs: Jobs | None = None
    """None until they are read."""
    doubt: Notes = ()
    """Why the pass that the service reports is not accepted. See `jobs.py`."""
    cancelled_here: bool = False
    seen_cancelling: bool = False
    """Someone asked it to stop. That holds even if its jobs later report a failure."""
    active_since: datetime | None = None
    approval_checked_at: datetime | None = None
    at_checkpoint: bool = False
    """It was waiting for an approval when that was last checked."""

    @property
    def state(self) -> RunState:
        """The run's state, except for a pass that is not accepted."""
        if not self.doubt:
            return self.run.state
        if has_note(self.doubt, NoteKind.JOBS_UNREAD):
            return RunState.RUNNING
        return RunState.CANCELLED

    @property
    def notes(self) -> Notes:
        return self.doubt or self.run.notes

    @property
    def is_skipped(self) -> bool:
        return has_note(self.notes, NoteKind.SKIPPED)

    @property
    def was_told_to_stop(self) -> bool:
        return self.cancelled_here or self.seen_cancelling

    @property
    def awaits_approval(self) -> bool:
        if not self.run.state.is_active:
            return False
        is_held = self.at_checkpoint and not self.was_told_to_stop
        return is_held or self.run.has_note(NoteKind.AWAITING_APPROVAL)

    @property
    def ended_at(self) -> datetime:
        """The service's time of finishing, unless it contradicts what this clone saw."""
        reported = self.run.finished_at
        if reported is None or reported > self.seen_at:
            return self.seen_at
        if self.seen_active_at and reported < self.seen_active_at:
            return self.seen_at
        return reported


class IgnoredRun(Value):
    """A run of the commit that did not test what the config asks for."""

    run: Run
    reason: str
    """Words that follow "it", for the report."""
    started_here: bool
    lacks_stages: bool = False


class PipelineRecord(BaseModel):
    """One pipeline at one commit."""

    attempts: list[Attempt] = Field(default_factory=list)
    sending_since: datetime | None = None
    """Saved before a run is queued or retried. If it is still set later, the outcome is unknown."""
    requested: bool = False
    """A person asked for another attempt, which has not started yet."""
    requeued_by_hand: int = 0
    held: bool = False
    """A person cancelled the round, so nothing is queued until they ask."""
    refusal: str | None = None
    """Why the service refused to queue it."""
    denied: bool = False
    """It was refused because the token lacks a permission."""
    not_cancelled: list[str] = Field(default_factory=list)
    """The ids of active runs, of this commit or an earlier one, that the service refused to cancel."""
    producer: str | None = None
    """The key of the pipeline whose packages the attempts are known to have taken."""
    checked_against: list[str] = Field(default_factory=list)
    """The ids of the producer's ignored runs. The attempts are known not to have taken their packages."""
    unverified: list[Run] = Field(default_factory=list)
    """A consumer's runs for which the service does not say whose packages they tested."""
    ignored: list[IgnoredRun] = Field(default_factory=list)
    base: Attempt | None = None
    """The base branch's newest run, to compare failures with."""
    base_looked_up: bool = False

    @property
    def current(self) -> Attempt | None:
        """The attempt that gives the pipeline its state."""
        for attempt in self.attempts:
            if attempt.state.is_active:
                return attempt
        candidates = self._distinct_runs
        # A run that left its work out never replaces a run that did it.
        complete = [attempt for attempt in candidates if not (attempt.doubt or attempt.is_skipped)]
        candidates = complete or candidates
        # A cancelled run never replaces a pass.
        if any(attempt.state is RunState.PASSED for attempt in candidates):
            candidates = [attempt for attempt in candidates if attempt.state is not RunState.CANCELLED]
        return max(reversed(candidates), key=lambda attempt: attempt.ended_at, default=None)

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
    def has_run(self) -> bool:
        """False if it has no run, or only skipped ones."""
        return any(not attempt.is_skipped for attempt in self.attempts)

    @property
    def went_wrong(self) -> bool:
        if self.state is RunState.CANCELLED:
            return self.current is None or not self.current.is_skipped
        return self.state is RunState.FAILED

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
        return sum(attempt.number for attempt in self._distinct_runs)

    @property
    def duplicates(self) -> set[str]:
        """The ids of runs that were cancelled while another run did their work. Every clone agrees."""
        latest = self.latest.values()
        if len(latest) < 2 or not any(map(_is_withdrawn, latest)):
            return set()
        found: set[str] = set()
        for group in _overlapping(latest):
            withdrawn = sorted(filter(_is_withdrawn, group), key=_end_by_the_service)
            # If all of a group were cancelled, the last one is still a real attempt.
            found.update(attempt.run.id for attempt in withdrawn[: len(group) - 1])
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

    @property
    def _distinct_runs(self) -> list[Attempt]:
        duplicates = self.duplicates
        return [attempt for run_id, attempt in self.latest.items() if run_id not in duplicates]

    def add(self, attempt: Attempt) -> None:
        """A new attempt answers any open request, and confirms any unconfirmed write."""
        if self.requested and self.attempts:
            self.requeued_by_hand += 1
        self.attempts.append(attempt)
        self.sending_since = self.refusal = None
        self.requested = self.held = False


def _is_withdrawn(attempt: Attempt) -> bool:
    """It was cancelled, or told to stop, in its first attempt."""
    state = attempt.run.state
    is_stopping = state.is_active and attempt.was_told_to_stop
    return attempt.number == 1 and (is_stopping or state is RunState.CANCELLED)


def _end_by_the_service(attempt: Attempt) -> datetime:
    """It is compared with the time of queueing, which also comes from the service's clock."""
    if attempt.run.state.is_active:
        return datetime.max.replace(tzinfo=UTC)
    return attempt.run.finished_at or attempt.run.queued_at or attempt.seen_at


def _overlapping(attempts: Iterable[Attempt]) -> list[list[Attempt]]:
    """Groups the attempts that were queued while another was still active."""
    groups: list[list[Attempt]] = []
    busy_until = datetime.min.replace(tzinfo=UTC)
    timed = [(attempt.run.queued_at, attempt) for attempt in attempts if attempt.run.queued_at]
    for queued_at, attempt in sorted(timed, key=lambda pair: pair[0]):
        if queued_at >= busy_until:
            groups.append([])
        groups[-1].append(attempt)
        busy_until = max(busy_until, _end_by_the_service(attempt))
    return groups


class Round(BaseModel):
    """All pipelines at one commit."""

    started_at: datetime
    tracks: dict[str, PipelineRecord] = Field(default_factory=dict)
    """By pipeline key."""
    pushed_earlier: bool = False
    """The commit was on the remote when this clone first looked, so `started_at` may be far too late."""
    overridden: bool = False
    """A person chose to queue although the bump is known not to build, or a gate has not passed."""

    def record_of(self, key: str) -> PipelineRecord:
        return self.tracks.setdefault(key, PipelineRecord())


class Ledger(BaseModel):
    rounds: dict[str, Round] = Field(default_factory=dict)
    """By commit, oldest first."""
    workflows: dict[str, Workflow] = Field(default_factory=dict)
    """Those seen on the branch, by pipeline key. They stay expected when the service stops listing them."""

    @property
    def has_run_on_azure(self) -> bool:
        records = (item for round_ in self.rounds.values() for item in round_.tracks.items())
        return any(key.startswith("azure:") and record.attempts for key, record in records)

    def round(self, commit: str, now: datetime) -> Round:
        return self.rounds.setdefault(commit, Round(started_at=now))

    def remember_workflows(self, pipelines: Iterable[Pipeline]) -> None:
        for pipeline in pipelines:
            if pipeline.workflow:
                self.workflows[pipeline.key] = pipeline.workflow

    def carry_over(self, revision: Revision) -> None:
        """Moves what is known of the commits with the same files into the round of the newest."""
        round_ = self.rounds[revision.commit]
        for earlier in filter(None, map(self.rounds.get, revision.same_files)):
            round_.overridden |= earlier.overridden
            for key in earlier.tracks.keys() - self.workflows.keys():
                round_.tracks.setdefault(key, earlier.tracks.pop(key))

    def carried_over(self) -> dict[tuple[str, str, str], str]:
        """The round of each run that is not in its own commit's, by its pipeline's key, id and commit."""
        rounds = {}
        for commit, round_ in self.rounds.items():
            for record in round_.tracks.values():
                for run in record.runs.values():
                    if run.commit != commit:
                        rounds[run.pipeline_key, run.id, run.commit] = commit
        return rounds

    def forget(self, key_prefix: str) -> None:
        def kept(table: dict[str, Item]) -> dict[str, Item]:
            return {key: item for key, item in table.items() if not key.startswith(key_prefix)}

        self.workflows = kept(self.workflows)
        for round_ in self.rounds.values():
            round_.tracks = kept(round_.tracks)

    def records(self) -> Iterator[PipelineRecord]:
        for round_ in self.rounds.values():
            yield from round_.tracks.values()

    def records_of(self, key: str) -> list[PipelineRecord]:
        """One pipeline at each commit, oldest first."""
        return [round_.tracks[key] for round_ in self.rounds.values() if key in round_.tracks]

    def attempts(self) -> Iterator[Attempt]:
        for record in self.records():
            yield from record.attempts
            if record.base:
                yield record.base

    def runs(self) -> Iterator[Run]:
        for record in self.records():
            yield from record.runs.values()

    def ignored(self) -> Iterator[IgnoredRun]:
        for record in self.records():
            yield from record.ignored

    def last_run_of(self, key: str) -> Attempt | None:
        """The current attempt at the newest commit at which the pipeline really ran."""
        for record in reversed(self.records_of(key)):
            if record.has_run:
                return record.current
        return None

    def before(self, commit: str) -> Round | None:
        """Each pipeline at the newest earlier commit where it passed or failed. None if none has."""
        merged = Round(started_at=datetime.min.replace(tzinfo=UTC))
        for other_commit, round_ in self.rounds.items():
            for key, record in round_.tracks.items():
                if other_commit != commit and record.state.has_result:
                    merged.tracks[key] = record
        return merged if merged.tracks else None
