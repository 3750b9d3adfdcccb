"""Reads each failed attempt's logs once, and finds the base branch's runs to compare with."""

import logging
import tempfile
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from orchestrator.pipelines.evidence import Evidence, FailedStep
from orchestrator.pipelines.jobs import failed_jobs, is_skipped, read_jobs
from orchestrator.pipelines.ledger import Attempt, Diagnosis, PipelineRecord, Round
from orchestrator.pipelines.model import RunState
from orchestrator.pipelines.notes import NoteKind, noted
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.runner import Runner, for_each
from orchestrator.services.retry import RefusedError, UnavailableError

log = logging.getLogger(__name__)

POLLS_FOR_A_LOG = 4
UNREADABLE = FailedStep("Logs", ("The run failed, and its logs could not be read.",))


class FailureReader:
    def __init__(self, read: Callable[[Evidence], Diagnosis], base_branch: str | None) -> None:
        self._read = read
        self._base_branch = base_branch
        self._readings: Counter[tuple[str, str, int]] = Counter()

    def read_failures(self, round_: Round, pipeline_set: PipelineSet, *, again: bool) -> None:
        """With `again`, also reads the attempts of which only a part could be read before."""
        unread = [
            attempt
            for attempt in _attempts_with_failures(round_, pipeline_set)
            if self._needs_reading(attempt) and (again or attempt.finding is None)
        ]
        for_each(lambda attempt: self._read_attempt(attempt, pipeline_set), unread)

    def awaits_logs(self, round_: Round, pipeline_set: PipelineSet) -> bool:
        return any(map(self._needs_reading, _attempts_with_failures(round_, pipeline_set)))

    def look_up_base(self, round_: Round, pipeline_set: PipelineSet, now: datetime) -> bool:
        """Finds the base branch's run of each pipeline that has failures. True if it found any."""
        if self._base_branch is None:
            return False
        has_found = False
        for runner, pipelines in pipeline_set.by_runner:
            wanted = [pipeline for pipeline in pipelines if _needs_base(round_.record_of(pipeline.key))]
            if not wanted:
                continue
            try:
                for run in runner.base_runs(wanted, self._base_branch):
                    record, base = round_.record_of(run.pipeline_key), Attempt(run=run, seen_at=now)
                    if not _skipped_the_failed_job(base, record, runner):
                        record.base, has_found = base, True
            except (RefusedError, UnavailableError) as error:
                log.warning("Cannot compare with %s: %s", self._base_branch, error.cause)
                continue
            for pipeline in wanted:
                round_.record_of(pipeline.key).base_looked_up = True
        return has_found

    def _needs_reading(self, attempt: Attempt) -> bool:
        is_incomplete = attempt.finding is None or attempt.finding.partial
        return is_incomplete and self._readings[_identity(attempt)] < POLLS_FOR_A_LOG

    def _read_attempt(self, attempt: Attempt, pipeline_set: PipelineSet) -> None:
        run = attempt.run
        with tempfile.TemporaryDirectory(prefix="integrate-logs-", ignore_cleanup_errors=True) as folder:
            try:
                evidence = pipeline_set.runner_of(run.pipeline_key).evidence(run, Path(folder))
            except (RefusedError, UnavailableError) as error:
                log.warning("Cannot read the logs of %s: %s", run.url, error.cause)
                steps = (UNREADABLE,) if run.state is RunState.FAILED else ()
                evidence = Evidence(steps, partial=isinstance(error, UnavailableError), called_off=not steps)
            # A partial reading never replaces an earlier one.
            if not evidence.outdated and (attempt.finding is None or not evidence.partial):
                attempt.finding = self._read(evidence)
        attempt.jobs = evidence.jobs or attempt.jobs
        attempt.number = max(attempt.number, evidence.attempt or 1)
        self._readings[_identity(attempt)] += 1


def _needs_base(record: PipelineRecord) -> bool:
    if record.base_looked_up or not record.went_wrong:
        return False
    if record.state is RunState.FAILED:
        return True
    finding = record.current.finding if record.current else None
    return finding is not None and not finding.empty


def _skipped_the_failed_job(base: Attempt, record: PipelineRecord, runner: Runner) -> bool:
    """Such a pass on the base branch does not show that the failure is new."""
    failed = failed_jobs(record.current.jobs or {}) if record.current else []
    if base.state is not RunState.PASSED or not failed:
        return False
    jobs = read_jobs(runner, base)
    return any(is_skipped(job, jobs) for job in failed)


def _attempts_with_failures(round_: Round, pipeline_set: PipelineSet) -> list[Attempt]:
    found = []
    for pipeline in pipeline_set:
        record = round_.record_of(pipeline.key)
        # A service shows the logs of only a run's latest attempt.
        for attempt in filter(None, (*record.latest.values(), record.base)):
            if attempt.state is RunState.FAILED or (not pipeline.is_local and _may_hide_failures(attempt)):
                found.append(attempt)
    return found


def _may_hide_failures(attempt: Attempt) -> bool:
    """A service reports time-outs and lost agents as cancellations. Other notes say why a run ended."""
    is_unexplained = attempt.notes in ((), noted(NoteKind.NEVER_STARTED)) and not attempt.cancelled_here
    return attempt.state is RunState.CANCELLED and is_unexplained


def _identity(attempt: Attempt) -> tuple[str, str, int]:
    return attempt.run.pipeline_key, attempt.run.id, attempt.number
