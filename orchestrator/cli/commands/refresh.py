"""`integrate refresh`"""

import logging
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli import options, output
from orchestrator.cli.shared import Shared, add_command
from orchestrator.errors import ServiceError
from orchestrator.words import counted

if TYPE_CHECKING:
    from orchestrator.integration.parts import Integration
    from orchestrator.refresh.plan import RefreshPlan

log = logging.getLogger(__name__)

ByHand = Annotated[
    bool,
    typer.Option("--by-hand", help="If a person is needed, start the merge here with only that left to do."),
]


def register(app: typer.Typer) -> None:
    add_command(app, refresh)


def refresh(
    shared: Shared, dry_run: options.DryRun = False, by_hand: ByHand = False, release: options.Release = None
) -> None:
    """Merge the base branch in, and settle the conflicts in what the tool wrote. Pushes nothing."""
    from orchestrator.integration.parts import recall
    from orchestrator.refresh.by_hand import start_merge
    from orchestrator.refresh.plan import plan_refresh

    integration = recall(shared.project(), release)
    project, branch = integration.project, integration.branch
    with nullcontext() if dry_run else project.locked():
        if not dry_run:
            branch.require_writable()
        _fetch(integration, dry_run=dry_run)
        integration.sync.refuse_removed_commits()
        integration.sync.existing_tip()
        plan = plan_refresh(project, branch, may_run=not dry_run)
        commit = None if dry_run else plan.apply()
        if is_started := bool(by_hand and plan.conflicts and not dry_run):
            start_merge(plan)

    if shared.as_json:
        output.print_json(
            {
                "branch": branch.name,
                "base": {"branch": branch.base, "commit": plan.base, "behind": plan.behind},
                "commit": commit,
                "conflicts": [*plan.conflicts],
                "reasons": plan.conflicts,
                "settled": plan.settled,
                "updated": plan.updated,
                "to_run": plan.to_run,
            }
        )
    _show(plan, dry_run=dry_run, is_started=is_started)
    output.say()
    words = ("--release", release) if release else ()
    output.say_next(_next_step(shared, words, plan, dry_run=dry_run, is_started=is_started))
    output.finish(failed=bool(plan.conflicts))


def _fetch(integration: "Integration", *, dry_run: bool) -> None:
    try:
        integration.sync.fetch_for_refresh()
    except ServiceError as error:
        if integration.project.config.pushes and not dry_run:
            raise
        log.warning("Going by %s as it was last fetched. %s", integration.branch.base, error.cause)


def _show(plan: "RefreshPlan", *, dry_run: bool, is_started: bool) -> None:
    from orchestrator.blocks.model import Bullets, Section
    from orchestrator.blocks.text import code, phrase
    from orchestrator.cli.views.text import paragraph, show, show_sign_off

    branch = plan.branch
    what = f"{counted(plan.behind, 'commit')} of {branch.base} into {branch.name}"
    if not plan.behind:
        paragraph(f"Nothing to merge: {branch.name} has every commit of {branch.base}.", style="bold")
    elif is_started:
        paragraph(f"Started to merge {what}.", style="bold")
    elif plan.conflicts:
        paragraph(f"It takes a person to merge {what}, so nothing was changed.", style="bold")
    else:
        paragraph(f"{'Would merge' if dry_run else 'Merged'} {what}.", style="bold")
        if dry_run:
            show_sign_off(branch)
            show(f"Would run {it}." for it in plan.to_run)
    lists = {
        "Left to you": [phrase("{}: {}.", code(path), reason) for path, reason in plan.conflicts.items()],
        "Conflicts that the tool settles": [*map(code, plan.settled)],
        "Also brought in line with the new onnx": [*map(code, plan.updated)],
    }
    show(Section(title, [Bullets(items)], len(items)) for title, items in lists.items())


def _next_step(
    shared: Shared, words: tuple[str, ...], plan: "RefreshPlan", *, dry_run: bool, is_started: bool
) -> str:
    again = f"`{shared.command(plan.ref)}`"
    if is_started:
        commit = f"git commit{' --signoff' if plan.branch.signs_off else ''}"
        return (
            f"resolve what is left to you, `git add` it, `{commit}`, and run {again}. "
            "`git merge --abort` takes it all back."
        )
    if plan.conflicts:
        by_hand = shared.command("refresh", *words, "--by-hand")
        return f"`{by_hand}` starts the `git merge` here, with only those files left to resolve."
    if not plan.behind:
        return f"see where things stand: {shared.command('status', *words)}"
    if dry_run:
        return f"nothing was changed. To go ahead: {shared.command('refresh', *words)}"
    return f"nothing was pushed. {again} pushes the merge and tests it."
