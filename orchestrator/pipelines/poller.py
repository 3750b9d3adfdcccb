"""Brings the ledger up to date with what the services list. It writes to none of them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from orchestrator.pipelines.jobs import check_passes, job_names
from orchestrator.pipelines.ledger import Attempt, IgnoredRun, Ledger, PipelineRecord, Round
from orchestrator.pipelines.model import Pipeline, Revision, Run, RunState
from orchestrator.pipelines.notes import NoteKind, noted
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.runner import Runner

RETRY_MUST_SHOW_WITHIN = timedelta(minutes=15)
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


class Poller:
    def __init__(self, is_earlier: Callable[[str, str], bool]) -> None:
        """`is_earlier(a, b)` says whether commit b was built on commit a."""
        self._is_earlier = is_earlier
        self._consumes_cache: dict[tuple[str, str, RunState], bool | None] = {}

    def update(
        self, ledger: Ledger, pipeline_set: PipelineSet, revision: Revision, now: datetime
    ) -> list[Run]:
        """Returns the listed runs of this commit and of those that it supersedes, oldest first."""
        listed: list[Run] = []
        for runner, pipelines in pipeline_set.by_runner:
            listed += runner.list_runs(pipelines, revision)
        ledger.remember_workflows(pipeline_set)
        for commit in self._new_earlier_commits(ledger, listed, revision.commit):
            ledger.round(commit, now)
        # This commit's round always comes last.
        ledger.rounds[revision.commit] = ledger.rounds.pop(revision.commit, Round(started_at=now))
        ledger.carry_over(revision)

        by_commit_and_key: dict[tuple[str, str], list[Run]] = defaultdict(list)
        carried = ledger.carried_over()
        for run in listed:
            home = carried.get((run.pipeline_key, run.id, run.commit), run.commit)
            home = revision.commit if revision.counts(run, ledger.workflows) else home
            by_commit_and_key[home, run.pipeline_key].append(run)
        keys_in_use = {pipeline.key for pipeline in pipeline_set}
        for commit, round_ in ledger.rounds.items():
            for pipeline in pipeline_set.producers_first:
                record, runner = round_.record_of(pipeline.key), pipeline_set.runner_of(pipeline.key)
                runs = by_commit_and_key[commit, pipeline.key]
                runs = runs + _look_up_unlisted(record, runs, runner)
                runs = self._runs_that_count(pipeline, runs, pipeline_set, round_, commit == revision.commit)
                _record_runs(record, runs, runner, now)
            # A pipeline that has left the config may still have a run to follow or to cancel.
            for key in filter(pipeline_set.reaches, round_.tracks.keys() - keys_in_use):
                record, runner = round_.tracks[key], pipeline_set.runner_of(key)
                _record_runs(record, _look_up_unlisted(record, (), runner), runner, now)
        check_passes(ledger, pipeline_set)
        return [run for run in listed if run.commit in ledger.rounds]

    def _new_earlier_commits(self, ledger: Ledger, listed: Sequence[Run], head: str) -> list[str]:
        """Oldest first. Any other commit may be a colleague's newer one, and is left alone."""
        by_commit: dict[str, list[Run]] = defaultdict(list)
        for run in listed:
            by_commit[run.commit].append(run)
        own_runs = by_commit.pop(head, [])
        found = [
            commit
            for commit, runs in by_commit.items()
            if commit and commit not in ledger.rounds
            if _was_replaced(runs, own_runs) or self._is_earlier(commit, head)
        ]
        return sorted(found, key=lambda commit: first_queued(by_commit[commit]) or _LONG_AGO)

    def _runs_that_count(
        self,
        pipeline: Pipeline,
        listed: Sequence[Run],
        pipeline_set: PipelineSet,
        round_: Round,
        is_current: bool,
    ) -> list[Run]:
        """Moves the other runs to `record.ignored`. At an earlier commit, a run that counted then stays."""
        record, runner = round_.record_of(pipeline.key), pipeline_set.runner_of(pipeline.key)
        known = {ignored.run.id: ignored.run for ignored in record.ignored} | record.runs
        runs = [_with_digest(run, known.get(run.id)) for run in listed]
        counted, own = record.runs, _started_here(record)
        reasons: dict[str, str] = {}
        lacking_stages: set[str] = set()
        for run in _merged(counted, runs):
            if not is_current and run.id in counted:
                continue
            if difference := runner.difference(pipeline, run):
                reasons[run.id] = f"had {difference}"
            elif run.id not in own and (stages := runner.stages_left_out(run)):
                reasons[run.id] = f"was queued by hand, and skipped {job_names(stages)}"
                lacking_stages.add(run.id)
        record.unverified = []
        on_other_packages: set[str] = set()
        if (producer := pipeline_set.producer_of(pipeline)) and pipeline_set.takes_packages(pipeline):
            candidates = [run for run in runs if run.id not in reasons]
            on_other_packages = self._on_other_packages(pipeline, producer, candidates, runner, round_)
            for run_id in on_other_packages & known.keys():
                reasons[run_id] = f"tested another run of {producer.name}"
        _ignore(record, runs, reasons, lacking_stages)
        return [run for run in runs if run.id not in reasons and run.id not in on_other_packages]

    def _on_other_packages(
        self, pipeline: Pipeline, producer: Pipeline, runs: Sequence[Run], runner: Runner, round_: Round
    ) -> set[str]:
        """A consumer that is queued by hand at our commit takes main's packages, so it proves nothing."""
        record, produced = round_.record_of(pipeline.key), round_.record_of(producer.key)
        if record.producer != producer.key:
            # Runs from before `after` was set have not been checked yet.
            record.producer, record.attempts = producer.key, []
        counted = record.runs
        discarded = [ignored.run.id for ignored in produced.ignored]
        # Check the consumer's runs again when a run of the producer is discarded.
        check_all = not set(discarded) <= set(record.checked_against)
        found = set()
        for run in _merged(counted, runs):
            if run.id in counted and not check_all:
                continue
            answer = self._consumes_any(runner, pipeline, run, list(produced.runs.values()))
            if not answer:
                found.add(run.id)
            if answer is None and run.id not in counted:
                record.unverified.append(run)
        record.checked_against = discarded
        return found

    def _consumes_any(
        self, runner: Runner, pipeline: Pipeline, run: Run, producers: Sequence[Run]
    ) -> bool | None:
        """None if the service does not say."""
        answer: bool | None = False
        for producer in reversed(producers):
            # The state is in the key, since a queued run may not have resolved its resources yet.
            key = (run.id, producer.id, run.state)
            if key not in self._consumes_cache:
                self._consumes_cache[key] = runner.consumes(pipeline, run, producer)
            if self._consumes_cache[key]:
                return True
            if self._consumes_cache[key] is None:
                answer = None
        return answer


