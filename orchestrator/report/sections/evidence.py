"""What the merge waits for besides the pipelines: others' checks and the checklist, with the evidence."""

from orchestrator.blocks.model import Bullets, Section, Table
from orchestrator.blocks.text import LONGEST_SENTENCE, Text, code, joined, lines, link, phrase, prose
from orchestrator.blocks.view import Priority
from orchestrator.report.boxes import box, done_box, todo_id
from orchestrator.report.checks import Check
from orchestrator.report.page import Page
from orchestrator.report.readiness import Expectation, expectations, in_short
from orchestrator.steps.work import Todo
from orchestrator.words import counted


def checks(page: Page) -> Section:
    unpassed = [check for check in page.report.checks if check.is_open]
    others = [check for check in page.report.checks if not check.is_open]
    shown = _table(*page.view.take(others, Priority.DONE, "passed check"))
    return Section(
        "Checks",
        [
            _table(*page.view.take(unpassed, Priority.PIPELINES, "check")),
            Section(f"{counted(len(others), 'check')} passed or skipped", [shown], folded=True),
        ],
    )


def _table(*checks: Check) -> Table:
    rows = [
        (link(code(check.name), check.url or ""), check.outcome, "yes" if check.required else "")
        for check in checks
    ]
    return Table(("Check", "State", "Required"), rows)


def section(page: Page) -> Section:
    expected = page.view.take(expectations(page.report, page.ticks), Priority.PIPELINES, "evidence line")
    table = Table(("Expected", "Evidence"), [(prose(row.expected), _evidence(row)) for row in expected])
    return Section("Evidence", [table], folded=True)


def _evidence(expectation: Expectation) -> str:
    if expectation.evidence:
        return prose(expectation.evidence, 400)
    return phrase("**Open:** {}.", prose(in_short(expectation.open), 400))


def checklist(page: Page) -> Section:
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
