"""`integrate kernels [REF]`"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli import options, output
from orchestrator.cli.shared import Shared, add_command
from orchestrator.words import counted

if TYPE_CHECKING:
    from orchestrator.kernels.plan import KernelsPlan
    from orchestrator.kernels.scope import Scope
    from orchestrator.playbook import Playbook

Providers = Annotated[
    list[str] | None,
    typer.Option("--provider", metavar="NAME", help="Such as cuda. May be repeated. Default: the config's."),
]
Ops = Annotated[
    list[str] | None,
    typer.Option(
        "--op", metavar="NAME", help="Also this op, though more than its types changed. May be repeated."
    ),
]
Backlog = Annotated[
    bool, typer.Option("--backlog", help="Also take in the types-only gaps that older bumps left.")
]


def register(app: typer.Typer) -> None:
    add_command(app, kernels)


def kernels(
    shared: Shared,
    ref: options.OptionalRef = None,
    from_ref: options.From = None,
    dry_run: options.DryRun = False,
    providers: Providers = None,
    backlog: Backlog = False,
    ops: Ops = None,
) -> None:
    """Re-register kernels for ops that only gained types, or that you name, as a commit."""
    from orchestrator.branch import require_clean
    from orchestrator.cli.other_steps import summary_if_committed
    from orchestrator.kernels.named_ops import plan_named
    from orchestrator.kernels.plan import chosen_providers, configured_providers
    from orchestrator.kernels.scope import choose_scope

    project = shared.project()
    asked = chosen_providers(project.playbook, providers) if providers else configured_providers(project)
    if not dry_run:
        require_clean(project.repository)  # the plan reads commits, and would not see a person's edits
    with nullcontext() if dry_run else project.locked():
        scope = choose_scope(project, ref, from_ref)
        plan = plan_named(project, scope, asked, ops or (), backlog=backlog)
        commit = None
        if plan.changeset.paths and not dry_run:
            # `integrate REF` could not make it again, so it must not give way to a colleague's push.
            is_a_decision = bool(ops or providers or backlog or from_ref)
            commit = scope.branch.append(plan.changeset, generated=not is_a_decision)

    from orchestrator.steps.work import Replaces

    # An op that was asked for keeps its answer, deferred or not.
    waits = plan.summary.manual or plan.summary.left_alone
    if waits and (deferrals := summary_if_committed("defer", project, scope.branch)):
        labels = {item.id for item in deferrals.work() if isinstance(item, Replaces)} - {*plan.named}
        plan = replace(plan, summary=plan.summary.without_ops(labels))
    onnx_words = [*([ref] if ref else []), *(["--from", from_ref] if from_ref else [])]
    plan = _with_own_commands(plan, shared, onnx_words)
    if shared.as_json:
        output.print_json(
            {
                "from": scope.old.bare.model_dump(mode="json"),
                "to": scope.new.bare.model_dump(mode="json"),
                "branch": scope.branch.name,
                "commit": commit,
                "bump_pending": scope.bump_pending,
                "providers": plan.scanned,
                "changed": plan.changeset.paths,
                **plan.summary.as_json(),
                "diff": plan.changeset.diff() if dry_run else None,
            }
        )
    elif dry_run:
        output.print_document(plan.changeset.diff())
    _show(plan, scope, project.playbook, asked, dry_run=dry_run)
    words = [
        *onnx_words,
        *(word for name in providers or () for word in ("--provider", name)),
        *(["--backlog"] if backlog else []),
        *(word for name in ops or () for word in ("--op", name)),
    ]
    output.say()
    if dry_run and plan.changeset.paths:
        output.say_next(f"nothing was changed. To go ahead: {shared.command('kernels', *words)}")
    elif plan.summary.left_alone and not plan.changeset.paths:
        waiting = dict.fromkeys(op.label for op in plan.summary.left_alone)
        more = (word for label in waiting for word in ("--op", label))
        output.say_next(
            f"if the kernels can serve these versions: {shared.command('kernels', *words, *more)}"
        )
    else:
        output.say_next(_next_step(shared, plan, scope, ref, backlog=backlog))


def _with_own_commands(plan: "KernelsPlan", shared: Shared, words: Sequence[str]) -> "KernelsPlan":
    """The summary's commands suit the integration branch, and this run may have been made elsewhere."""
    left_alone = tuple(
        op.model_copy(update={"command": shared.command("kernels", *words, *op.command.split()[2:])})
        for op in plan.summary.left_alone
    )
    return replace(plan, summary=plan.summary.model_copy(update={"left_alone": left_alone}))


def _show(
    plan: "KernelsPlan", scope: "Scope", playbook: "Playbook", asked: Sequence[str], *, dry_run: bool
) -> None:
    from orchestrator.cli.views.text import paragraph, show_sign_off, show_summary

    if not asked:
        paragraph(f"{playbook.display_name} has no kernels to re-register: its playbook has no [kernels].")
    for name in (name for name in asked if name not in plan.scanned):
        output.say(f"This checkout has no kernel table for {name}.")
    if not plan.scanned:
        return
    same = scope.old.commit == scope.new.commit
    output.say(f"onnx {scope.new.label}" if same else f"onnx {scope.old.label} -> {scope.new.label}")
    if paths := plan.changeset.paths:
        verb = "Would commit" if dry_run else "Committed"
        output.say(f"{verb} {counted(len(paths), 'file')} on {scope.branch.name}.", "bold")
        if dry_run:
            show_sign_off(scope.branch)
    else:
        output.say("Nothing to commit.", "bold")
        if not (plan.summary.manual or plan.summary.left_alone or plan.summary.warnings):
            paragraph("No op that only gained types is waiting for its kernel to be registered again.")
    show_summary(plan.summary)


def _next_step(shared: Shared, plan: "KernelsPlan", scope: "Scope", ref: str | None, *, backlog: bool) -> str:
    ops = shared.command("ops", *([ref] if ref else []))
    if not plan.scanned:
        return f"see what the ops need with: {ops}"
    if scope.bump_pending:
        return f"the bump itself is still to come: {shared.command('bump', ref or scope.branch.release)}"
    if plan.changeset.paths:
        return f"review the commit with `git show`, then see what is left: {shared.command('ops')}"
    if ref is None and scope.old.commit == scope.new.commit and not backlog:
        return "name the onnx to move to, as in `integrate kernels rel-1.22.0`, or pass --backlog."
    return f"see what else the ops need: {ops}"
