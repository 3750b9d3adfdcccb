"""The answer for ONNX's release manager, also as a message to copy. Nothing is filed upstream."""

from collections.abc import Iterator

from orchestrator.blocks import markdown
from orchestrator.blocks.text import prose
from orchestrator.blocks.view import Priority, View
from orchestrator.report.answer import answer_of, logged_groups
from orchestrator.report.page import Page
from orchestrator.report.sections.failures import sample


def render(page: Page) -> Iterator[str]:
    answer, explained = answer_of(page.report), page.view.limits.get(Priority.CAUSES_IN_FULL)
    yield "## For ONNX's release manager"
    yield answer.headline
    yield markdown.render([*answer.fixes(page.view), *answer.evidence(page.view)], level=3)
    if explained != 0 and (answer.verdict != "not known yet" or answer.unsettled):
        # On a page of its own, since what is left out has been counted.
        copy = Page(page.report, view=View(page.view.limits))
        message = [answer.headline, markdown.render(answer.blocks(copy.view), level=4)]
        for group in logged_groups(page.report)[:explained]:
            message += [f"#### {prose(group.title, 200)}", *sample(copy, group)]
        text = markdown.fence(markdown.join(message), "markdown")
        yield markdown.folded("The whole answer, ready to copy. Nothing has been sent.", text)
