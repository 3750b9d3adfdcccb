"""The table of ops against providers, which has to fit 80 columns for a 50-op release."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from orchestrator.cli import output
from orchestrator.cli.views.text import heading, paragraph, width
from orchestrator.ops.model import Action, Coverage, OpEntry, OpsReport

_CELLS = {"kernel": "yes", "function": "fn", "not-needed": "n/a"}
_LEGEND = {
    "yes": "served",
    "?": "registered by name, so check that this version works",
    "NO": "to do",
    "fn": "function body only",
    "-": "not served, nor was its last version",
    "n/a": "needs no kernel",
    "behind": "imported as an older version",
    "imported": "imported, not supported",
}


def show_work_list(report: OpsReport) -> None:
    cells = set()
    for action in Action:
        if ops := report.needing(action):
            heading(f"{action.heading if report.providers else 'Ops'} ({len(ops)})")
            # A provider that serves none of these ops would be a column of dashes.
            shown = [
                name
                for name in report.providers
                if name in report.primary or any(_is_or_was_served(op.coverage[name]) for op in ops)
            ]
            columns = _fitting(shown, ops)
            _table(ops, columns)
            for name in shown[len(columns) :]:
                _without_a_column(ops, name)
            if hidden := [name for name in report.providers if name not in shown]:
                paragraph(f"Not served before or now by {', '.join(hidden)}.", style="dim")
            cells |= {_cell(op.coverage[name]) for op in ops for name in shown}
    if cells:
        output.say()
        paragraph(
            "; ".join(f"{cell}: {text}" for cell, text in _LEGEND.items() if cell in cells), style="dim"
        )


def _is_or_was_served(coverage: Coverage) -> bool:
    return "kernel" in (coverage.support, coverage.before)


def _fitting(providers: list[str], ops: Sequence[OpEntry]) -> list[str]:
    """The first providers, as many as have room for a column."""
    room = (
        width()
        - max(len(short_label(op.label)) for op in ops)
        - max(len("change"), *(len(_kind(op)) for op in ops))
        - 1
    )
    widths = (1 + max(len(name), *(len(_cell(op.coverage[name])) for op in ops)) for name in providers)
    return [name for name, used in zip(providers, accumulate(widths), strict=True) if used <= room]


def _without_a_column(ops: Sequence[OpEntry], provider: str) -> None:
    for cell, labels in grouped((_cell(op.coverage[provider]), short_label(op.label)) for op in ops).items():
        if cell != "-":
            paragraph(", ".join(labels), f"{provider}, {_LEGEND[cell]}: ")


def _table(ops: Sequence[OpEntry], providers: list[str]) -> None:
    header = ["op", "change", *providers]
    rows = [
        [short_label(op.label), _kind(op), *(_cell(op.coverage[name]) for name in providers)] for op in ops
    ]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: list[str]) -> str:
        return " ".join(cell.ljust(room) for cell, room in zip(cells, widths, strict=True)).rstrip()

    output.say(line(header), "dim")
    for op, row in zip(ops, rows, strict=True):
        output.say(line(row))
        if op.body_needs:
            paragraph(f"its function body needs {', '.join(op.body_needs)}", "    ", "dim")
        for name in providers:
            show_limitations(name, op.coverage[name])


def show_limitations(subject: str, coverage: Coverage) -> None:
    for note in (*coverage.limitations, *(f"to do: {todo}" for todo in coverage.todo)):
        paragraph(note, f"    {subject}: ", "dim")


def _kind(op: OpEntry) -> str:
    return "types" if op.types_only and op.change == "updated" else op.change


def _cell(coverage: Coverage) -> str:
    if coverage.support != "missing":
        return "?" if coverage.state == "unversioned" else _CELLS[coverage.support]
    if coverage.action is Action.NONE:
        return "-"
    return coverage.state if coverage.state in ("behind", "imported") else "NO"


def short_label(label: str) -> str:
    return label.removeprefix("ai.onnx.")


def grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for key, text in pairs:
        groups.setdefault(key, []).append(text)
    return groups
