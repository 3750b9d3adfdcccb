"""The steps that only a person can take."""

from collections.abc import Iterator

from orchestrator.bump.model import Todo
from orchestrator.report.boxes import box, todo_id
from orchestrator.report.markdown import LONGEST_SENTENCE, code, prose
from orchestrator.report.page import Page


def render(page: Page) -> Iterator[str]:
    if todos := page.take(page.report.checklist, page.detail.boxes, "checklist item"):
        yield "## Checklist"
        yield "\n".join(_item(page, todo) for todo in todos)


def _item(page: Page, todo: Todo) -> str:
    lines = [
        box(todo_id(todo), prose(todo.title, links=True), page.ticks),
        prose(todo.detail or "", links=True),
        code(todo.command or "", LONGEST_SENTENCE),
    ]
    return "\n  ".join(filter(None, lines))
