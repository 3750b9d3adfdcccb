"""Reads each attempt that ended badly once, and finds the base branch's runs to compare with."""

import logging
import tempfile
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from orchestrator.pipelines.evidence import Evidence, FailedStep
from orchestrator.pipelines.ledger import Attempt, Diagnosis, PipelineRecord, Round
from orchestrator.pipelines.model import RunState
from orchestrator.pipelines.notes import NoteKind, noted
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.runner import for_each
from orchestrator.services.retry import RefusedError, UnavailableError

log = logging.getLogger(__name__)

POLLS_FOR_A_LOG = 4
_UNREADABLE = FailedStep("Logs", ("The run failed, and its logs could not be read.",))


class FailureReader:
    def __init__(self, read: Callable[[Evidence], Diagnosis], base_branch: str | None) -> None:
        self._read = read
        self._base_branch = base_branch
        self._readings: Counter[tuple[str, str, int]] = Counter()

    def read_failures(self, round_: Round, pipeline_set: PipelineSet, *, again: bool) -> None:
        """`again` also takes those of which only a part could be read."""
        unread = [
            attempt
            for attempt in _failed(round_, pipeline_set)
            if self._needs_reading(attempt) and (again or attempt.finding is None)
        ]
        for_each(lambda attempt: self._read_attempt(attempt, pipeline_set), unread)

    def awaits_logs(self, round_: Round, pipeline_set: PipelineSet) -> bool:
        return any(map(self._needs_reading, _failed(round_, pipeline_set)))

    def _needs_reading(self, attempt: Attempt) -> bool:
        is_partial = attempt.finding is None or attempt.finding.partial
        return is_partial and self._readings[_identity(attempt)] < POLLS_FOR_A_LOG

    def look_up_base(self, round_: Round, pipeline_set: PipelineSet, now: datetime) -> bool:
        """For the pipelines with failures to compare. True if it found a run."""
        has_found = False
        for runner, pipelines in pipeline_set.by_runner:
            wanted = [
                pipeline
                for pipeline in pipelines
                if _has_failures(record := round_.record_of(pipeline.key)) and not record.base_looked_up
            ]
            if not wanted or self._base_branch is None:
                continue
            try:
                runs = runner.base_runs(wanted, self._base_branch)
            except (RefusedError, UnavailableError) as error:
                log.warning("Cannot compare with %s: %s", self._base_branch, error.cause)
                continue
            for run in runs:
                round_.record_of(run.pipeline_key).base = Attempt(run=run, seen_at=now)
            for pipeline in wanted:
                round_.record_of(pipeline.key).base_looked_up = True
            has_found = has_found or bool(runs)
        return has_found

    def _read_attempt(self, attempt: Attempt, pipeline_set: PipelineSet) -> None:
        run = attempt.run
        with tempfile.TemporaryDirectory(prefix="integrate-logs-", ignore_cleanup_errors=True) as folder:
            try:
                evidence = pipeline_set.runner_of(run.pipeline_key).evidence(run, Path(folder))
            except (RefusedError, UnavailableError) as error:
                log.warning("Cannot read the logs of %s: %s", run.url, error.cause)
                steps = (_UNREADABLE,) if run.state is RunState.FAILED else ()
                evidence = Evidence(steps, partial=isinstance(error, UnavailableError), called_off=not steps)
            # A partial reading never replaces an earlier one.
            if not evidence.outdated and (attempt.finding is None or not evidence.partial):
                attempt.finding = self._read(evidence)
        attempt.number = max(attempt.number, evidence.attempt or 1)
        self._readings[_identity(attempt)] += 1


def _has_failures(record: PipelineRecord) -> bool:
    finding = record.current.finding if record.went_wrong and record.current else None
    return record.state is RunState.FAILED or (finding is not None and not finding.empty)


def _failed(round_: Round, pipeline_set: PipelineSet) -> list[Attempt]:
    records = [round_.record_of(pipeline.key) for pipeline in pipeline_set]
    # A service keeps only the latest attempt of a run within easy reach.
    latest = (attempt for record in records for attempt in record.latest.values())
    attempts = (*latest, *(record.base for record in records))
    local = {pipeline.key for pipeline in pipeline_set if pipeline.is_local}
    return [
        attempt
        for attempt in attempts
        if attempt
        and (
            attempt.state is RunState.FAILED
            or (_may_hide_failures(attempt) and attempt.run.pipeline_key not in local)
        )
    ]


def _may_hide_failures(attempt: Attempt) -> bool:
    """A service reports time-outs and lost agents as cancellations. Any other note says why it ended."""
    is_unexplained = attempt.run.notes in ((), noted(NoteKind.NEVER_STARTED)) and not attempt.cancelled_here
    return attempt.state is RunState.CANCELLED and is_unexplained


def _identity(attempt: Attempt) -> tuple[str, str, int]:
    return attempt.run.pipeline_key, attempt.run.id, attempt.number
