"""`integrate bump REF`"""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.blocks.model import Line
from orchestrator.cli import options
from orchestrator.cli.runner import Change, Result
from orchestrator.cli.session import Session
from orchestrator.errors import UsageError

if TYPE_CHECKING:
    from orchestrator.bump.plan import BumpPlan

Ref = Annotated[str | None, typer.Argument(metavar="REF", help=options.REF_HELP, show_default=False)]
Continue = Annotated[
    bool,
    typer.Option(
        "--continue", help="Carry on after a patch conflict. Without REF, onnx stays at the pinned commit."
    ),
]


def bump(
    session: Session,
    ref: Ref = None,
    dry_run: options.DryRun = False,
    carry_on: Continue = False,
    allow_downgrade: options.AllowDowngrade = False,
) -> Result:
    """Commit the submodule, pins, patches and opset caps on the integration branch. Pushes nothing."""
    from orchestrator.bump.apply import apply_bump
    from orchestrator.bump.plan import pinned_target, plan_bump
    from orchestrator.cli.views.steps import summary_blocks
    from orchestrator.steps.protocol import summary_if_committed
    from orchestrator.upstream.refs import resolve

    if ref is None and not carry_on:
        raise UsageError("Which onnx should it be?", "Give a REF, as in `integrate bump rel-1.22.0`.")
    with session.changing(ref, is_bump=True) as project:
        target = pinned_target(project) if ref is None else resolve(project.upstream, ref)
        plan = plan_bump(project, target, allow_downgrade=allow_downgrade)
        if not dry_run:
            apply_bump(project, plan)
    if generated := summary_if_committed("generate", project, plan.branch, plan.changeset.result):
        plan = replace(plan, summary=plan.summary.with_other_steps({"generate": generated}))

    summary, branch = plan.summary, plan.branch
    headline = f"Nothing to commit for onnx {summary.new.label}."
    if summary.changed:
        headline = f"{'Would commit' if dry_run else 'Committed'} on {summary.branch}:"
    blocks = [Line(headline, "strong"), *summary_blocks(session, project, branch, summary)]
    again = session.command_from_anywhere("bump", ref or "--continue")
    next_step = "nothing to do."
    if plan.conflicts and not dry_run:
        blocks += plan.advice()
        next_step = f"resolve that, then run: {again}"
    elif branch.tip():
        next_step = f"push, queue and report with: {session.command(target.ref)}"
    return Result(
        json=lambda: _json(plan, again, dry_run=dry_run),
        blocks=blocks,
        change=Change(branch, plan.changeset, None if dry_run else branch.local_tip()),
        would_change=bool(plan.conflicts),
        would_commit_on=branch if summary.changed else None,
        next_step=next_step,
        needs_a_person=bool(summary.conflicts),
    )


def _json(plan: "BumpPlan", again: str, *, dry_run: bool) -> dict[str, Any]:
    """The summary, with what is true of this machine alone."""
    fields = plan.summary.as_json()
    conflicts = {path: conflict for conflict in plan.conflicts for path in conflict.paths}
    for patch in fields["patches"]:
        patch["work_tree"] = None
        if conflict := conflicts.get(patch["path"]):
            patch["carry_on"] = again
            if conflict.folder and not dry_run:
                patch["work_tree"] = str(conflict.folder)
    return fields