def first_queued(runs: Sequence[Run]) -> datetime | None:
    return min((run.queued_at for run in runs if run.queued_at), default=None)


def _was_replaced(runs: Sequence[Run], own_runs: Sequence[Run]) -> bool:
    """Whether a commit's runs are over and came before ours, as after an amend that git no longer shows."""
    theirs, ours = first_queued(runs), first_queued(own_runs)
    if theirs is None or ours is None:
        return False
    return theirs < ours and all(run.state.is_finished for run in runs)


def _merged(saved: Mapping[str, Run], listed: Sequence[Run]) -> list[Run]:
    """Each run once, as it was last read."""
    return list({**saved, **{run.id: run for run in listed}}.values())


def _with_digest(run: Run, saved: Run | None) -> Run:
    """If tagging failed, only the clone that queued a run knows what it asked for."""
    if saved and saved.settings_digest and not run.settings_digest:
        return run.model_copy(update={"settings_digest": saved.settings_digest})
    return run


def _started_here(record: PipelineRecord) -> set[str]:
    counted = {attempt.run.id for attempt in record.attempts if attempt.started_here}
    return counted | {ignored.run.id for ignored in record.ignored if ignored.started_here}


def _ignore(
    record: PipelineRecord, listed: Sequence[Run], reasons: Mapping[str, str], lacking_stages: set[str]
) -> None:
    own = _started_here(record)
    record.ignored = [
        IgnoredRun(
            run=run, reason=reasons[run.id], started_here=run.id in own, lacks_stages=run.id in lacking_stages
        )
        for run in _merged(record.runs, listed)
        if run.id in reasons
    ]
    record.attempts = [attempt for attempt in record.attempts if attempt.run.id not in reasons]
    if not record.attempts:
        record.requeued_by_hand = 0


