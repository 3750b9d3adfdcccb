"""`integrate finish`"""

from orchestrator.blocks.model import Line
from orchestrator.cli import options
from orchestrator.cli.runner import Result
from orchestrator.cli.session import Session


def finish(session: Session, release: options.Release = None, issue: options.Issue = None) -> Result:
    """After the merge: cancel what still runs, hand on the work that is left, and close the issue."""
    from orchestrator.cli.views.next_step import what_is_left
    from orchestrator.cli.views.status import finished_blocks
    from orchestrator.integration.finish import finish as close_out
    from orchestrator.integration.parts import resume
    from orchestrator.integration.remembered import last_release

    # After the merge the branch is often gone. Then it is the last integration here, or the pinned release.
    release = release or session.current_release() or last_release(session.repository)
    project = session.project(release)
    integration = resume(project, release or project.onnx_at(None).final_version, issue)
    finished, branch = close_out(integration), integration.branch
    integration.publisher.require_written()
    if finished is None:
        status = session.command("status", "--release", branch.release)
        headline = f"{branch.name} is not merged, so nothing was changed."
        next_step = f"run this again after the merge. `{status}` says what stands in its way."
        if branch.tip() is None:  # the release may be a guess
            headline = f"There is no branch {branch.name} and no merge of one, so nothing was changed."
            next_step = "name the integration that was merged, with --release REF."
        return Result(
            json=lambda: {"release": branch.release, "merged": False},
            blocks=[Line(headline)],
            next_step=next_step,
            needs_a_person=True,
        )
    return Result(
        json=lambda: {
            "release": branch.release,
            "merged": True,
            **finished.closing.model_dump(mode="json", include={"days", "deferred", "follow_up"}),
            "cancelled": [run.url for run in finished.cancelled],
            "report": finished.location,
        },
        blocks=finished_blocks(finished),
        next_step=what_is_left(branch.name, finished.merge),
    )
