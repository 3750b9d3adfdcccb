"""Re-registered kernels, for the terminal and as JSON."""

from collections.abc import Sequence
from typing import Any

from orchestrator.cli import output
from orchestrator.cli.views.given import GivenOptions
from orchestrator.cli.views.text import heading, paragraph
from orchestrator.kernels.model import KernelsSummary, ProviderOp, Registered
from orchestrator.kernels.plan import KernelsPlan
from orchestrator.kernels.rules import KernelRules
from orchestrator.kernels.scope import Scope
from orchestrator.playbook import Playbook
from orchestrator.words import counted


def payload(plan: KernelsPlan, scope: Scope, commit: str | None, *, dry_run: bool) -> dict[str, Any]:
    return {
        "from": scope.old.bare.model_dump(mode="json"),
        "to": scope.new.bare.model_dump(mode="json"),
        "branch": scope.branch.name,
        "commit": commit,
        "bump_pending": scope.bump_pending,
        "providers": plan.scanned,
        "changed": plan.changeset.paths,
        **plan.summary.model_dump(mode="json"),
        "diff": plan.changeset.diff() if dry_run else None,
    }


def show(plan: KernelsPlan, scope: Scope, playbook: Playbook, asked: Sequence[str], *, dry_run: bool) -> None:
    if not playbook.table(KernelRules).providers:
        paragraph(f"{playbook.display_name} has no kernels to re-register: its playbook has no [kernels].")
        return
    for name in (name for name in asked if name not in plan.scanned):
        output.say(f"This checkout has no kernel table for {name}.")
    if not plan.scanned:
        return
    same = scope.old.commit == scope.new.commit
    output.say(f"onnx {scope.new.label}" if same else f"onnx {scope.old.label} -> {scope.new.label}")
    if paths := plan.changeset.paths:
        verb = "Would commit" if dry_run else "Committed"
        output.say(f"{verb} {counted(len(paths), 'file')} on {scope.branch.name}.", "bold")
    else:
        output.say("Nothing to commit.", "bold")
        if not plan.summary.manual:
            paragraph("No op that only gained types is waiting for its kernel to be registered again.")
    show_summary(plan.summary)


def show_summary(summary: KernelsSummary) -> None:
    by_types: dict[tuple[str, ...], list[Registered]] = {}
    for op in summary.registered:
        by_types.setdefault(op.types_to_add, []).append(op)
    if by_types:
        heading(f"Re-registered with the types that they had ({len(summary.registered)})")
    for types, ops in by_types.items():
        paragraph(", ".join(map(_label, ops)), "  ")
        paragraph(f"still to add: {', '.join(types)}" if types else "no type to add", "    ", "dim")
    by_remarks: dict[tuple[str, ...], list[Registered]] = {}
    for op in summary.registered:
        if op.review or op.notes:
            by_remarks.setdefault((op.label, op.description_change, *op.notes), []).append(op)
    if by_remarks:
        heading(f"To review ({sum(map(len, by_remarks.values()))})")
    for ops in by_remarks.values():
        _show_review(ops[0], ", ".join(map(_label, ops)))
    if summary.manual:
        heading(f"Left to a person ({len(summary.manual)})")
    for left in summary.manual:
        output.say(f"  {_label(left)}")
        paragraph(f"{left.reason}.", "    ")
        output.say(f"    {left.location}", "dim")
    if summary.follow_ups:
        heading("To do after these edits")
    for follow_up in summary.follow_ups:
        paragraph(follow_up, "  - ")


def next_step(
    plan: KernelsPlan,
    scope: Scope,
    given: GivenOptions,
    ref: str | None,
    words: Sequence[str],
    *,
    dry_run: bool,
) -> str:
    """`words` are the command's own arguments, without --dry-run."""
    if not plan.scanned:
        return f"see what the ops need with: {given.command('ops', *([ref] if ref else []))}"
    if dry_run and plan.changeset.paths:
        return f"nothing was changed. To go ahead: {given.command('kernels', *words)}"
    if scope.bump_pending:
        return f"the bump itself is still to come: {given.command('bump', ref or scope.branch.release)}"
    if plan.changeset.paths:
        return f"review the commit with `git show`, then see what is left: {given.command('ops')}"
    if ref is None and scope.old.commit == scope.new.commit and "--backlog" not in words:
        return "name the onnx to move to, as in `integrate kernels rel-1.22.0`, or pass --backlog."
    return f"see what else the ops need: {given.command('ops', *([ref] if ref else []))}"


def _show_review(op: Registered, labels: str) -> None:
    output.say(f"  {labels}" + (": its description changed too" if op.review else ""))
    for line in op.description_change.splitlines():
        paragraph(line[2:], f"    {line[:2]}", "green" if line.startswith("+") else "red")
    for note in op.notes:
        paragraph(note, "    ")


def _label(op: ProviderOp) -> str:
    return op.label if op.provider == "cpu" else f"{op.provider}/{op.label}"
