"""The op report in a terminal: a row for each op, and then the details, with what ops share said once."""

import posixpath
import shlex
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

from orchestrator.cli import output
from orchestrator.ops import wording
from orchestrator.ops.catalogue import Catalogue, describe_row
from orchestrator.ops.model import Action, Coverage, Location, OpEntry, OpsReport
from orchestrator.ops.model_report import ModelReport
from orchestrator.redaction import printable

Key = TypeVar("Key")

_WIDEST = 120
_NODES_SHOWN = 5
_CELLS = {"kernel": "yes", "function": "fn", "not-needed": "n/a"}
_LEGEND = {
    "yes": "served",
    "NO": "to do",
    "fn": "function body only, a fallback",
    "-": "not served, nor was its last version",
    "n/a": "needs no kernel",
    "behind": "imported as an older version",
    "imported": "imported, not supported",
}


def show_report(report: OpsReport) -> None:
    start = "" if report.old.commit == report.new.commit else f"{report.old.label} -> "
    output.say(f"onnx {start}{report.new.label}", "bold")
    _paragraph(" ".join(wording.release_facts(report)))
    _warnings(report)
    _work_list(report)
    _shared("What changed", ((op.summary, op) for op in report.ops if op.change != "new"))
    _shared("Types that the kernels lack", _lacking_types(report))
    _registrations(report)
    _located(
        "Optimizer lists that stop matching, silently",
        [(stale.location, wording.stale_list(stale)) for stale in report.optimizers],
    )
    _backlog(report)
    _closing(report)


def show_catalogue(report: OpsReport, catalogue: Catalogue) -> None:
    output.say(f"Supported ops with onnx {report.new.label}, by model opset", "bold")
    _warnings(report)
    for provider, rows in catalogue.items():
        _heading(provider)
        unserved = []
        for row in rows:
            name, opsets = _short(f"{row.domain}.{row.name}"), describe_row(row)
            if opsets == "none":
                unserved.append(name)
            else:
                _paragraph(f"{name:<27} {opsets}", 2, hanging=28)
                _limitations(provider, row.coverage)
        if unserved:
            _paragraph(f"At no opset: {', '.join(unserved)}", 2, hanging=2)
    _closing(report)


def show_model(report: OpsReport, model: ModelReport) -> None:
    _paragraph(f"{model.file} with onnx {report.new.label}", style="bold")
    _paragraph(model.verdict)
    for problem in model.problems:
        _paragraph(problem, style="red")
    _warnings(report)
    for finding in model.findings:
        _heading(f"{finding.title} on {finding.provider} ({wording.count(len(finding.nodes), 'node')})")
        _paragraph(finding.explanation, 2, style="red" if finding.support == "missing" else None)
        for node in finding.nodes[:_NODES_SHOWN]:
            _paragraph(node, 4, hanging=2)
        if len(finding.nodes) > _NODES_SHOWN:
            _paragraph(f"and {len(finding.nodes) - _NODES_SHOWN} more, which --json and --markdown list", 4)
    _closing(report)


def next_step(report: OpsReport, ref: str | None, from_ref: str | None, *, has_kernel_tables: bool) -> str:
    if report.old.commit == report.new.commit:
        return "name the release to compare with: `integrate ops REF`."
    to_do = [op for op in report.ops if op.action is not Action.NONE]
    # Without --provider, `kernels` edits the fallback provider alone.
    widened = (op.coverage[name] for op in to_do if op.types_only for name in report.primary)
    if has_kernel_tables and any(found.before == "kernel" != found.support for found in widened):
        words = ["integrate", "kernels", *([ref] if ref else []), *(["--from", from_ref] if from_ref else [])]
        return f"`{printable(shlex.join(words))}` re-registers the ops that only gained types."
    if to_do or report.optimizers:
        return "work through the list from the top, then run this again."
    return "nothing here holds up the bump. `integrate REF` does the whole job."


def _work_list(report: OpsReport) -> None:
    cells = set()
    for action in Action:
        if ops := report.needing(action):
            _heading(f"{action.heading if report.providers else 'Ops'} ({len(ops)})")
            # A provider that serves none of these ops would be a column of dashes.
            shown = [
                name
                for name in report.providers
                if name in report.primary or any(_is_or_was_served(op.coverage[name]) for op in ops)
            ]
            for columns in _fitting(shown, ops):
                _table(ops, columns)
            if hidden := [name for name in report.providers if name not in shown]:
                _paragraph(f"Not served before or now by {', '.join(hidden)}.", style="dim")
            cells |= {_cell(op.coverage[name]) for op in ops for name in shown}
    if cells:
        output.say()
        _paragraph(
            "; ".join(f"{cell}: {text}" for cell, text in _LEGEND.items() if cell in cells), style="dim"
        )


def _is_or_was_served(coverage: Coverage) -> bool:
    return "kernel" in (coverage.support, coverage.before)


