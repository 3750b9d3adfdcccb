"""Has each failed attempt read once, and finds the base branch's runs to compare with."""

import logging
import tempfile
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from orchestrator.pipelines.evidence import Evidence, FailedStep
from orchestrator.pipelines.ledger import Attempt, Finding, Round
from orchestrator.pipelines.model import RunState
from orchestrator.pipelines.parallel import for_each
from orchestrator.pipelines.roster import Roster
from orchestrator.services.retry import RefusedError, UnavailableError

log = logging.getLogger(__name__)

POLLS_FOR_A_LOG = 5
_UNREADABLE = Evidence(steps=(FailedStep("Logs", ("The run failed, and its logs could not be read.",)),))


class Examiner:
    def __init__(self, read: Callable[[Evidence], Finding], base_branch: str | None) -> None:
        self._read = read
        self._base_branch = base_branch
        self._misses: Counter[tuple[str, str]] = Counter()

    def examine(self, round_: Round, roster: Roster) -> None:
        tracks = [round_.track(pipeline.key) for pipeline in roster]
        # A service keeps only the latest attempt of a run within easy reach.
        attempts = [track.last_of(run_id) for track in tracks for run_id in track.runs] + [
            track.base for track in tracks
        ]
        unread = [
            attempt
            for attempt in attempts
            if attempt and attempt.state is RunState.FAILED and attempt.finding is None
        ]
        for_each(lambda attempt: self._examine(attempt, roster), unread)

    def look_up_base(self, round_: Round, roster: Roster, now: datetime) -> None:
        for runner, pipelines in roster.by_runner:
            wanted = [
                pipeline
                for pipeline in pipelines
                if (track := round_.track(pipeline.key)).state is RunState.FAILED and not track.base_looked_up
            ]
            if not wanted or self._base_branch is None:
                continue
            try:
                runs = runner.base_runs(wanted, self._base_branch)
            except (RefusedError, UnavailableError) as error:
                log.warning("Cannot compare with %s: %s", self._base_branch, error.cause)
                continue
            for run in runs:
                round_.track(run.pipeline_key).base = Attempt(run=run, first_seen_at=now)
            for pipeline in wanted:
                round_.track(pipeline.key).base_looked_up = True

    def _examine(self, attempt: Attempt, roster: Roster) -> None:
        run = attempt.run
        with tempfile.TemporaryDirectory(prefix="integrate-logs-", ignore_cleanup_errors=True) as folder:
            try:
                evidence = roster.runner_of(run.pipeline_key).evidence(run, Path(folder))
            except (RefusedError, UnavailableError) as error:
                self._misses[run.pipeline_key, run.id] += 1
                if (
                    isinstance(error, UnavailableError)
                    and self._misses[run.pipeline_key, run.id] < POLLS_FOR_A_LOG
                ):
                    raise
                log.warning("Cannot read the logs of %s: %s", run.url, error.cause)
                evidence = _UNREADABLE
            attempt.finding = self._read(evidence)
        attempt.number = max(attempt.number, evidence.attempt or 1)
