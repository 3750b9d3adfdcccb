"""A message for ONNX's release manager, ready to copy. Nothing is filed upstream."""

from collections.abc import Iterator

from orchestrator.report.markdown import bullets, code, count, fence, folded, join, names, prose
from orchestrator.report.page import Page
from orchestrator.report.sections.failures import by_urgency, sample
from orchestrator.triage.model import Group, Owner


def render(page: Page) -> Iterator[str]:
    groups = by_urgency(it for it in page.report.failing_groups if it.owner in (Owner.ONNX, Owner.BOTH))
    if shown := page.take(groups, page.detail.explained, "upstream note"):
        message = join([_opening(page), *(block for group in shown for block in _entry(page, group))])
        yield "### For ONNX's release manager"
        summary = f"A message about {count(len(groups), 'cause')}, ready to copy. Nothing has been sent."
        yield folded(summary, fence(message, "markdown"))


def _opening(page: Page) -> str:
    report = page.report
    return (
        f"Testing ONNX {prose(report.bump.new.version)} ({code(report.ref)}, commit "
        f"{code(report.bump.new.commit)}) in {prose(report.project)} at {code(report.commit[:10])} "
        "gave these failures, which seem to need a change in ONNX."
    )


def _entry(page: Page, group: Group) -> Iterator[str]:
    # What the cause's own section lacks is counted there.
    uncounted = Page(page.report, detail=page.detail)
    facts = {
        "Ops": names(group.ops, page.detail.tests),
        "Tests": names(group.tests, page.detail.tests),
        "Diagnosis": names(group.causes),
        "Suggested": prose(group.next_step),
    }
    yield f"#### {prose(group.title, 200)}"
    yield bullets(f"{label}: {text}" for label, text in facts.items() if text)
    yield from sample(uncounted, group)
