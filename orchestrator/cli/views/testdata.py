"""Test-data changes, problems and copies, for a terminal and as JSON."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from orchestrator.cli import output
from orchestrator.cli.views.text import heading, paragraph
from orchestrator.testdata.diff import DataDiff
from orchestrator.testdata.model import CaseChange, Change, CheckResult, weight
from orchestrator.testdata.sync import SyncPlan
from orchestrator.upstream.cases.tree import DataTree, Origin
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.words import counted

Item = TypeVar("Item")

_SHOWN = 20
_FEW = 5
_MEANINGS: dict[Change, str] = {
    "added": "",
    "removed": "",
    "files-deleted": "copying over an old folder leaves them behind",
    "graph": "nodes, attributes, inputs or outputs",
    "tensors": "stored inputs or outputs",
    "restamped": "only the opset or IR version",
    "bytes-only": "a file has the same content in other bytes",
}


def first(items: Sequence[Item], limit: int | None, flag: str = "--all") -> Iterator[Item]:
    """Once the caller has printed these, says how many were left out."""
    yield from items[:limit]
    if rest := items[limit:] if limit is not None else ():
        output.say(f"  ... and {len(rest)} more ({flag} lists them)", "dim")


def show_caveats(*origins: Origin) -> None:
    for origin in origins:
        if origin.caveat:
            paragraph(f"Warning: {origin.caveat}", style="yellow")


def diff_json(old: Origin, new: Origin, found: DataDiff) -> dict[str, Any]:
    return {
        "old": old.model_dump(),
        "new": new.model_dump(),
        "summary": found.summary.model_dump(mode="json", exclude={"notable", "more_notable"}),
        "cases": [case.model_dump(mode="json") for case in found.cases],
        "other_files": found.other_files,
    }


def show_diff(old: Origin, new: Origin, found: DataDiff, *, everything: bool) -> None:
    summary, limit = found.summary, None if everything else _SHOWN
    paragraph(f"Test data from {old.label} to {new.label}", style="bold")
    show_caveats(old, new)
    output.say(f"{counted(summary.changed, 'case')} changed, and there are now {summary.total}.")
    for change, number in summary.counts.items():
        noise = f", {summary.noise} by noise alone" if change == "tensors" and summary.noise else ""
        output.say(f"  {number:5}  {change:14} {_MEANINGS[change]}{noise}".rstrip())
    notable = sorted((case for case in found.cases if case.matters), key=weight)
    if notable:
        heading(f"Changes that matter ({len(notable)})")
    for case in first(notable, limit):
        _show_case(case)
    if everything and (rest := [case for case in found.cases if not case.matters]):
        heading(f"Other changes ({len(rest)})")
        for case in rest:
            _show_case(case)
    if found.other_files:
        heading(f"Changed files that are neither model nor tensor ({len(found.other_files)})")
    for path in first(found.other_files, None if everything else _FEW):
        output.say(f"  {path}")
    output.say()
    if found.cases or found.other_files:
        output.say_next("replace each copy with `integrate testdata sync REF DIR`.")
    else:
        output.say_next("nothing: the two hold the same data.")


def _show_case(case: CaseChange) -> None:
    paragraph(f"{case.name}: {case.why or 'added'}", "  - ")
    for commit in case.made_by:
        paragraph(commit, "    by ", "dim")


def show_check(folder: Path, found: CheckResult, *, everything: bool) -> None:
    counts = f"{counted(len(found.problems), 'problem')}, {counted(len(found.warnings), 'warning')}"
    output.say(f"{counted(found.cases, 'case')} in {folder}: {counts}", "bold")
    for title, problems, limit in (("Problems", found.problems, _SHOWN), ("Warnings", found.warnings, _FEW)):
        if problems:
            heading(title)
        for problem in first(problems, None if everything else limit):
            paragraph(f"{problem.path}: {problem.message}", "  - ")
    output.say()
    if found.problems:
        output.say_next("make a fresh copy with `integrate testdata sync REF DIR --take-over`.")
        output.say("What a fresh copy still shows is a bug to report to ONNX.")
    else:
        output.say_next("run the tests with `integrate conformance`; this copy is intact.")


def sync_json(commit: OnnxCommit, tree: DataTree, plan: SyncPlan, *, dry_run: bool) -> dict[str, Any]:
    return {
        "onnx": {"commit": commit.commit, "version": commit.version},
        "data": tree.origin.model_dump(),
        "folder": str(plan.folder),
        "cases": len(tree.cases),
        "added": plan.added,
        "changed": plan.changed,
        "deleted": plan.deleted,
        "kept": plan.kept,
        "not_written": plan.not_written,
        "written": not (dry_run or plan.up_to_date),
    }


def show_sync(tree: DataTree, plan: SyncPlan, *, dry_run: bool) -> None:
    verb = "already holds" if plan.up_to_date else "would hold" if dry_run else "now holds"
    but = f", but for {counted(len(plan.not_written), 'file')}" if plan.not_written else ""
    cases = counted(len(tree.cases), "case")
    paragraph(f"{plan.folder} {verb} the {cases} of {tree.origin.label}{but}.", style="bold")
    show_caveats(tree.origin)
    if not plan.up_to_date:
        output.say(
            f"Files: {len(plan.added)} added, {len(plan.changed)} changed, {len(plan.deleted)} deleted."
        )
    for path in first(plan.deleted, _FEW, "--json"):
        output.say(f"  - {path}")
    for title, paths in (
        ("Kept, because no sync wrote them as they are", plan.kept),
        ("Not written, because what is kept is in their place", plan.not_written),
    ):
        if paths:
            heading(f"{title} ({len(paths)})")
        for path in first(paths, _SHOWN, "--json"):
            output.say(f"  {path}")
    if plan.kept:
        output.say_next("for an exact copy, move away what is kept, or delete it with --take-over.")
    elif dry_run and not plan.up_to_date:
        output.say_next("run it again without --dry-run.")
    else:
        output.say_next("point the runners at it; `integrate testdata check` verifies it.")
