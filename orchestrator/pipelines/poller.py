"""Brings the ledger up to date with what the services list. It writes to none of them."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from orchestrator.pipelines.ledger import Attempt, Ledger, PipelineRecord, Round
from orchestrator.pipelines.model import Pipeline, Revision, Run, RunState
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.runner import Runner

RETRY_MUST_SHOW_WITHIN = timedelta(minutes=15)
_DELETED = "deleted before it finished"
_RETRIED_UNSEEN = "retried before its result was seen"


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
        producers_first = sorted(pipeline_set, key=lambda pipeline: _depth(pipeline, pipeline_set))
        for commit, round_ in ledger.rounds.items():
            for pipeline in producers_first:
                runs = by_pipeline.get((commit, pipeline.key), [])
                runner = pipeline_set.runner_of(pipeline.key)
                if (producer := pipeline_set.producer_of(pipeline)) and pipeline_set.takes_packages(pipeline):
                    runs = self._runs_on_our_packages(pipeline, producer, runs, runner, round_)
                _update(round_.record_of(pipeline.key), runs, runner, now)
            for key in filter(pipeline_set.reaches, round_.tracks.keys() - {it.key for it in pipeline_set}):
                _update(round_.tracks[key], (), pipeline_set.runner_of(key), now)
        return [run for run in listed if run.commit in ledger.rounds]

    def _runs_on_our_packages(
        self, pipeline: Pipeline, producer: Pipeline, runs: Sequence[Run], runner: Runner, round_: Round
    ) -> list[Run]:
        """A consumer queued by hand at our commit takes main's packages, so its result says nothing."""
        record = round_.record_of(pipeline.key)
        if record.producer != producer.key:  # runs from before `after` was set must prove themselves too
            record.producer, record.attempts = producer.key, []
        produced = round_.record_of(producer.key).runs.values()
        ours, record.unverified = [], []
        for run in runs:
            if run.id in record.runs:
                ours.append(run)
                continue
            answers = [self._consumes(runner, pipeline, run, made) for made in produced]
            if any(answers):
                ours.append(run)
            elif None in answers:
                record.unverified.append(run)
        return ours

    def _consumes(self, runner: Runner, pipeline: Pipeline, run: Run, producer: Run) -> bool | None:
        # A run that is still queued may not have resolved its resources yet.
        key = (run.id, producer.id, run.state)
        if key not in self._answers:
            self._answers[key] = runner.consumes(pipeline, run, producer)
        return self._answers[key]


def _depth(pipeline: Pipeline, pipeline_set: PipelineSet) -> int:
    producer = pipeline_set.producer_of(pipeline)
    return 1 + _depth(producer, pipeline_set) if producer else 0


def _update(record: PipelineRecord, listed: Sequence[Run], runner: Runner, now: datetime) -> None:
    listed_ids = {run.id for run in listed}
    unlisted = [run for run in record.runs.values() if run.state.is_active and run.id not in listed_ids]
    for run in (*listed, *(runner.find_run(run) or _cancelled(run, _DELETED) for run in unlisted)):
        _record_run(record, run, runner, now)


def _cancelled(run: Run, note: str) -> Run:
    return run.model_copy(update={"state": RunState.CANCELLED, "note": note})


def _record_run(record: PipelineRecord, run: Run, runner: Runner, now: datetime) -> None:
    last = record.last_of(run.id)
    if last and _may_be_stale(last, run):
        run = runner.find_run(run) or run
    number = _attempt_number(record, last, run, runner) if last else run.attempt or 1
    if last is None or number > last.number:
        if last and last.state.is_active:
            last.run, last.retried_at = _cancelled(last.run, _RETRIED_UNSEEN), None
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


def _may_be_stale(last: Attempt, run: Run) -> bool:
    """A list can fall back to an older reading, which looks like a retry or like the end of one."""
    if last.state.is_finished:
        return run.state is not last.state
    return last.number > 1 and not last.retried_at and run.state in (RunState.FAILED, RunState.CANCELLED)


def _attempt_number(record: PipelineRecord, last: Attempt, run: Run, runner: Runner) -> int:
    """Notices a retry in place by someone else, or by a run of ours that was killed."""
    if run.attempt is not None:
        return run.attempt
    if last.state.is_active or last.run.note == _DELETED:
        return last.number
    if run.state is not last.state:
        return last.number + 1
    may_have_ended_again = run.finished_at != last.run.finished_at or record.sending_since
    if may_have_ended_again and run.state is not RunState.PASSED:
        return max(last.number, runner.progress(run).attempt)
    return last.number


def _await_retry(attempt: Attempt, run: Run, runner: Runner, overdue: bool) -> None:
    if run.state.is_finished and run.state is not RunState.PASSED and run.note != _DELETED:
        progress = runner.progress(run)
        if progress.attempt >= attempt.number and progress.finished:
            run = runner.find_run(run) or run  # the list was read before the attempt was seen to end
        elif overdue:
            run = run.model_copy(update={"note": "its retry never started"})
        else:
            return
    attempt.run, attempt.retried_at = run, None
