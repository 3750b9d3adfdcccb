"""A bump, for the terminal and as JSON."""

from collections.abc import Sequence
from typing import Any

from orchestrator.bump.model import BumpSummary, PatchOutcome
from orchestrator.bump.patches.planning import Conflict
from orchestrator.bump.plan import BumpPlan
from orchestrator.cli import output
from orchestrator.cli.views.given import GivenOptions
from orchestrator.cli.views.text import heading, paragraph

_LISTED = 20


def payload(plan: BumpPlan, given: GivenOptions, argument: str, *, dry_run: bool) -> dict[str, Any]:
    fields = plan.summary.as_json()
    conflicts = {path: conflict for conflict in plan.conflicts for path in conflict.paths}
    for patch in fields["patches"]:
        conflict = conflicts.get(patch["path"])
        patch["work_tree"] = str(conflict.folder) if conflict and conflict.folder and not dry_run else None
        if conflict:
            patch["carry_on"] = given.command("bump", argument, from_anywhere=True)
    return {
        **fields,
        "commit": None if dry_run else plan.branch.local_tip(),
        "diff": plan.changeset.diff() if dry_run else None,
    }


def show(
    plan: BumpPlan, given: GivenOptions, ref: str, argument: str, *, dry_run: bool, allow_downgrade: bool
) -> None:
    summary = plan.summary
    if not summary.changed:
        output.say(f"Nothing to commit for onnx {summary.new.label}.", "bold")
    else:
        output.say(f"{'Would commit' if dry_run else 'Committed'} on {summary.branch}:", "bold")
    show_summary(summary)
    if dry_run and (summary.changed or plan.conflicts):
        flags = ["--allow-downgrade"] if allow_downgrade else []
        output.say()
        output.say_next(f"nothing was changed. To go ahead: {given.command('bump', argument, *flags)}")
    elif plan.conflicts:
        show_conflicts(plan.conflicts)
        output.say()
        output.say_next(f"resolve that, then run: {given.command('bump', argument, from_anywhere=True)}")
    elif plan.branch.tip() is None:
        output.say_next("nothing to do.")
    else:
        output.say()
        output.say_next(f"push, queue and report with: {given.command(ref)}")


def show_summary(summary: BumpSummary) -> None:
    if summary.old.commit != summary.new.commit:
        output.say(f"  onnx {summary.old.label} -> {summary.new.label}")
    for path in summary.changed:
        output.say(f"  {path}")
    _section("Picked up from onnx", [f"{c.commit[:10]} {c.subject}" for c in summary.picked_up])
    _section("Patches", [_patch_line(patch) for patch in summary.patches])
    misses = [f"{miss.path}:{miss.line}\n    {miss.text}  ({miss.reason})" for miss in summary.near_misses]
    _section("Near misses, which stay", misses)
    if summary.todo:
        heading("To do:")
    for todo in summary.todo:
        paragraph(todo.title, "  - ")
        if todo.detail:
            paragraph(todo.detail, "    ")
        if todo.command:
            output.say(f"    $ {todo.command}", "cyan")
    for note in summary.notes:
        output.say()
        paragraph(note)


def show_conflicts(conflicts: Sequence[Conflict]) -> None:
    """What to do about each, with the folders of this machine."""
    for conflict in conflicts:
        heading(f"Conflict in {conflict.paths[0]}:", "bold red")
        if conflict.waits_for:
            paragraph(f"It builds on {conflict.waits_for}, and is rebased once that is resolved.", "  ")
            continue
        if conflict.folder is None:
            paragraph(f"It {conflict.flaw}. Mend that file and commit it.", "  ")
            continue
        output.say("  The new onnx, with the patch merged in, is in this work tree:")
        output.say(f"    {conflict.folder}")
        if conflict.was_reset:
            paragraph(
                "Nothing of the patch is left there. To start over, delete that folder. "
                "To drop the patch, empty or remove it on the branch.",
                "  ",
            )
        for advice, paths in (
            ("Edit these as the patched onnx should read, leaving no conflict markers:", conflict.files),
            ("Say whether these new files are part of it. `git add` or delete each:", conflict.untracked),
            ("These copies will follow:", conflict.paths[1:]),
        ):
            if paths:
                output.say(f"  {advice}")
                output.say("\n".join(f"    {path}" for path in paths))


def _patch_line(patch: PatchOutcome) -> str:
    details = [f"\n{'':12}conflicts in {path}" for path in patch.conflicts]
    details += [f"\n{'':12}no longer changes {path}" for path in patch.dropped]
    return f"{patch.status:<10}{patch.path}{''.join(details)}"


def _section(title: str, items: Sequence[str]) -> None:
    if items:
        heading(f"{title}:")
    for item in items[:_LISTED]:
        output.say(f"  {item}")
    if len(items) > _LISTED:
        output.say(f"  and {len(items) - _LISTED} more, which --json lists")
