"""Brings the ledger up to date with what the services list. It writes to none of them."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta

from orchestrator.pipelines.ledger import Attempt, IgnoredRun, Ledger, PipelineRecord, Round
from orchestrator.pipelines.model import Pipeline, Revision, Run, RunState
from orchestrator.pipelines.notes import NoteKind, noted
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.runner import Runner

RETRY_MUST_SHOW_WITHIN = timedelta(minutes=15)


class Poller:
    def __init__(self, is_earlier: Callable[[str, str], bool]) -> None:
        """`is_earlier(a, b)` says whether commit b was built on commit a."""
        self._is_earlier = is_earlier
        self._answers: dict[tuple[str, str, RunState], bool | None] = {}

    def update(
        self, ledger: Ledger, pipeline_set: PipelineSet, revision: Revision, now: datetime
    ) -> list[Run]:
        """Returns the listed runs of this commit and of those that it supersedes, oldest first."""
        listed = [
            run
            for runner, pipelines in pipeline_set.by_runner
            for run in runner.list_runs(pipelines, revision)
        ]
        # A commit that this clone does not know may be a colleague's newer one, and is left alone.
        for commit in dict.fromkeys(run.commit for run in listed):
            if (
                commit not in ledger.rounds
                and commit != revision.commit
                and self._is_earlier(commit, revision.commit)
            ):
                ledger.round(commit, now)
        ledger.rounds[revision.commit] = ledger.rounds.pop(revision.commit, Round(started_at=now))

        by_pipeline: dict[tuple[str, str], list[Run]] = {}
        for run in listed:
            by_pipeline.setdefault((run.commit, run.pipeline_key), []).append(run)
        for commit, round_ in ledger.rounds.items():
            for pipeline in pipeline_set.producers_first:
                runs = by_pipeline.get((commit, pipeline.key), [])
                runs = self._runs_that_count(pipeline, runs, pipeline_set, round_, commit == revision.commit)
                _update(round_.record_of(pipeline.key), runs, pipeline_set.runner_of(pipeline.key), now)
            for key in filter(pipeline_set.reaches, round_.tracks.keys() - {it.key for it in pipeline_set}):
                _update(round_.tracks[key], (), pipeline_set.runner_of(key), now)
        return [run for run in listed if run.commit in ledger.rounds]

    def _runs_that_count(
        self,
        pipeline: Pipeline,
        listed: Sequence[Run],
        pipeline_set: PipelineSet,
        round_: Round,
        is_current: bool,
    ) -> list[Run]:
        """Takes the others out of the record. An earlier commit keeps the runs that counted in its day."""
        record, runner = round_.record_of(pipeline.key), pipeline_set.runner_of(pipeline.key)
        counted, ignored = record.runs, {it.run.id: it.run for it in record.ignored}
        runs = [_with_digest(run, counted.get(run.id) or ignored.get(run.id)) for run in listed]
        reasons = {
            run.id: f"had {difference}"
            for run in (counted | {run.id: run for run in runs}).values()
            if (is_current or run.id not in counted) and (difference := runner.difference(pipeline, run))
        }
        record.unverified, foreign = [], set[str]()
        if (producer := pipeline_set.producer_of(pipeline)) and pipeline_set.takes_packages(pipeline):
            candidates = [run for run in runs if run.id not in reasons]
            foreign = self._on_other_packages(pipeline, producer, candidates, runner, round_)
            reasons |= dict.fromkeys(foreign & {*counted, *ignored}, f"tested another run of {producer.name}")
        _ignore(record, runs, reasons)
        return [run for run in runs if run.id not in reasons and run.id not in foreign]

    def _on_other_packages(
        self, pipeline: Pipeline, producer: Pipeline, runs: Sequence[Run], runner: Runner, round_: Round
    ) -> set[str]:
        """A consumer queued by hand at our commit takes main's packages, so its result says nothing."""
        record, produced = round_.record_of(pipeline.key), round_.record_of(producer.key)
        if record.producer != producer.key:  # runs from before `after` was set must prove themselves too
            record.producer, record.attempts = producer.key, []
        counted, sources, foreign = record.runs, list(produced.runs.values()), set()
        # So must all, once a run of the producer has stopped counting.
        discarded = [it.run.id for it in produced.ignored]
        proven = counted if {*discarded} <= {*record.checked_against} else {}
        for run in (counted | {run.id: run for run in runs}).values():
            if run.id in proven:
                continue
            answers = set()
            for source in reversed(sources):
                answers.add(self._consumes(runner, pipeline, run, source))
                if True in answers:
                    break
            else:
                foreign.add(run.id)
                if None in answers and run.id not in counted:
                    record.unverified.append(run)
        record.checked_against = discarded
        return foreign

    def _consumes(self, runner: Runner, pipeline: Pipeline, run: Run, producer: Run) -> bool | None:
        # A run that is still queued may not have resolved its resources yet.
        key = (run.id, producer.id, run.state)
        if key not in self._answers:
            self._answers[key] = runner.consumes(pipeline, run, producer)
        return self._answers[key]


