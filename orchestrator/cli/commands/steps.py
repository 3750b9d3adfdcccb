"""The single steps of an integration: `queue`, `status`, `requeue`, `cancel` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli import options

if TYPE_CHECKING:
    from orchestrator.integration.session import Session

Watch = Annotated[bool, typer.Option("--watch", help="Poll until the round ends, queueing what falls due.")]
Names = Annotated[
    list[str] | None, typer.Argument(metavar="[NAME]...", help="Default: all that failed or were cancelled.")
]


def register(app: typer.Typer) -> None:
    for command in (queue, status, requeue, cancel, report):
        app.command()(command)


def queue(
    watch: Watch = False,
    no_wait: options.UnneededNoWait = False,
    release: options.Release = None,
    issue: options.Issue = None,
    repo: options.Repo = None,
    upstream: options.Upstream = None,
    playbook: options.Playbook = None,
    config: options.Config = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    yes: options.UnneededYes = False,
) -> None:
    """Push the branch, and queue each pipeline that has no run of its commit, even if blocked."""
    from orchestrator.cli.views.status import conclude

    session = _resume(release, issue, repo, upstream, playbook, config)
    conclude(session, session.queue(override=True), wait=watch, as_json=as_json)


def status(
    watch: Watch = False,
    release: options.Release = None,
    issue: options.Issue = None,
    repo: options.Repo = None,
    upstream: options.Upstream = None,
    playbook: options.Playbook = None,
    config: options.Config = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    yes: options.UnneededYes = False,
) -> None:
    """Show where the pipelines stand. Without --watch it writes to no service."""
    from orchestrator.cli.views.status import conclude

    session = _resume(release, issue, repo, upstream, playbook, config)
    conclude(session, session.carry_on() if watch else session.look(), wait=watch, as_json=as_json)


def requeue(
    names: Names = None,
    watch: Watch = False,
    no_wait: options.UnneededNoWait = False,
    release: options.Release = None,
    issue: options.Issue = None,
    repo: options.Repo = None,
    upstream: options.Upstream = None,
    playbook: options.Playbook = None,
    config: options.Config = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    yes: options.UnneededYes = False,
) -> None:
    """Run failed pipelines again: only their failed stages, where the service can."""
    from orchestrator.cli.views.status import conclude

    session = _resume(release, issue, repo, upstream, playbook, config)
    conclude(session, session.requeue(names or ()), wait=watch, as_json=as_json)


def cancel(
    release: options.Release = None,
    repo: options.Repo = None,
    upstream: options.Upstream = None,
    playbook: options.Playbook = None,
    config: options.Config = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    yes: options.UnneededYes = False,
) -> None:
    """Stop this integration's runs, and no others."""
    from orchestrator.cli.views.status import show_status

    session = _resume(release, None, repo, upstream, playbook, config)
    show_status(session, session.cancel(), as_json=as_json)


def report(
    release: options.Release = None,
    issue: options.Issue = None,
    repo: options.Repo = None,
    upstream: options.Upstream = None,
    playbook: options.Playbook = None,
    config: options.Config = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    yes: options.UnneededYes = False,
) -> None:
    """Bring the tracking issue, or the Markdown file, up to date. Queues nothing."""
    from orchestrator.cli.views.status import conclude

    session = _resume(release, issue, repo, upstream, playbook, config)
    conclude(session, session.publish(), wait=False, as_json=as_json)


def _resume(
    release: str | None,
    issue: int | None,
    repo: Path | None,
    upstream: str | None,
    playbook: str | None,
    config: Path | None,
) -> "Session":
    from orchestrator.integration.job import resume
    from orchestrator.project import open_project

    return resume(open_project(repo, playbook, upstream, config), release, issue)
