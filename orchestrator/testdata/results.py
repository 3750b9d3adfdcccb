"""Test-data changes, problems and copies, as blocks and as JSON."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from orchestrator.blocks.model import Block, Bullets, Entry, Line, Paragraph, Section
from orchestrator.blocks.text import phrase
from orchestrator.blocks.view import Priority, View
from orchestrator.testdata.model import CheckResult, DataSummary, weight
from orchestrator.testdata.sync import SyncPlan
from orchestrator.upstream.cases.changes import CaseChange, Change
from orchestrator.upstream.cases.diff import DataDiff
from orchestrator.upstream.cases.tree import DataTree, Origin
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.words import counted

LIMITS = {Priority.WORK: 20, Priority.BACKGROUND: 5}
_MEANINGS: dict[Change, str] = {
    "added": "",
    "removed": "",
    "files-deleted": "copying over an old folder leaves them behind",
    "graph": "nodes, attributes, inputs or outputs",
    "tensors": "stored inputs or outputs",
    "restamped": "only the opset or IR version",
    "bytes-only": "a file has the same content in other bytes",
}


def _caveats(*origins: Origin) -> list[Block]:
    return [Paragraph(f"Warning: {origin.caveat}", "caution") for origin in origins if origin.caveat]


def _paths(paths: Sequence[str], lead: str = "  ") -> list[Block]:
    return [Line(lead + path) for path in paths]


def diff_json(old: Origin, new: Origin, found: DataDiff) -> dict[str, Any]:
    summary = DataSummary.of(found.cases, found.total)
    return {
        "old": old.model_dump(),
        "new": new.model_dump(),
        "summary": summary.model_dump(mode="json", exclude={"notable", "more_notable"}),
        "cases": [case.model_dump(mode="json") for case in found.cases],
        "other_files": found.other_files,
    }


def diff_blocks(
    old: Origin, new: Origin, found: DataDiff, view: View, *, everything: bool
) -> Iterator[Block]:
    summary = DataSummary.of(found.cases, found.total)
    yield Paragraph(f"Test data from {old.label} to {new.label}", "strong")
    yield from _caveats(old, new)
    yield f"{counted(summary.changed, 'case')} changed, and there are now {summary.total}."
    for change, number in summary.counts.items():
        meaning = _MEANINGS[change]
        if change == "tensors" and summary.noise:
            meaning += f", {summary.noise} by noise alone"
        yield Line(f"  {number:5}  {change:14} {meaning}".rstrip())
    notable = sorted((case for case in found.cases if case.matters), key=weight)
    shown = view.take(notable, Priority.WORK, "changed case")
    yield Section("Changes that matter", [*map(_case, shown)], len(notable))
    if everything:
        rest = [case for case in found.cases if not case.matters]
        yield Section("Other changes", [*map(_case, rest)], len(rest))
    files = _paths(view.take(found.other_files, Priority.BACKGROUND, "file"))
    yield Section("Changed files that are neither model nor tensor", files, len(found.other_files))


def _case(case: CaseChange) -> Entry:
    return Entry(f"{case.name}: {case.why or 'added'}", [phrase("by {}", commit) for commit in case.made_by])


def check_blocks(folder: Path, found: CheckResult, view: View) -> Iterator[Block]:
    counts = f"{counted(len(found.problems), 'problem')}, {counted(len(found.warnings), 'warning')}"
    yield Line(f"{counted(found.cases, 'case')} in {folder}: {counts}", "strong")
    for title, findings in (
        ("Problems", view.take(found.problems, Priority.WORK, "problem")),
        ("Warnings", view.take(found.warnings, Priority.BACKGROUND, "warning")),
    ):
        yield Section(title, [Bullets([f"{finding.path}: {finding.message}" for finding in findings])])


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


def sync_blocks(tree: DataTree, plan: SyncPlan, view: View, *, dry_run: bool) -> Iterator[Block]:
    verb = "would hold" if dry_run else "now holds"
    if plan.up_to_date:
        verb = "already holds"
    exception = f", but for {counted(len(plan.not_written), 'file')}" if plan.not_written else ""
    cases = counted(len(tree.cases), "case")
    yield Paragraph(f"{plan.folder} {verb} the {cases} of {tree.origin.label}{exception}.", "strong")
    yield from _caveats(tree.origin)
    if not plan.up_to_date:
        yield f"Files: {len(plan.added)} added, {len(plan.changed)} changed, {len(plan.deleted)} deleted."
    yield from _paths(view.take(plan.deleted, Priority.BACKGROUND, "deleted file"), "  - ")
    for title, paths in (
        ("Kept, because no sync wrote them as they are", plan.kept),
        ("Not written, because what is kept is in their place", plan.not_written),
    ):
        yield Section(title, _paths(view.take(paths, Priority.WORK, "file")), len(paths))