def _with_digest(run: Run, earlier: Run | None) -> Run:
    """Only the clone that queued a run may know what it asked for."""
    if earlier and earlier.settings_digest and not run.settings_digest:
        return run.model_copy(update={"settings_digest": earlier.settings_digest})
    return run


def _ignore(record: PipelineRecord, listed: Sequence[Run], reasons: Mapping[str, str]) -> None:
    own = {it.run.id for it in record.attempts if it.started_here}
    own |= {it.run.id for it in record.ignored if it.started_here}
    record.ignored = [
        IgnoredRun(run=run, reason=reasons[run.id], started_here=run.id in own)
        for run in (record.runs | {run.id: run for run in listed}).values()
        if run.id in reasons
    ]
    record.attempts = [attempt for attempt in record.attempts if attempt.run.id not in reasons]
    if not record.attempts:
        record.requeued_by_hand = 0


def _update(record: PipelineRecord, listed: Sequence[Run], runner: Runner, now: datetime) -> None:
    listed_ids, latest = {run.id for run in listed}, record.latest
    unlisted = [run for run in record.runs.values() if run.state.is_active and run.id not in listed_ids]
    for run in (*listed, *(runner.find_run(run) or _cancelled(run, NoteKind.DELETED) for run in unlisted)):
        _record_run(record, latest.get(run.id), run, runner, now)


def _cancelled(run: Run, why: NoteKind) -> Run:
    return run.in_state(RunState.CANCELLED, noted(why))


def _record_run(
    record: PipelineRecord, last: Attempt | None, run: Run, runner: Runner, now: datetime
) -> None:
    if last and _may_be_stale(last, run):
        run = runner.find_run(run) or run
    number = _attempt_number(record, last, run, runner) if last else run.attempt or 1
    if last is None or number > last.number:
        if last and last.state.is_active:
            last.run, last.retried_at = _cancelled(last.run, NoteKind.RETRIED_UNSEEN), None
        last = Attempt(run=run, number=number, seen_at=now)
        record.add(last)
    if last.state.is_active or run.state.is_active:
        last.seen_at = now
    if last.retried_at:
        _await_retry(last, run, runner, now - last.retried_at > RETRY_MUST_SHOW_WITHIN)
    elif number == last.number:
        last.run = run
    if last.state.is_active:
        last.seen_active_at = now
        last.seen_cancelling |= last.run.has_note(NoteKind.CANCELLING)


def _may_be_stale(last: Attempt, run: Run) -> bool:
    """A list can fall back to an older reading, which looks like a retry or like the end of one."""
    if last.state.is_finished:
        return run.state is not last.state
    return last.number > 1 and not last.retried_at and run.state in (RunState.FAILED, RunState.CANCELLED)


def _attempt_number(record: PipelineRecord, last: Attempt, run: Run, runner: Runner) -> int:
    """Notices a retry in place by someone else, or by a run of ours that was killed."""
    if run.attempt is not None:
        return run.attempt
    if last.state.is_active or last.run.has_note(NoteKind.DELETED):
        return last.number
    if run.state is not last.state:
        return last.number + 1
    may_have_ended_again = run.finished_at != last.run.finished_at or record.sending_since
    if may_have_ended_again and run.state is not RunState.PASSED:
        return max(last.number, runner.progress(run).attempt)
    return last.number


def _await_retry(attempt: Attempt, run: Run, runner: Runner, overdue: bool) -> None:
    if run.state.is_finished and run.state is not RunState.PASSED and not run.has_note(NoteKind.DELETED):
        progress = runner.progress(run)
        if progress.attempt >= attempt.number and progress.finished:
            run = runner.find_run(run) or run  # the list was read before the attempt was seen to end
        elif overdue:
            run = run.in_state(run.state, noted(NoteKind.RETRY_NEVER_STARTED))
        else:
            return
    attempt.run, attempt.retried_at = run, None