def _fitting(providers: list[str], ops: Sequence[OpEntry]) -> list[list[str]]:
    """The providers, over as many tables as the width asks for."""
    room = _width() - max(len(_short(op.label)) for op in ops) - max(len(_kind(op)) for op in ops) - 3
    tables: list[list[str]] = [[]]
    used = 0
    for name in providers:
        width = 1 + max(len(name), *(len(_cell(op.coverage[name])) for op in ops))
        if tables[-1] and used + width > room:
            tables.append([])
            used = 0
        tables[-1].append(name)
        used += width
    return tables


def _table(ops: Sequence[OpEntry], providers: list[str]) -> None:
    header = ["op", "change", *providers]
    rows = [[_short(op.label), _kind(op), *(_cell(op.coverage[name]) for name in providers)] for op in ops]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: list[str]) -> str:
        return " ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()

    output.say(line(header), "dim")
    for op, row in zip(ops, rows, strict=True):
        output.say(line(row))
        for name in providers:
            _limitations(name, op.coverage[name])


def _limitations(subject: str, coverage: Coverage) -> None:
    for note in (*coverage.limitations, *(f"to do: {todo}" for todo in coverage.todo)):
        _paragraph(f"{subject}: {note}", 4, hanging=2, style="dim")


def _kind(op: OpEntry) -> str:
    return "types" if op.types_only and op.change == "updated" else op.change


def _cell(coverage: Coverage) -> str:
    if coverage.support != "missing":
        return _CELLS[coverage.support]
    if coverage.action is Action.NONE:
        return "-"
    return coverage.state if coverage.state in ("behind", "imported") else "NO"


def _short(label: str) -> str:
    return label.removeprefix("ai.onnx.")


def _lacking_types(report: OpsReport) -> Iterator[tuple[str, OpEntry]]:
    for name in report.primary:
        for op in report.ops:
            if lacking := op.coverage[name].lacking_types:
                yield f"{name}: {wording.types_by_variable(lacking)}", op


def _shared(heading: str, facts: Iterable[tuple[str, OpEntry]]) -> None:
    if groups := _grouped((fact, _short(op.label)) for fact, op in facts):
        _heading(heading)
    for fact, labels in groups.items():
        _paragraph(", ".join(labels), 2)
        _paragraph(fact, 6, style="dim")


def _registrations(report: OpsReport) -> None:
    by_file = _grouped(
        (found.location.path, f"{op.name}:{found.location.line}")
        for name in report.providers
        for op in report.ops
        if (found := op.coverage[name]).location and found.action is not Action.NONE
    )
    if by_file:
        _heading("The newest registrations, as op:line")
    for path, places in by_file.items():
        output.say(f"  {path}")
        _paragraph(" ".join(dict.fromkeys(places)), 4, style="dim")


def _located(heading: str, notes: list[tuple[Location, str]]) -> None:
    if notes:
        _heading(f"{heading} ({len(notes)})")
    by_folder = _grouped(
        (posixpath.dirname(place.path), f"{posixpath.basename(place.path)}:{place.line}  {note}")
        for place, note in notes
    )
    for folder, lines in by_folder.items():
        output.say(f"  {folder or '.'}/")
        for line in lines:
            _paragraph(line, 4, hanging=4)


def _backlog(report: OpsReport) -> None:
    if report.backlog or report.optimizer_backlog:
        _heading(f"Backlog: gaps older than this bump ({len(report.backlog)})")
    for name in report.providers:
        gaps = sorted(
            (wording.standing(op.coverage[name]), _short(op.label))
            for op in report.backlog
            if op.coverage[name].action is not Action.NONE
        )
        for standing, group in groupby(gaps, key=lambda gap: gap[0]):
            _paragraph(f"{name}, {standing}: {', '.join(label for _, label in group)}", 2, hanging=2)
        for op in report.backlog:
            if op.coverage[name].action is not Action.NONE:
                _limitations(_short(op.label), op.coverage[name])
    if lagging := len(report.optimizer_backlog):
        _paragraph(f"{wording.count(lagging, 'optimizer list')} lagged before: --markdown names each.", 2)


def _warnings(report: OpsReport) -> None:
    for warning in report.warnings:
        _paragraph(f"Warning: {warning}", style="yellow")


def _closing(report: OpsReport) -> None:
    _located("Misspelt op names", [(each.location, wording.unknown_op(each)) for each in report.unknown_ops])
    if report.not_scanned:
        _heading("Not scanned")
    for reason in wording.not_scanned(report.not_scanned):
        _paragraph(reason, 2, hanging=2)
    output.say()


def _grouped(pairs: Iterable[tuple[Key, str]]) -> dict[Key, list[str]]:
    groups: dict[Key, list[str]] = {}
    for key, text in pairs:
        groups.setdefault(key, []).append(text)
    return groups


def _width() -> int:
    return max(40, min(output.console().width, _WIDEST))


def _heading(text: str) -> None:
    output.say()
    _paragraph(text, style="bold")


def _paragraph(text: str, indent: int = 0, *, hanging: int = 0, style: str | None = None) -> None:
    wrapped = textwrap.fill(
        text,
        _width(),
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hanging),
        break_long_words=False,
        break_on_hyphens=False,
    )
    output.say(wrapped, style)
