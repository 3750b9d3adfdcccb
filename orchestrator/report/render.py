"""The report as Markdown, whole or with as much detail as fits. Rendered text is never cut."""

from collections.abc import Set

from orchestrator.report.block import Body
from orchestrator.report.boxes import lasting_ticks
from orchestrator.report.markdown import count, join, series
from orchestrator.report.model import Report
from orchestrator.report.page import FULL, LADDER, Detail, Page
from orchestrator.report.sections import bump, checklist, failures, kernels, ops, pipelines, summary, upstream

_SECTIONS = (summary, failures, upstream, ops, kernels, pipelines, checklist, bump)
# A browser adds a byte to every line when it saves a tick, and people need room to write.
HEADROOM = 4000


def render(report: Report, ticks: Set[str] = frozenset(), detail: Detail = FULL) -> str:
    page = Page(report, frozenset(ticks), detail)
    blocks = [block for section in _SECTIONS for block in section.render(page)]
    if page.left_out:
        things = series([count(number, noun) for noun, number in page.left_out.items()])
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
    for detail in LADDER:
        filled = fill(body, report, detail)
        # Measured without carriage returns, so that a tick in a browser does not change what is shown.
        size = len(filled.text.encode())
        if size - filled.text.count("\r") + HEADROOM <= limit and size <= limit:
            return filled
    return filled if size <= limit else None
