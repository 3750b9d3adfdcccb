"""Polls until the round ends, through any outage."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from time import monotonic, sleep

from orchestrator.errors import OutageError
from orchestrator.integration.actions import carry_on
from orchestrator.integration.parts import Integration
from orchestrator.integration.poll import Status
from orchestrator.services.retry import UnavailableError

log = logging.getLogger(__name__)

LONGEST_OUTAGE_SECONDS = 3 * 24 * 3600
POLLS_FOR_A_LAST_WRITE = 500
"""With no run left to wait for, a service that answers but takes no write gets this long, or a minute."""
SHORTEST_PATIENCE_SECONDS = 60


Progress = AbstractContextManager[Callable[[Status], None]]


def watch(integration: Integration, status: Status, progress: Progress) -> Status:
    """Carries on from a first poll. That poll's outage is raised at once if there is no run to wait for."""
    if status.outage and not _has_runs(status):
        raise status.outage
    with progress as show:
        return _until_the_end(integration, status, _with_approvals(show))


def _with_approvals(show: Callable[[Status], None]) -> Callable[[Status], None]:
    """Says once where a person is needed. The watch ends when nothing else is under way."""
    told: set[str] = set()

    def show_and_tell(status: Status) -> None:
        show(status)
        for row in status.report.pipelines:
            if row.awaits_approval and row.url not in told:
                told.add(row.url)
                log.warning("%s waits for someone's approval: %s", row.name, row.url)

    return show_and_tell


def _until_the_end(integration: Integration, status: Status, show: Callable[[Status], None]) -> Status:
    poll_seconds = integration.project.config.poll_seconds
    patience = max(POLLS_FOR_A_LAST_WRITE * poll_seconds, SHORTEST_PATIENCE_SECONDS)
    outage = status.outage
    healthy_at = busy_at = monotonic()
    show(status)
    while outage or (_is_unfinished(status) and not status.report.merge.is_done):
        asked = outage.retry_after or 0 if isinstance(outage, UnavailableError) else 0
        sleep(max(poll_seconds, min(asked, 3600)))
        before = outage
        try:
            status = carry_on(integration)
            outage = status.outage
            if not outage or _is_active(status):
                busy_at = monotonic()
            show(status)
        except OutageError as error:
            outage, busy_at = error, monotonic()
        if outage is None:
            healthy_at = monotonic()
            if before:
                log.info("The service answers again")
        elif monotonic() - busy_at > patience or monotonic() - healthy_at > LONGEST_OUTAGE_SECONDS:
            raise outage
        elif before is None:
            log.warning("%s The watch goes on.", outage.cause)
    return status


def _is_unfinished(status: Status) -> bool:
    return status.report.state == "running" or status.awaits_logs


def _has_runs(status: Status) -> bool:
    return any(row.attempts for row in status.report.pipelines)


def _is_active(status: Status) -> bool:
    return any(row.state.is_active for row in status.report.pipelines)
