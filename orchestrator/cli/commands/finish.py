"""`integrate finish`"""

from typing import TYPE_CHECKING, Any

import typer

from orchestrator.cli import options, output
from orchestrator.cli.shared import Shared, add_command

if TYPE_CHECKING:
    from orchestrator.project import Project


def register(app: typer.Typer) -> None:
    add_command(app, finish)


def finish(shared: Shared, release: options.Release = None, issue: options.Issue = None) -> None:
    """After the merge: say so in the issue, cancel what still runs, and close the tool's own issue."""
    from orchestrator.cli.views.next_step import what_is_left
    from orchestrator.cli.views.status import show_finished
    from orchestrator.integration import finish as end
    from orchestrator.integration.parts import resume

    project = shared.project()
    if release is None and project.current_integration() is None:
        release = _last_release(project)
    integration = resume(project, release, issue)
    finished, release = end.finish(integration), integration.branch.release
    payload: dict[str, Any] = {"release": release, "merged": finished is not None}
    integration.publisher.require_written()
    if finished:
        show_finished(finished)
        output.say_next(what_is_left(integration.branch.name, finished.merge))
        payload |= finished.closing.model_dump(mode="json", include={"days", "deferred"})
        payload |= {"cancelled": [run.url for run in finished.cancelled], "report": finished.location}
    else:
        output.say(f"{integration.branch.name} is not merged, so nothing was changed.")
        status = shared.command("status", "--release", release)
        output.say_next(f"run this again after the merge. `{status}` says what stands in its way.")
    if shared.as_json:
        output.print_json(payload)
    output.finish(failed=finished is None)


def _last_release(project: "Project") -> str:
    """After the merge the branch is often gone: the one that this clone worked on last, or the pinned one."""
    saved = sorted(project.state_folder.glob("releases/*/state.json"), key=lambda file: file.stat().st_mtime)
    return saved[-1].parent.name if saved else project.onnx_at(None).final_version
