"""`integrate bump REF`"""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.cli import options, output
from orchestrator.cli.shared import Shared, add_command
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


def register(app: typer.Typer) -> None:
    add_command(app, bump)


def bump(
    shared: Shared,
    ref: Ref = None,
    dry_run: options.DryRun = False,
    carry_on: Continue = False,
    allow_downgrade: options.AllowDowngrade = False,
) -> None:
    """Commit the submodule, pins, patches and opset caps on the integration branch. Pushes nothing."""
    from orchestrator.branch import require_clean
    from orchestrator.bump.apply import apply_bump
    from orchestrator.bump.plan import pinned_target, plan_bump
    from orchestrator.cli.other_steps import summary_if_committed
    from orchestrator.cli.views.text import show, show_sign_off, show_summary
    from orchestrator.upstream.refs import resolve

    if ref is None and not carry_on:
        raise UsageError("Which onnx should it be?", "Give a REF, as in `integrate bump rel-1.22.0`.")
    project = shared.project()
    if not dry_run:
        require_clean(project.repository)  # before anything is downloaded
    target = pinned_target(project) if ref is None else resolve(project.upstream, ref)
    plan = plan_bump(project, target, allow_downgrade=allow_downgrade)
    if not dry_run:
        apply_bump(project, plan)
    if generated := summary_if_committed("generate", project, plan.branch, plan.changeset.result):
        plan = replace(plan, summary=plan.summary.with_other_steps({"generate": generated}))

    argument = ref or "--continue"
    again = shared.command("bump", argument, checkout=project.repository.path)
    if shared.as_json:
        output.print_json(_payload(plan, again, dry_run=dry_run))
    elif dry_run:
        output.print_document(plan.changeset.diff())
    summary = plan.summary
    if summary.changed:
        output.say(f"{'Would commit' if dry_run else 'Committed'} on {summary.branch}:", "bold")
    else:
        output.say(f"Nothing to commit for onnx {summary.new.label}.", "bold")
    show_summary(summary)
    if dry_run and summary.changed:
        show_sign_off(plan.branch)
    if dry_run and (summary.changed or plan.conflicts):
        flags = ["--allow-downgrade"] if allow_downgrade else []
        step = f"nothing was changed. To go ahead: {shared.command('bump', argument, *flags)}"
    elif plan.conflicts:
        show(plan.advice())
        step = f"resolve that, then run: {again}"
    else:
        step = (
            f"push, queue and report with: {shared.command(target.ref)}"
            if plan.branch.tip()
            else "nothing to do."
        )
    output.say()
    output.say_next(step)
    output.finish(failed=bool(summary.conflicts))


def _payload(plan: "BumpPlan", again: str, *, dry_run: bool) -> dict[str, Any]:
    """The summary, with what is true of this machine alone."""
    fields = plan.summary.as_json()
    conflicts = {path: conflict for conflict in plan.conflicts for path in conflict.paths}
    for patch in fields["patches"]:
        conflict = conflicts.get(patch["path"])
        patch["work_tree"] = str(conflict.folder) if conflict and conflict.folder and not dry_run else None
        if conflict:
            patch["carry_on"] = again
    return {
        **fields,
        "commit": None if dry_run else plan.branch.local_tip(),
        "diff": plan.changeset.diff() if dry_run else None,
    }
