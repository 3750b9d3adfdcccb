"""`integrate defer OP... --why TEXT`"""

from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli import options, output
from orchestrator.cli.shared import Shared, add_command
from orchestrator.errors import UsageError
from orchestrator.redaction import printable
from orchestrator.words import counted, series

if TYPE_CHECKING:
    from orchestrator.branch import IntegrationBranch
    from orchestrator.defer.plan import DeferPlan, Planner
    from orchestrator.project import Project
    from orchestrator.upstream.cases.tree import DataTree

LONGEST_REASON = 1000
_TEST_SOURCES = "onnx/backend/test/case/node/*.py"

Ops = Annotated[
    list[str], typer.Argument(metavar="OP...", help="Such as Cast or Cast-24.", show_default=False)
]
Why = Annotated[
    str, typer.Option("--why", metavar="TEXT", help="The reason, for reviewers.", show_default=False)
]
Undo = Annotated[bool, typer.Option("--undo", help="Take the deferral back, and remove its skips.")]


def register(app: typer.Typer) -> None:
    add_command(app, defer)


def defer(
    shared: Shared,
    ops: Ops,
    why: Why = "",
    undo: Undo = False,
    dry_run: options.DryRun = False,
    release: options.Release = None,
    onnx_python: options.OnnxPython = None,
) -> None:
    """Commit the decision to merge without these ops, and skip the node tests that need them."""
    from orchestrator.branch import require_clean
    from orchestrator.upstream.op_names import split_op_names

    if not (names := split_op_names(ops)):
        raise UsageError("No op was named.", "Name one, such as Cast or Cast-24.")
    reason = "" if undo else _reason(why)
    project = shared.project()
    if not dry_run:
        require_clean(project.repository)  # the plan reads commits, and would not see a person's edits
    with nullcontext() if dry_run else project.locked():
        planner = _planner(project, release, onnx_python or [])
        plan = planner.undo(names) if undo else planner.defer(names, reason)
        branch, commit = planner.context.branch, None
        if plan.changeset.message and not dry_run:
            commit = branch.append(plan.changeset, generated=False, allow_empty=True)

    if shared.as_json:
        output.print_json(
            {
                "branch": branch.name,
                "commit": commit,
                "changed": plan.changeset.paths,
                "deferred": plan.summary.as_json()["deferred"],
                "skipped": plan.skipped,
                "undone": plan.labels if undo else [],
                "unskipped": plan.unskipped,
                "warnings": plan.notes,
                "diff": plan.changeset.diff() if dry_run else None,
            }
        )
    elif dry_run:
        output.print_document(plan.changeset.diff())
    _show(plan, branch, undo=undo, dry_run=dry_run)
    if dry_run and plan.changeset.message:
        output.say_next("nothing was changed. To go ahead, run it again without --dry-run.")
    else:
        output.say_next(f"see what is left, and test the branch: {shared.command(planner.context.new.ref)}")


def _reason(why: str) -> str:
    reason = printable(why).strip()
    if not any(map(str.isalnum, reason)):
        raise UsageError("A deferral needs a reason.", "Give --why TEXT, in words that a reviewer can judge.")
    if len(reason) > LONGEST_REASON:
        raise UsageError(
            f"The reason is longer than the limit of {LONGEST_REASON:,} characters.",
            "Shorten it, and link to the rest.",
        )
    return reason


def _planner(project: "Project", release: str | None, onnx_python: list[str]) -> "Planner":
    from orchestrator.branch import release_of
    from orchestrator.defer.plan import Planner
    from orchestrator.predict.node_tests import NodeTests
    from orchestrator.steps.protocol import Context
    from orchestrator.upstream.cases.interpreter import Interpreter
    from orchestrator.upstream.cases.loading import CaseLoader
    from orchestrator.upstream.refs import resolve

    upstream, branch = project.upstream, project.current_integration()
    if release:
        branch = project.branch(release_of(release) or resolve(upstream, release).release)
    if branch is None or branch.tip() is None:
        raise UsageError(
            f"There is no branch {branch.name}."
            if branch
            else "The checkout is not on an integration branch.",
            "Start one with `integrate bump REF`, or name one with --release REF.",
        )
    state = project.state_of(branch)
    onnx = state.target
    if onnx.commit == state.old.commit:
        raise UsageError(f"{branch.name} has not moved onnx yet.", "Run `integrate bump REF` first.")
    loader = CaseLoader(upstream, tuple(Interpreter.named(path, "--onnx-python") for path in onnx_python))

    def build() -> "DataTree":
        return loader.load_all([onnx])[0]

    # From 1.23 on, onnx has only the code that makes its node tests.
    can_build = bool(upstream.snapshot(onnx.commit).glob(_TEST_SOURCES))
    tests = NodeTests(project.playbook, state.tip, upstream, onnx, build if can_build else None)
    return Planner(Context.at(project, state), tests)


def _show(plan: "DeferPlan", branch: "IntegrationBranch", *, undo: bool, dry_run: bool) -> None:
    from orchestrator.blocks.view import View
    from orchestrator.cli.views.text import paragraph, show, show_sign_off

    if plan.changeset.message:
        verb = "Would commit" if dry_run else "Committed"
        what = f"{'the end of ' if undo else ''}the deferral of {series(plan.labels)}"
        skips = counted(len(plan.unskipped or plan.skipped), "skip")
        paragraph(f"{verb} {what} on {branch.name}, {'removing' if undo else 'with'} {skips}.", style="bold")
        if dry_run:
            show_sign_off(branch)
    else:
        output.say(f"Nothing to commit{'' if undo else ': that is deferred already'}.", "bold")
    show([*plan.summary.blocks(View()), *plan.notes])
    output.say()
