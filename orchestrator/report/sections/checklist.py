"""The steps that only a person can take."""

from orchestrator.blocks.model import Section
from orchestrator.blocks.text import LONGEST_SENTENCE, Text, code, joined, prose
from orchestrator.blocks.view import Priority
from orchestrator.report.boxes import box, done_box, todo_id
from orchestrator.report.page import Page
from orchestrator.steps.work import Todo


def section(page: Page) -> Section:
    todos = page.view.take(page.report.work.checklist, Priority.BOXES, "checklist item")
    return Section("Checklist", [joined("\n", [_item(page, todo) for todo in todos])])


def _item(page: Page, todo: Todo) -> Text:
    title = prose(todo.title, links=True)
    if todo.done:
        return Text(done_box(todo_id(todo), title), todo.title)
    lines = [
        Text(box(todo_id(todo), title, page.ticks), todo.title),
        prose(todo.detail or "", links=True),
        code(todo.command or "", LONGEST_SENTENCE),
    ]
    return joined("\n  ", lines)
