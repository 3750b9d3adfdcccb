"""The steps that only a person can take."""

from orchestrator.blocks.model import Bullets, Section
from orchestrator.blocks.text import LONGEST_SENTENCE, Text, code, joined, lines, phrase, prose
from orchestrator.blocks.view import Priority
from orchestrator.report.boxes import box, done_box, todo_id
from orchestrator.report.page import Page
from orchestrator.steps.work import Todo


def section(page: Page) -> Section:
    todos = page.view.take(page.report.work.checklist, Priority.BOXES, "checklist item")
    how = [
        lines(
            [
                phrase("**{}**", prose(todo.title, links=True)),
                prose(todo.detail or "", links=True),
                code(todo.command or "", LONGEST_SENTENCE),
            ]
        )
        for todo in todos
        if not todo.done and (todo.detail or todo.command)
    ]
    boxes = joined("\n", [_box(page, todo) for todo in todos])
    return Section("Checklist", [boxes, Section("How to do them", [Bullets(how)], folded=True)])


def _box(page: Page, todo: Todo) -> Text:
    id_, title = todo_id(todo), prose(todo.title, links=True)
    return Text(done_box(id_, title) if todo.done else box(id_, title, page.ticks), todo.title)
