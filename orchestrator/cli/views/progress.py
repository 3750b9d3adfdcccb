"""The pipelines while they run: a live table on a terminal, and elsewhere a line for each piece of news."""

import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from orchestrator.blocks.model import Column, Line, Table, Tone
from orchestrator.blocks.terminal import height
from orchestrator.cli import output
from orchestrator.integration.poll import Status
from orchestrator.pipelines.model import RunState
from orchestrator.report.model import STATE_ORDER, PipelineRow

log = logging.getLogger(__name__)

_TONES: dict[RunState, Tone] = {
    RunState.FAILED: "error",
    RunState.CANCELLED: "error",
    RunState.RUNNING: "caution",
    RunState.QUEUED: "command",
    RunState.PASSED: "added",
}
_LINES_AROUND_THE_TABLE = 3
_MILESTONES = 4


def table(rows: Sequence[PipelineRow]) -> Table:
    return Table(
        ("Pipeline", "State", "Tries", Column("Note", "beside")),
        [(row.name, row.state_word, str(row.attempts or ""), row.remark) for row in rows],
        [_TONES.get(row.state, "aside") for row in rows],
        [row.url for row in rows],
    )


def table_within(lines: int, rows: Sequence[PipelineRow]) -> Table:
    """If it is too tall, the routine notes go first, and then the rows that matter least."""
    if height([table(rows)]) > lines:
        rows = [row.model_copy(update={"notes": ()}) if row.is_routine else row for row in rows]
    if height([table(rows)]) <= lines:
        return table(rows)
    shown = sorted(rows, key=lambda row: STATE_ORDER.index(row.state_word))[:lines]
    while shown and height([table(shown)]) > lines:
        shown.pop()
    return table(shown)


@contextmanager
def following() -> Iterator[Callable[[Status], None]]:
    with output.live() as redraw:
        if redraw is None:
            yield _line_printer()
            return

        def show(status: Status) -> None:
            room = shutil.get_terminal_size().lines - _LINES_AROUND_THE_TABLE
            tally = status.report.tally or "Waiting for workflows"
            footer = Line(f"{tally}. Ctrl-C stops watching, not the runs.", "aside")
            redraw([table_within(room, status.report.pipelines), footer])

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
            line = f"{row.name}: {row.state_word}"
            if row.attempts > 1:
                line += f", attempt {row.attempts}"
            if row.remark and not row.is_advice:  # that long note is in the closing table
                line += f", {row.remark}"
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
