"""The report as Markdown, whole or with as much detail as fits. Rendered text is never cut."""

from bisect import bisect_left
from collections.abc import Set
from functools import cache, partial

from orchestrator.report.block import Body
from orchestrator.report.boxes import lasting_ticks
from orchestrator.report.markdown import join, series
from orchestrator.report.model import Report
from orchestrator.report.page import FULL, LADDER, Detail, Page
from orchestrator.report.sections import bump, checklist, failures, kernels, ops, pipelines, summary, upstream
from orchestrator.words import counted

_SECTIONS = (summary, failures, upstream, ops, kernels, pipelines, checklist, bump)
HEADROOM = 2500
"""For people to write in."""


def render(report: Report, ticks: Set[str] = frozenset(), detail: Detail = FULL) -> str:
    page = Page(report, frozenset(ticks), detail)
    blocks = [block for section in _SECTIONS for block in section.render(page)]
    if page.left_out:
        things = series([counted(number, noun) for noun, number in page.left_out.items()])
        blocks.append(
            f"> **Left out to fit GitHub's size limit:** {things}. "
            "`integrate report` writes the full report to a file."
        )
    return join(blocks)


def fill(body: Body, report: Report, detail: Detail = FULL) -> Body:
    """Puts the report in the place of the body's block, with the ticks that it has."""
    ticks = lasting_ticks(report, body.ticks)
    return body.with_report(render(report, ticks, detail), ticks)


def fit(body: Body, report: Report, limit: int) -> Body | None:
    """None when people's own text leaves no room even for the verdict."""
    filled = cache(partial(fill, body, report))

    def has_room(detail: Detail) -> bool:
        # Measured as a browser saves it, so that a tick neither overflows nor changes what is shown.
        return _size(filled(detail).text.replace("\r\n", "\n").replace("\n", "\r\n")) + HEADROOM <= limit

    rung = 0 if has_room(LADDER[0]) else bisect_left(LADDER, True, 1, len(LADDER) - 1, key=has_room)
    best = filled(LADDER[rung])
    return best if _size(best.text) <= limit else None


def _size(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))