def _look_up_unlisted(record: PipelineRecord, listed: Sequence[Run], runner: Runner) -> list[Run]:
    """Only the active runs. A finished run keeps its result, whatever the service still lists."""
    listed_ids = {run.id for run in listed}
    return [
        runner.find_run(run) or run.in_state(RunState.CANCELLED, noted(NoteKind.DELETED))
        for run in record.runs.values()
        if run.state.is_active and run.id not in listed_ids
    ]


def _record_runs(record: PipelineRecord, runs: Sequence[Run], runner: Runner, now: datetime) -> None:
    latest = record.latest
    for run in runs:
        _record_run(record, latest.get(run.id), run, runner, now)


def _record_run(
    record: PipelineRecord, last: Attempt | None, run: Run, runner: Runner, now: datetime
) -> None:
    """`last` is the run's latest attempt in the record."""
    if last and _may_be_stale(last, run):
        run = runner.find_run(run) or run
    number = _attempt_number(record, last, run, runner)
    if last is None or number > last.number:
        if last and last.state.is_active:
            last.run = last.run.in_state(RunState.CANCELLED, noted(NoteKind.RETRIED_UNSEEN))
            last.retried_at, last.doubt = None, ()
        last = Attempt(run=run, number=number, seen_at=now)
        record.add(last)
    if last.run.state.is_active or run.state.is_active:
        last.seen_at = now
    if last.retried_at:
        _await_retry(last, run, runner, overdue=now - last.retried_at > RETRY_MUST_SHOW_WITHIN)
    elif number == last.number:
        last.run = run
    if last.run.state.is_active:
        last.seen_active_at, last.jobs = now, None
        last.seen_cancelling |= last.run.has_note(NoteKind.CANCELLING)
    if last.run.state is not RunState.PASSED:
        last.doubt = ()


def _may_be_stale(last: Attempt, run: Run) -> bool:
    """A service's list can go back to an older state, which looks like the start or the end of a retry."""
    if last.run.state.is_finished:
        return run.state is not last.run.state
    return last.number > 1 and not last.retried_at and run.state in (RunState.FAILED, RunState.CANCELLED)


def _attempt_number(record: PipelineRecord, last: Attempt | None, run: Run, runner: Runner) -> int:
    """Notices a retry in place that someone else made, or a command of ours that was then killed."""
    if run.attempt is not None:
        return run.attempt
    if last is None:
        return 1
    if last.run.state.is_active or last.run.has_note(NoteKind.DELETED):
        return last.number
    if run.state is not last.run.state:
        return last.number + 1
    may_have_ended_again = run.finished_at != last.run.finished_at or record.sending_since
    if may_have_ended_again and run.state is not RunState.PASSED:
        return max(last.number, runner.progress(run).attempt)
    return last.number


def _await_retry(attempt: Attempt, run: Run, runner: Runner, *, overdue: bool) -> None:
    """After a retry, a failed run in the list may be the old result or already the new one."""
    if run.state in (RunState.FAILED, RunState.CANCELLED) and not run.has_note(NoteKind.DELETED):
        progress = runner.progress(run)
        if progress.attempt >= attempt.number and progress.finished:
            run = runner.find_run(run) or run  # the list was read before the attempt ended
        elif overdue:
            run = run.in_state(run.state, noted(NoteKind.RETRY_NEVER_STARTED))
        else:
            return
    attempt.run, attempt.retried_at = run, None
