"""Finds runs that wait for a person, where the list of runs shows them as running.

That takes a request for each run, so only those that have been going for a while are asked, and seldom.
"""

import logging
from datetime import datetime, timedelta

from orchestrator.pipelines.ledger import Attempt, Round
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.runner import for_each
from orchestrator.services.retry import RefusedError, UnavailableError

log = logging.getLogger(__name__)

_LONGEST_GAP = 4
"""In multiples of the first wait."""


def check_approvals(round_: Round, pipeline_set: PipelineSet, first_wait: timedelta, now: datetime) -> None:
    def check(attempt: Attempt) -> None:
        run, attempt.approval_checked_at = attempt.run, now
        try:
            attempt.at_checkpoint = pipeline_set.runner_of(run.pipeline_key).awaits_approval(run)
        except (RefusedError, UnavailableError) as error:
            log.warning("Cannot tell whether %s waits for approval: %s", run.url, error.cause)

    due = []
    for pipeline in pipeline_set:
        attempt = round_.record_of(pipeline.key).current
        if attempt and attempt.run.state.is_active and not attempt.was_told_to_stop:
            attempt.active_since = attempt.active_since or min(attempt.run.queued_at or now, now)
            if is_due(attempt, first_wait, now):
                due.append(attempt)
    for_each(check, due)


def is_due(attempt: Attempt, first_wait: timedelta, now: datetime) -> bool:
    """After the first wait, and whenever the run's age has doubled. A run that does wait is always due."""
    age = now - (attempt.active_since or now)
    if attempt.approval_checked_at is None:
        return age >= first_wait
    gap = min(age / 2, _LONGEST_GAP * first_wait)
    return attempt.at_checkpoint or now - attempt.approval_checked_at >= gap
