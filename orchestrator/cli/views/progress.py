"""The pipelines while they run: a live table on a terminal, and a line per change elsewhere."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.cells import cell_len
from rich.console import Group, OverflowMethod
from rich.live import Live
from rich.table import Table
from rich.text import Text

from orchestrator.cli import output
from orchestrator.integration.poll import Status
from orchestrator.pipelines.model import SKIPPED, RunState
from orchestrator.redaction import printable
from orchestrator.report.model import PipelineRow

log = logging.getLogger(__name__)

_STYLES: dict[str, str] = {
    RunState.FAILED: "red",
    RunState.CANCELLED: "magenta",
    RunState.RUNNING: "yellow",
    RunState.QUEUED: "cyan",
    RunState.WAITING: "dim",
    RunState.PASSED: "green",
    SKIPPED: "dim",
}
"""In the order in which they deserve a place on the screen."""
_LINES_AROUND_THE_TABLE = 4
_STATE_AND_TRIES = 18
_NARROWEST_NOTE, _NARROWEST_CUT_NOTE = 32, 12


def tally(rows: Sequence[PipelineRow]) -> str:
    counts = Counter(row.state_word for row in rows)
    return ", ".join(f"{counts[state]} {state}" for state in _STYLES if counts[state])


def _note(row: PipelineRow) -> str:
    return "" if row.was_skipped else row.note


def table(rows: Sequence[PipelineRow], *, one_line_each: bool = False) -> Table:
    """Names stay whole, and notes take the room that is left, or a line below."""
    room = output.console().width - _STATE_AND_TRIES
    names = min(max((cell_len(row.name) for row in rows), default=0), room)
    notes = max((cell_len(_note(row)) for row in rows), default=0)
    beside = notes > 0 and room - names - 2 >= min(
        notes, _NARROWEST_CUT_NOTE if one_line_each else _NARROWEST_NOTE
    )
    overflow: OverflowMethod = "ellipsis" if one_line_each else "fold"
    grid = Table(box=None, pad_edge=False, header_style="bold")
    grid.add_column("Pipeline", no_wrap=one_line_each, overflow=overflow, max_width=room)
    grid.add_column("State", no_wrap=True, min_width=9)
    grid.add_column("Tries", justify="right", no_wrap=True, min_width=5)
    if beside:
        grid.add_column("Note", no_wrap=one_line_each, max_width=room - max(names, 8) - 2)
    for row in rows:
        name = Text(printable(row.name), style=f"link {row.url}" if row.url.startswith("https://") else "")
        note = Text(printable(_note(row)), overflow=overflow)
        if note and not beside and not one_line_each:
            name = Text.assemble(name, "\n  ", note)
        cells = (name, Text(row.state_word, _STYLES[row.state_word]), str(row.attempts or ""))
        grid.add_row(*cells, *([note] if beside else []))
    return grid


@contextmanager
def following() -> Iterator[Callable[[Status], None]]:
    console = output.console(stderr=True)
    if not console.is_terminal or console.is_dumb_terminal:
        yield _line_printer()
        return
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:

        def show(status: Status) -> None:
            rows, room = status.report.pipelines, max(1, console.height - _LINES_AROUND_THE_TABLE)
            order = list(_STYLES)
            if len(rows) > room:
                shown = sorted(rows, key=lambda row: order.index(row.state_word))[:room]
            else:
                shown = list(rows)
            footer = Text(
                f"{tally(rows) or 'Waiting for workflows'}. Ctrl-C stops watching, not the runs.", "dim"
            )
            live.update(Group(table(shown, one_line_each=True), footer), refresh=True)

        yield show


def _line_printer() -> Callable[[Status], None]:
    last: dict[str, str] = {}

    def show(status: Status) -> None:
        if not last and status.report.state == "blocked":
            return  # nothing will change, and the table follows at once
        for row in status.report.pipelines:
            details = [f"attempt {row.attempts}" if row.attempts > 1 else "", _note(row)]
            line = f"{row.name}: {', '.join(filter(None, [row.state_word, *details]))}"
            if last.get(row.key) != (stamped := f"{status.report.commit} {line}"):
                last[row.key] = stamped
                log.info("%s", line)

    return show
