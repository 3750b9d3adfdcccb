"""The commands for an integration that has begun: `queue`, `status`, `requeue`, `cancel` and `report`."""

from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli import options, output
from orchestrator.cli.shared import Shared, add_command

if TYPE_CHECKING:
    from orchestrator.integration.parts import Integration
    from orchestrator.integration.poll import Status

Watch = Annotated[bool, typer.Option("--watch", help="Poll until the round ends, queueing what falls due.")]
Names = Annotated[
    list[str] | None, typer.Argument(metavar="[NAME]...", help="Default: all that failed or were cancelled.")
]


def register(app: typer.Typer) -> None:
    for command in (queue, status, requeue, cancel, report):
        add_command(app, command)


def queue(
    shared: Shared,
    watch: Watch = False,
    no_wait: options.UnneededNoWait = False,
    release: options.Release = None,
    issue: options.Issue = None,
) -> None:
    """Push the branch, and queue each pipeline that has no run of its commit, even if blocked or gated."""
    from orchestrator.integration import actions

    integration = _resume(shared, release, issue)
    project = integration.project
    if project.config.azure and project.playbook.azure_warning and not integration.store.load().started:
        output.say(project.playbook.azure_warning, "yellow")
    _conclude(shared, actions.queue(integration, override=True), wait=watch)


def status(
    shared: Shared, watch: Watch = False, release: options.Release = None, issue: options.Issue = None
) -> None:
    """Show where the pipelines stand. Without --watch it writes to no service."""
    from orchestrator.integration import actions

    action = actions.carry_on if watch else actions.look
    _conclude(shared, action(_resume(shared, release, issue)), wait=watch)


def requeue(
    shared: Shared,
    names: Names = None,
    watch: Watch = False,
    no_wait: options.UnneededNoWait = False,
    release: options.Release = None,
    issue: options.Issue = None,
) -> None:
    """Run failed pipelines again: only their failed stages, where the service can."""
    from orchestrator.integration import actions

    _conclude(shared, actions.requeue(_resume(shared, release, issue), names or ()), wait=watch)


def cancel(shared: Shared, release: options.Release = None) -> None:
    """Stop this integration's runs, and no others."""
    from orchestrator.cli.views.status import show_status
    from orchestrator.integration import actions

    show_status(actions.cancel(_resume(shared, release, None)), as_json=shared.as_json)


def report(shared: Shared, release: options.Release = None, issue: options.Issue = None) -> None:
    """Bring the tracking issue, or the Markdown file, up to date. Queues nothing."""
    from orchestrator.integration import actions

    _conclude(shared, actions.publish(_resume(shared, release, issue)), wait=False)


def _resume(shared: Shared, release: str | None, issue: int | None) -> "Integration":
    from orchestrator.integration.parts import resume

    return resume(shared.project(), release, issue)


def _conclude(shared: Shared, first: "Status", *, wait: bool) -> None:
    from orchestrator.cli.views.progress import following
    from orchestrator.cli.views.status import conclude, show_finished
    from orchestrator.integration.finish import finish
    from orchestrator.integration.watch import watch

    last = watch(first.integration, first, following()) if wait else first
    if wait and last.report.merge.is_done and (finished := finish(last.integration)):
        show_finished(finished)
    conclude(last, as_json=shared.as_json)
