"""`integrate testdata`: what changed in onnx's test data, whether a copy is intact, and an exact copy."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli import options
from orchestrator.cli.runner import Result
from orchestrator.cli.session import Session

if TYPE_CHECKING:
    from orchestrator.upstream.cases.loading import CaseLoader
    from orchestrator.upstream.cases.tree import DataTree

_SIDE_HELP = "An onnx ref, or a folder of test data."
_Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The copy of the test data.")]
_All = Annotated[bool, typer.Option("--all", help="List everything, not only what matters most.")]


def diff(
    session: Session,
    old: Annotated[str, typer.Argument(metavar="OLD", help=_SIDE_HELP)],
    new: Annotated[str, typer.Argument(metavar="NEW", help=_SIDE_HELP)],
    everything: _All = False,
    onnx_python: options.OnnxPython = None,
) -> Result:
    """Say which test cases changed, and which of the changes matter."""
    from orchestrator.testdata import results
    from orchestrator.testdata.commits import with_commits
    from orchestrator.testdata.sides import open_sides
    from orchestrator.upstream.cases.diff import diff_trees

    before, after = open_sides(old, new, lambda: _loader(session, new, onnx_python))
    found = diff_trees(before, after)
    found = replace(found, cases=[*with_commits(found.cases, before, after)])
    view = session.view(results.LIMITS)
    next_step = "nothing: the two hold the same data."
    if found.cases or found.other_files:
        next_step = f"replace each copy with `{session.command('testdata', 'sync', 'REF', 'DIR')}`."
    return Result(
        json=lambda: results.diff_json(before.origin, after.origin, found),
        blocks=results.diff_blocks(before.origin, after.origin, found, view, everything=everything),
        next_step=next_step,
    )


def check(session: Session, folder: _Folder, everything: _All = False) -> Result:
    """Find leftover and missing files, wrong tensor names and invalid models."""
    from orchestrator.testdata import results
    from orchestrator.testdata.check import check_tree
    from orchestrator.upstream.cases.tree import DataTree

    found = check_tree(DataTree.in_folder(folder))
    next_step = "run the tests with `integrate conformance`; this copy is intact."
    if found.problems:
        next_step = (
            "make a fresh copy with `integrate testdata sync REF DIR --take-over`. "
            "If that still has problems, report them to ONNX."
        )
    return Result(
        json=lambda: found.model_dump(mode="json"),
        blocks=results.check_blocks(folder, found, session.view(results.LIMITS)),
        next_step=next_step,
        needs_a_person=bool(found.problems),
    )


def sync(
    session: Session,
    ref: options.Ref,
    folder: _Folder,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Also delete what no sync wrote, and undo edits.")
    ] = False,
    dry_run: options.DryRun = False,
    onnx_python: options.OnnxPython = None,
) -> Result:
    """Make DIR a copy of the test data at REF, deletions included. Keeps what people added or edited."""
    from orchestrator.testdata import results
    from orchestrator.testdata.sync import apply_sync, plan_sync, require_replaceable, syncing_alone
    from orchestrator.upstream.refs import resolve

    folder = require_replaceable(folder, take_over=take_over)
    loader = _loader(session, ref, onnx_python, dry_run=dry_run)
    commit = resolve(loader.upstream, ref)
    [tree] = loader.load_all([commit])

    def load(earlier: str) -> "DataTree":
        # --onnx-python is for REF's version.
        return replace(loader, given=(), asked=False).load_all([resolve(loader.upstream, earlier)])[0]

    with nullcontext() if dry_run else syncing_alone(folder):
        plan = plan_sync(tree, commit, folder, load, take_over=take_over)
        if not dry_run and not plan.up_to_date:
            apply_sync(plan, take_over=take_over)
    next_step = "point the runners at it; `integrate testdata check` verifies it."
    if plan.kept:
        next_step = "for an exact copy, move away what is kept, or delete it with --take-over."
    return Result(
        json=lambda: results.sync_json(commit, tree, plan, dry_run=dry_run),
        blocks=results.sync_blocks(tree, plan, session.view(results.LIMITS), dry_run=dry_run),
        would_change=not (plan.up_to_date or plan.kept),
        next_step=next_step,
        needs_a_person=bool(plan.not_written),
    )


def _loader(
    session: Session, ref: str, onnx_python: list[str] | None, *, dry_run: bool = False
) -> "CaseLoader":
    from orchestrator.project import find_project
    from orchestrator.upstream.cases.interpreter import Interpreter
    from orchestrator.upstream.cases.loading import CaseLoader
    from orchestrator.upstream.source import ONNX_URL, Upstream

    given = Interpreter.all_named(onnx_python)
    shared = session.options_to_read(ref)
    project = None if shared.upstream else find_project(shared.repo, shared.playbook)
    upstream = project.upstream if project else Upstream(shared.upstream or ONNX_URL)
    return CaseLoader(upstream, given, asked=bool(given) and not dry_run)
