"""`integrate defer OP... --why TEXT`"""

from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.blocks.model import Paragraph
from orchestrator.cli import options
from orchestrator.cli.runner import Change, Result
from orchestrator.cli.session import Session
from orchestrator.words import counted, series

if TYPE_CHECKING:
    from orchestrator.defer.request import DeferChange

Ops = Annotated[
    list[str], typer.Argument(metavar="OP...", help="Such as Cast or Cast-24.", show_default=False)
]
Why = Annotated[
    str, typer.Option("--why", metavar="TEXT", help="The reason, for reviewers.", show_default=False)
]
Undo = Annotated[bool, typer.Option("--undo", help="Take the deferral back, and remove its skips.")]


def defer(
    session: Session,
    ops: Ops,
    why: Why = "",
    undo: Undo = False,
    dry_run: options.DryRun = False,
    release: options.Release = None,
    onnx_python: options.OnnxPython = None,
) -> Result:
    """Commit the decision to merge without these ops, and skip the node tests that need them."""
    from orchestrator.defer.request import DeferRequest, plan_request

    request = DeferRequest(ops, why, undo, release, onnx_python or (), dry_run)
    with session.changing(release) as project:
        change = plan_request(project, request)
        commit = None if dry_run else change.apply()

    plan, branch = change.plan, change.context.branch
    headline = Paragraph(_headline(change, undo=undo, dry_run=dry_run), "strong")
    return Result(
        json=lambda: {
            "deferred": plan.summary.as_json()["deferred"],
            "skipped": plan.skipped,
            "undone": plan.labels if undo else [],
            "unskipped": plan.unskipped,
            "warnings": plan.notes,
        },
        blocks=[headline, *plan.summary.blocks(session.view({})), *plan.notes],
        change=Change(branch, plan.changeset, commit),
        would_commit_on=branch if plan.changeset.message else None,
        next_step=f"see what is left, and test the branch: {session.command(change.context.new.ref)}",
    )


def _headline(change: "DeferChange", *, undo: bool, dry_run: bool) -> str:
    plan = change.plan
    if not plan.changeset.message:
        return "Nothing to commit." if undo else "Nothing to commit: that is deferred already."
    verb = "Would commit" if dry_run else "Committed"
    deferral = f"the deferral of {series(plan.labels)} on {change.context.branch.name}"
    if undo:
        return f"{verb} the end of {deferral}, removing {counted(len(plan.unskipped), 'skip')}."
    return f"{verb} {deferral}, with {counted(len(plan.skipped), 'skip')}."
