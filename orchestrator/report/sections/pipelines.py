"""Each pipeline with its link, and the boxes that re-queue."""

from collections.abc import Mapping, Sequence
from functools import partial

from orchestrator.blocks.model import Block, Section, Table
from orchestrator.blocks.text import Text, code, joined, lines, link, phrase, prose, series_of
from orchestrator.blocks.view import Priority
from orchestrator.config import name_key
from orchestrator.pipelines.model import RunState
from orchestrator.report.boxes import box, requeue_id
from orchestrator.report.model import STATE_ORDER, PipelineRow
from orchestrator.report.page import Page
from orchestrator.words import counted

_SIGNS = {RunState.FAILED: "❌", RunState.CANCELLED: "🚫", RunState.RUNNING: "⏳", RunState.PASSED: "✅"}
_EARLIER_ATTEMPTS = 10


def section(page: Page) -> Section:
    rows = sorted(
        page.report.pipelines, key=lambda row: (STATE_ORDER.index(row.state_word), name_key(row.name))
    )
    not_passed = [row for row in rows if row.state is not RunState.PASSED]
    causes: dict[str, list[str]] = {}
    for group in page.report.failing_groups:
        for name in group.pipelines:
            causes.setdefault(name, []).append(group.title)
    table = _table(page.view.take(not_passed, Priority.PIPELINES, "pipeline"), causes)
    return Section("Pipelines", [table, _passed(page, rows), *_requeue_boxes(page, rows)])


def _passed(page: Page, rows: Sequence[PipelineRow]) -> Section:
    passed = [row for row in rows if row.state is RunState.PASSED]
    title = f"{counted(len(passed), 'pipeline')} passed"
    if advice := sum(row.is_advice for row in passed):
        title += f", {advice:,} as advice only"
    return Section(title, [_table(page.view.take(passed, Priority.DONE, "passed pipeline"), {})], folded=True)


def _requeue_boxes(page: Page, rows: Sequence[PipelineRow]) -> list[Block]:
    stopped = [row for row in rows if row.can_be_requeued]
    boxes = [
        Text(box(requeue_id(page.report, row), _label(row.name), page.ticks), row.name)
        for row in page.view.take(stopped, Priority.BOXES, "re-queue button")
    ]
    if not boxes:
        return []
    return [
        "Tick a box to re-queue that pipeline, at the next poll or run of `integrate`:",
        joined("\n", boxes),
    ]


def _label(name: str) -> str:
    """Without backticks where that is safe, so that a script finds `- [ ] NAME`."""
    is_safe = prose(name) == name and "`" not in name
    return name if is_safe else code(name)


def _table(rows: Sequence[PipelineRow], causes: Mapping[str, list[str]]) -> Table:
    return Table(
        ("Pipeline", "State", "Attempts", "Why"), [_row(row, causes.get(row.name, [])) for row in rows]
    )


def _row(row: PipelineRow, causes: list[str]) -> list[str]:
    return [
        link(code(row.name), row.url),
        f"{_SIGNS.get(row.state, '🕓')} {row.outcome}",
        _attempts(row),
        lines([prose(row.remark, 300), series_of(causes, 2, partial(prose, limit=80))]),
    ]


def _attempts(row: PipelineRow) -> str:
    if earlier := [link(attempt.state, attempt.url) for attempt in row.earlier[-_EARLIER_ATTEMPTS:]]:
        return phrase("{} (before: {})", str(row.attempts), joined(", ", earlier))
    return str(row.attempts) if row.attempts > 1 else ""
