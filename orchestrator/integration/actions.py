"""What can be done with an integration once its branch exists. Each action is one poll."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from time import sleep

from orchestrator.errors import OutageError
from orchestrator.integration.parts import Integration
from orchestrator.integration.poll import Poll, Status, polling, polling_after_preflight
from orchestrator.pipelines.model import RunState
from orchestrator.services.retry import RefusedError

log = logging.getLogger(__name__)

_PULL_REQUEST = "pull request"


def look(integration: Integration) -> Status:
    """Changes nothing on any service."""
    with polling(integration) as poll:
        _read(poll)
        status = poll.status(poll.assess())
        integration.publisher.write_file(status.report)
        return status


def publish(integration: Integration) -> Status:
    with polling(integration) as poll:
        _read(poll)
        status = _published(poll)
        integration.publisher.require_written()
        return status


def carry_on(integration: Integration) -> Status:
    """One poll of a watch. It moves on what was started, and starts nothing else."""
    with polling_after_preflight(integration) as poll:
        if not poll.is_started:
            integration.publisher.look_up(poll.state, integration.branch.release)
        if not poll.is_started:
            return poll.status(poll.assess())
        integration.sync.follow(poll.facts.commit)
        return _advance(poll)


def queue(integration: Integration, *, override: bool, fetch: bool = True) -> Status:
    """A caller that has just fetched, and has held the lock since, passes `fetch=False`."""
    start_polling = polling if override else polling_after_preflight
    with start_polling(integration, push=True, fetch=fetch) as poll:
        poll.state.started = True
        if override:
            poll.scheduler.override()
        poll.scheduler.forget_refusals()
        return _advance(poll, even_if_merged=override)


def requeue(integration: Integration, names: Sequence[str]) -> Status:
    if names and integration.branch.has_work_beyond(integration.branch.pushed_tip()):
        with polling(integration) as poll:  # a wrong name is found before the push
            for name in names:
                poll.scheduler.pipeline_set.named(name)
    with polling_after_preflight(integration, push=True) as poll:
        scheduler = poll.scheduler
        chosen = [scheduler.pipeline_set.named(name) for name in names]
        scheduler.read_failures()  # a retry in place hides the failed attempt's logs
        requested = scheduler.request(chosen or scheduler.pipeline_set)
        for pipeline in chosen:
            if pipeline not in requested:
                state = scheduler.round.record_of(pipeline.key).state
                log.info("%s is not re-queued: its state is %s.", pipeline.name, state)
        log.info(
            "Re-queueing: %s", ", ".join(pipeline.name for pipeline in requested) or "nothing has failed"
        )
        return _advance(poll, even_if_merged=True) if poll.is_started else poll.status(poll.assess())


def cancel(integration: Integration) -> Status:
    with polling(integration) as poll:
        if not poll.scheduler.cancel():
            log.info("Nothing is queued or running.")
        _read(poll)
        return _published(poll) if poll.is_started else poll.status(poll.assess())


def _read(poll: Poll) -> None:
    poll.integration.publisher.look_up(poll.state, poll.integration.branch.release)
    poll.scheduler.read_failures()
    poll.read_checks()


def _published(poll: Poll) -> Status:
    assessment = poll.assess()
    poll.integration.publisher.publish(poll.state, assessment.report)
    return poll.status(assessment)


def _advance(poll: Poll, *, even_if_merged: bool = False) -> Status:
    """An outage in one part does not hold up the others: the issue must say what is known."""
    scheduler, publisher, outages = poll.scheduler, poll.integration.publisher, list[OutageError]()
    with _noting(outages):
        scheduler.stop_superseded()
    _wait_for_colleague(poll)
    with _noting(outages):
        _open_pull_request(poll)
    with _noting(outages):
        scheduler.read_failures()
    with _noting(outages):
        _request_ticked(poll)
    with _noting(outages):
        publisher.read_pull_request(poll.state)  # it may have been closed or merged during a watch
    if even_if_merged or not poll.merge.is_done:
        with _noting(outages):
            scheduler.advance()
            scheduler.read_failures()
    with _noting(outages):
        poll.read_checks()
    assessment = poll.assess()
    with _noting(outages):
        publisher.publish(poll.state, assessment.report)
    return poll.status(assessment, *outages[:1])


def _request_ticked(poll: Poll) -> None:
    scheduler = poll.scheduler
    if scheduler.states().isdisjoint({RunState.FAILED, RunState.CANCELLED}):
        return  # only those have a box
    ticked = poll.integration.publisher.ticked(poll.state, poll.assess().report)
    for pipeline in scheduler.request(map(scheduler.pipeline_set.named, ticked)):
        log.info("Re-queueing %s, whose box is ticked", pipeline.name)


def _open_pull_request(poll: Poll) -> None:
    """It starts the project's workflows, so it waits like the queue. The issue can do without it."""
    refused = poll.integration.refused
    if poll.can_be_queued and _PULL_REQUEST not in refused.writes:
        try:
            poll.integration.publisher.open_pull_request(
                poll.state, lambda: poll.assess().report, poll.needs_another_pull_request
            )
        except RefusedError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            refused.add(_PULL_REQUEST, error)


def _wait_for_colleague(poll: Poll) -> None:
    """Whoever has just pushed may be about to queue, and the services have no lock against that."""
    sync, policy = poll.integration.sync, poll.scheduler.policy
    if sync.colleague_has_pushed:
        log.info(
            "Someone else has just pushed to %s. Looking at what they queue", poll.integration.branch.name
        )
        sleep(min(policy.confirmation_wait, policy.trigger_wait).total_seconds())
        poll.scheduler.poll()
        sync.colleague_has_pushed = False


@contextmanager
def _noting(outages: list[OutageError]) -> Iterator[None]:
    try:
        yield
    except OutageError as error:
        outages.append(error)
