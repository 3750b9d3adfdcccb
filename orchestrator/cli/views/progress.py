"""The pipelines while they run: a live table on a terminal, and elsewhere a line for each piece of news."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.cells import cell_len
from rich.console import Group, OverflowMethod
from rich.live import Live
from rich.table import Table
from rich.text import Text

from orchestrator.cli import output
from orchestrator.integration.poll import Status
from orchestrator.redaction import printable
from orchestrator.report.model import STATE_ORDER, PipelineRow

log = logging.getLogger(__name__)

_STYLES = {"failed": "red", "cancelled": "magenta", "running": "yellow", "queued": "cyan", "passed": "green"}
_LINES_AROUND_THE_TABLE = 4
_STATE_AND_TRIES = 18
_MILESTONES = 4
_NARROWEST_NOTE, _NARROWEST_CUT_NOTE = 32, 12


def table(rows: Sequence[PipelineRow], *, one_line_each: bool = False) -> Table:
    """Names stay whole, and notes take the room that is left, or a line below."""
    room = output.console().width - _STATE_AND_TRIES
    names = min(max((cell_len(row.name) for row in rows), default=0), room)
    notes = max((cell_len(row.remark) for row in rows), default=0)
    narrowest = _NARROWEST_CUT_NOTE if one_line_each else _NARROWEST_NOTE
    has_note_column = notes > 0 and room - names - 2 >= min(notes, narrowest)
    overflow: OverflowMethod = "ellipsis" if one_line_each else "fold"
    grid = Table(box=None, pad_edge=False, header_style="bold")
    grid.add_column("Pipeline", no_wrap=one_line_each, overflow=overflow, max_width=room)
    grid.add_column("State", no_wrap=True, min_width=9)
    grid.add_column("Tries", justify="right", no_wrap=True, min_width=5)
    if has_note_column:
        grid.add_column("Note", no_wrap=one_line_each, max_width=room - max(names, 8) - 2)
    for row in rows:
        link = f"link {row.url}" if row.url.startswith("https://") else ""
        name = Text(output.defused(printable(row.name)), style=link)
        note = Text(output.defused(printable(row.remark)), overflow=overflow)
        if note and not has_note_column and not one_line_each:
            name = Text.assemble(name, "\n  ", note)
        cells = [
            name,
            Text(row.state_word, _STYLES.get(row.state_word, "dim")),
            Text(str(row.attempts or "")),
        ]
        if has_note_column:
            cells.append(note)
        grid.add_row(*cells)
    return grid


@contextmanager
def following() -> Iterator[Callable[[Status], None]]:
    console = output.console(stderr=True)
    if not console.is_terminal or console.is_dumb_terminal:
        yield _line_printer()
        return
    console.soft_wrap = True  # warnings go through it, and a wrapped one could start with a CI command
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:

        def show(status: Status) -> None:
            rows, room = status.report.pipelines, max(1, console.height - _LINES_AROUND_THE_TABLE)
            if len(rows) > room:
                rows = tuple(sorted(rows, key=lambda row: STATE_ORDER.index(row.state_word))[:room])
            tally = status.report.tally or "Waiting for workflows"
            footer = Text(f"{tally}. Ctrl-C stops watching, not the runs.", "dim")
            live.update(Group(table(rows, one_line_each=True), footer), refresh=True)

        yield show


def _line_printer() -> Callable[[Status], None]:
    """A pipeline gets a line when it is in trouble or has come out of it. The rest are counted."""
    last: dict[str, str] = {}
    milestones: set[tuple[str, int]] = set()

    def show(status: Status) -> None:
        report = status.report
        if not milestones and report.state == "blocked":
            return  # nothing will change, and the table follows at once
        for row in report.pipelines:
            details = [f"attempt {row.attempts}" if row.attempts > 1 else "", row.remark]
            line = f"{row.name}: {', '.join(filter(None, [row.state_word, *details]))}"
            stamped = f"{report.commit} {line}"
            is_news = not row.is_routine or (row.key in last and row.state.is_finished)
            if is_news and last.get(row.key) != stamped:
                last[row.key] = stamped
                log.info("%s", line)
        finished = sum(row.state.is_finished for row in report.pipelines)
        milestone = (report.commit, finished * _MILESTONES // max(len(report.pipelines), 1))
        if milestone not in milestones and report.state == "running":
            log.info("Pipelines: %s", report.tally or "waiting for workflows")
        milestones.add(milestone)

    return show
