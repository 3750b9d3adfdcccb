"""The steps that only a person can take."""

from collections.abc import Iterator

from orchestrator.blocks.text import LONGEST_SENTENCE, code, prose
from orchestrator.blocks.view import Priority
from orchestrator.report.boxes import box, done_box, todo_id
from orchestrator.report.page import Page
from orchestrator.steps.work import Todo


def render(page: Page) -> Iterator[str]:
    if todos := page.view.take(page.report.work.checklist, Priority.BOXES, "checklist item"):
        yield "## Checklist"
        yield "\n".join(_item(page, todo) for todo in todos)


def _item(page: Page, todo: Todo) -> str:
    title = prose(todo.title, links=True)
    if todo.done:
        return done_box(todo_id(todo), title)
    lines = [
        box(todo_id(todo), title, page.ticks),
        prose(todo.detail or "", links=True),
        code(todo.command or "", LONGEST_SENTENCE),
    ]
    return "\n  ".join(filter(None, lines))
