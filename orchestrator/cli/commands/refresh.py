"""`integrate refresh`"""

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.blocks.model import Block, Bullets, Paragraph, Section
from orchestrator.cli import options
from orchestrator.cli.runner import Result
from orchestrator.cli.session import Session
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


def refresh(
    session: Session,
    dry_run: options.DryRun = False,
    by_hand: ByHand = False,
    release: options.Release = None,
) -> Result:
    """Merge the base branch in, and settle the conflicts in what the tool wrote. Pushes nothing."""
    from orchestrator.integration.parts import find_integration
    from orchestrator.refresh.by_hand import start_merge
    from orchestrator.refresh.plan import plan_refresh

    with session.changing(release) as project:
        integration = find_integration(project, release)
        branch = integration.branch
        if not dry_run:
            branch.require_writable()
        _fetch(integration, dry_run=dry_run)
        integration.sync.refuse_removed_commits()
        integration.sync.existing_tip()
        plan = plan_refresh(project, branch, may_run=not dry_run)
        commit = None if dry_run else plan.apply()
        is_started = by_hand and bool(plan.conflicts) and not dry_run
        if is_started:
            start_merge(plan)

    return Result(
        json=lambda: {
            "branch": branch.name,
            "base": {"branch": branch.base, "commit": plan.base, "behind": plan.behind},
            "commit": commit,
            "conflicts": [*plan.conflicts],
            "reasons": plan.conflicts,
            "settled": plan.settled,
            "updated": plan.updated,
            "to_run": plan.to_run,
        },
        blocks=_blocks(plan, dry_run=dry_run, is_started=is_started),
        would_commit_on=branch if plan.behind and not plan.conflicts else None,
        next_step=_next_step(session, plan, is_started=is_started),
        needs_a_person=bool(plan.conflicts),
    )


def _fetch(integration: "Integration", *, dry_run: bool) -> None:
    try:
        integration.sync.fetch_for_refresh()
    except ServiceError as error:
        if integration.project.config.pushes and not dry_run:
            raise
        log.warning("Using %s as it was last fetched. %s", integration.branch.base, error.cause)


def _blocks(plan: "RefreshPlan", *, dry_run: bool, is_started: bool) -> Iterator[Block]:
    from orchestrator.blocks.text import code, phrase

    branch = plan.branch
    what = f"{counted(plan.behind, 'commit')} of {branch.base} into {branch.name}"
    if not plan.behind:
        yield Paragraph(f"Nothing to merge: {branch.name} has every commit of {branch.base}.", "strong")
    elif is_started:
        yield Paragraph(f"Started to merge {what}.", "strong")
    elif plan.conflicts:
        yield Paragraph(f"It takes a person to merge {what}, so nothing was changed.", "strong")
    elif dry_run:
        yield Paragraph(f"Would merge {what}.", "strong")
        yield from (f"Would run {generator}." for generator in plan.to_run)
    else:
        yield Paragraph(f"Merged {what}.", "strong")
    lists = {
        "Left to you": [phrase("{}: {}.", code(path), reason) for path, reason in plan.conflicts.items()],
        "Conflicts that the tool settles": [*map(code, plan.settled)],
        "Also brought in line with the new onnx": [*map(code, plan.updated)],
    }
    yield from (Section(title, [Bullets(items)], len(items)) for title, items in lists.items())


def _next_step(session: Session, plan: "RefreshPlan", *, is_started: bool) -> str:
    again = f"`{session.command(plan.ref)}`"
    if is_started:
        commit = "git commit --signoff" if plan.branch.signs_off else "git commit"
        return (
            f"resolve what is left to you, `git add` it, `{commit}`, and run {again}. "
            "`git merge --abort` takes it all back."
        )
    if plan.conflicts:
        by_hand = session.command_on(plan.branch.release, "refresh", "--by-hand")
        return f"`{by_hand}` starts the `git merge` here, with only those files left to resolve."
    if not plan.behind:
        return f"see where things stand: {session.command_on(plan.branch.release, 'status')}"
    return f"nothing was pushed. {again} pushes the merge and tests it."
