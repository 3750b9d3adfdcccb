"""Prints headings, paragraphs and blocks, the same in every view."""

from collections.abc import Iterable, Mapping, Sequence

from orchestrator.blocks import terminal
from orchestrator.blocks.model import Block, Bullets, Excerpt, Section
from orchestrator.blocks.view import Priority, View
from orchestrator.branch import IntegrationBranch
from orchestrator.cli import output
from orchestrator.steps.summary import Summary
from orchestrator.steps.work import Todo, Work

_LONGEST_BACKGROUND_LIST = 30
SIGN_OFF = "each commit in your name (Signed-off-by), as the playbook asks for the project's DCO."


def heading(text: str, style: str = "bold") -> None:
    output.say()
    output.say(text, style)


def paragraph(text: str, lead: str = "", style: str | None = None) -> None:
    output.say(terminal.wrapped(text, lead), style)


def fields(texts: Mapping[str, str], indent: int) -> None:
    for label in filter(texts.get, texts):
        paragraph(texts[label], f"{'':{indent}}{label:{max(map(len, texts))}}  ")


def show(blocks: Iterable[Block], *, brief: bool = False) -> None:
    for line, style in terminal.render(blocks, brief=brief):
        output.say(line, style)


def show_summary(summary: Summary) -> None:
    """For a step's own command."""
    view = View({Priority.BACKGROUND: _LONGEST_BACKGROUND_LIST})
    show([*summary.describe(view), checklist_section(Work.of([summary.work()]).checklist)])
    if view.left_out:
        paragraph(f"Not shown: {view.omissions}, which --json lists.")


def show_sign_off(branch: IntegrationBranch) -> None:
    """For the dry run of a command that would commit."""
    if branch.signs_off:
        paragraph(f"Would sign off {SIGN_OFF}")


def checklist_section(todos: Sequence[Todo]) -> Section:
    blocks: list[Block] = []
    todos = [todo for todo in todos if not todo.done]
    for todo in todos:
        blocks += [Bullets(["\n".join(filter(None, (todo.title, todo.detail)))]), Excerpt(todo.command or "")]
    return Section("Checklist", blocks, len(todos))
