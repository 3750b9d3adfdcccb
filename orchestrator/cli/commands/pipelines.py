"""The commands for an integration that has begun: `queue`, `status`, `requeue`, `cancel` and `report`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.blocks.model import Line
from orchestrator.cli import options, output
from orchestrator.cli.runner import Result
from orchestrator.cli.session import Session

if TYPE_CHECKING:
    from orchestrator.integration.parts import Integration
    from orchestrator.integration.poll import Status

Watch = Annotated[bool, typer.Option("--watch", help="Poll until the round ends, queueing what falls due.")]
Names = Annotated[
    list[str] | None, typer.Argument(metavar="[NAME]...", help="Default: all that failed or were cancelled.")
]


def queue(
    session: Session,
    watch: Watch = False,
    release: options.Release = None,
    issue: options.Issue = None,
) -> Result:
    """Push the branch, and queue each pipeline that has no run of its commit, even if blocked or gated."""
    from orchestrator.integration import actions

    integration = _resume(session, release, issue)
    project = integration.project
    warning = project.playbook.azure_warning
    if project.config.azure and warning and not integration.has_queued_on_azure():
        output.show([Line(warning, "caution")])
    return _conclude(session, actions.queue(integration, override=True), wait=watch)


def status(
    session: Session, watch: Watch = False, release: options.Release = None, issue: options.Issue = None
) -> Result:
    """Show where the pipelines stand. Without --watch it writes to no service."""
    from orchestrator.integration import actions

    action = actions.carry_on if watch else actions.look
    return _conclude(session, action(_resume(session, release, issue)), wait=watch)


def requeue(
    session: Session,
    names: Names = None,
    watch: Watch = False,
    release: options.Release = None,
    issue: options.Issue = None,
) -> Result:
    """Run failed pipelines again: only their failed stages, where the service can."""
    from orchestrator.integration import actions

    return _conclude(session, actions.requeue(_resume(session, release, issue), names or ()), wait=watch)


def cancel(session: Session, release: options.Release = None) -> Result:
    """Stop this integration's runs, and no others."""
    from orchestrator.cli.views.status import status_result
    from orchestrator.integration import actions

    status = actions.cancel(_resume(session, release, None))
    return replace(status_result(session, status), needs_a_person=False)  # the runs were meant to stop


def report(session: Session, release: options.Release = None, issue: options.Issue = None) -> Result:
    """Bring the tracking issue, or the Markdown file, up to date. Queues nothing."""
    from orchestrator.integration import actions

    return _conclude(session, actions.publish(_resume(session, release, issue)), wait=False)


def _resume(session: Session, release: str | None, issue: int | None) -> "Integration":
    from orchestrator.integration.parts import resume

    return resume(session.project(release), release, issue)


def _conclude(session: Session, first: "Status", *, wait: bool) -> Result:
    from orchestrator.cli.views.progress import following
    from orchestrator.cli.views.status import finished_blocks, status_result
    from orchestrator.integration.finish import finish
    from orchestrator.integration.watch import watch

    last = watch(first.integration, first, following()) if wait else first
    if wait and last.report.merge.is_done and (finished := finish(last.integration)):
        output.show(finished_blocks(finished))
    return status_result(session, last)
