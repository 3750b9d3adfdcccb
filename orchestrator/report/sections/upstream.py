"""The answer for ONNX's release manager, also as a message to copy. Nothing is filed upstream."""

from orchestrator.blocks.model import Block, Copyable, Section
from orchestrator.blocks.view import Priority, View
from orchestrator.report.answer import answer_of, logged_groups
from orchestrator.report.page import Page
from orchestrator.steps.work import OnnxBug
from orchestrator.tracing.answer import Answer
from orchestrator.triage.description import sample_of, title_of


def section(page: Page) -> Section:
    answer = answer_of(page.report, page.ticks)
    grounds = Section("What this rests on", [*answer.evidence(page.view)], folded=True)
    blocks = [answer.headline, *answer.fixes(page.view), grounds]
    has_room = page.view.limits.get(Priority.CAUSES_IN_FULL) != 0
    if has_room and (answer.verdict == "no-go" or answer.unsettled):
        title = "The whole answer, ready to copy. Nothing has been sent."
        blocks.append(Section(title, [Copyable(_message(page, answer))], folded=True))
    return Section("For ONNX's release manager", blocks)


def _message(page: Page, answer: Answer) -> list[Block]:
    view = View(page.view.limits)  # a view of its own, so that what is left out is not counted twice
    groups = logged_groups(page.report)[: view.limits.get(Priority.CAUSES_IN_FULL)]
    samples = [Section(title_of(group), sample_of(group, view)) for group in groups]
    bugs = [Section(bug.title, bug.evidence) for bug in page.report.work.every(OnnxBug)]
    return [*answer.in_full(view), *bugs, *samples]
