"""The pipelines while they run: a live table on a terminal, and a line per change elsewhere."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from orchestrator.cli import output
from orchestrator.integration.session import Status
from orchestrator.pipelines.model import RunState
from orchestrator.redaction import printable
from orchestrator.report.model import PipelineRow

log = logging.getLogger(__name__)

_STYLES = {
    RunState.FAILED: "red",
    RunState.CANCELLED: "magenta",
    RunState.RUNNING: "yellow",
    RunState.QUEUED: "cyan",
    RunState.WAITING: "dim",
    RunState.PASSED: "green",
}
"""In the order in which they deserve a place on the screen."""
_LINES_AROUND_THE_TABLE = 4


def tally(rows: Sequence[PipelineRow]) -> str:
    counts = Counter(row.state for row in rows)
    return ", ".join(f"{counts[state]} {state}" for state in _STYLES if counts[state])


def table(rows: Sequence[PipelineRow], *, one_line_each: bool = False) -> Table:
    grid = Table(box=None, pad_edge=False, header_style="bold")
    grid.add_column(
        "Pipeline", no_wrap=one_line_each, overflow="ellipsis" if one_line_each else "fold", max_width=48
    )
    grid.add_column("State", no_wrap=True, min_width=9)
    grid.add_column("Tries", justify="right", no_wrap=True, min_width=5)
    grid.add_column("Note" if any(row.note for row in rows) else "")
    for row in rows:
        name = Text(printable(row.name), style=f"link {row.url}" if row.url.startswith("https://") else "")
        note = Text(
            printable(row.note), no_wrap=one_line_each, overflow="ellipsis" if one_line_each else "fold"
        )
        grid.add_row(name, Text(row.state, _STYLES[row.state]), str(row.attempts or ""), note)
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
            shown = rows if len(rows) <= room else sorted(rows, key=lambda row: order.index(row.state))[:room]
            footer = Text(
                f"{tally(rows) or 'Waiting for workflows'}. Ctrl-C stops watching, not the runs.", "dim"
            )
            live.update(Group(table(shown, one_line_each=True), footer), refresh=True)

        yield show


def _line_printer() -> Callable[[Status], None]:
    last: dict[str, str] = {}

    def show(status: Status) -> None:
        for row in status.report.pipelines:
            details = [f"attempt {row.attempts}" if row.attempts > 1 else "", row.note]
            line = f"{row.name}: {', '.join(filter(None, [row.state, *details]))}"
            if last.get(row.key) != (stamped := f"{status.report.commit} {line}"):
                last[row.key] = stamped
                log.info("%s", line)

    return show
