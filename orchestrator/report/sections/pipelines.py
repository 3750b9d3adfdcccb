"""Each pipeline with its link, and the boxes that re-queue."""

from collections.abc import Iterator, Mapping, Sequence

from orchestrator.blocks.markdown import folded, table
from orchestrator.blocks.text import code, link, prose
from orchestrator.blocks.view import Priority
from orchestrator.config import name_key
from orchestrator.pipelines.model import RunState
from orchestrator.report.boxes import box, requeue_id
from orchestrator.report.model import STATE_ORDER, PipelineRow
from orchestrator.report.page import Page
from orchestrator.words import counted, series

_SIGNS = {RunState.FAILED: "❌", RunState.CANCELLED: "🚫", RunState.RUNNING: "⏳", RunState.PASSED: "✅"}
_EARLIER_ATTEMPTS = 10


def render(page: Page) -> Iterator[str]:
    report = page.report
    if not report.pipelines:
        return
    rows = sorted(report.pipelines, key=lambda row: (STATE_ORDER.index(row.state_word), name_key(row.name)))
    passed = [row for row in rows if row.state is RunState.PASSED]
    others = [row for row in rows if row.state is not RunState.PASSED]
    causes: dict[str, list[str]] = {}
    for group in report.failing_groups:
        for name in group.pipelines:
            causes.setdefault(name, []).append(group.title)
    yield "## Pipelines"
    yield _table(page.view.take(others, Priority.PIPELINES, "pipeline"), causes)
    advice = sum(row.is_advice for row in passed)
    yield folded(
        f"{counted(len(passed), 'pipeline')} passed" + (f", {advice:,} as advice only" if advice else ""),
        _table(page.view.take(passed, Priority.DONE, "passed pipeline"), {}),
    )
    if boxed := page.view.take(
        [row for row in rows if row.can_be_requeued], Priority.BOXES, "re-queue button"
    ):
        yield "Tick a box to re-queue that pipeline, at the next poll or run of `integrate`:"
        yield "\n".join(box(requeue_id(report, row), _label(row.name), page.ticks) for row in boxed)


def _label(name: str) -> str:
    """Bare where that is safe, so that a script finds `- [ ] NAME`."""
    return name if prose(name) == name and "`" not in name else code(name)


def _table(rows: Sequence[PipelineRow], causes: Mapping[str, list[str]]) -> str:
    cells = (_row(row, causes.get(row.name, [])) for row in rows)
    return table(("Pipeline", "State", "Attempts", "Why"), cells)


def _row(row: PipelineRow, causes: list[str]) -> list[str]:
    earlier = ", ".join(link(attempt.state, attempt.url) for attempt in row.earlier[-_EARLIER_ATTEMPTS:])
    attempts = (
        f"{row.attempts} (before: {earlier})" if earlier else str(row.attempts) if row.attempts > 1 else ""
    )
    why = series([prose(title, 80) for title in causes[:2]] + causes[2:], 2)
    return [
        link(code(row.name), row.url),
        f"{_SIGNS.get(row.state, '🕓')} {row.outcome}",
        attempts,
        "<br>".join(filter(None, (prose(row.remark, 300), why))),
    ]
