"""A message for ONNX's release manager, ready to copy. Nothing is filed upstream."""

from collections.abc import Iterator

from orchestrator.blocks.markdown import bullets, fence, folded, join
from orchestrator.blocks.text import code, names, prose
from orchestrator.blocks.view import Priority, View
from orchestrator.failure_kinds import Owner
from orchestrator.report.page import Page
from orchestrator.report.sections.failures import sample
from orchestrator.triage.model import Group
from orchestrator.words import counted


def render(page: Page) -> Iterator[str]:
    failing = page.report.failing_groups
    groups = [group for owner in (Owner.ONNX, Owner.BOTH) for group in failing if group.owner is owner]
    explained = groups[: page.view.limits.get(Priority.CAUSES_IN_FULL)]
    listed = page.view.take(groups[len(explained) :], Priority.CAUSES, "upstream note")
    if explained:
        entries = [block for group in explained for block in _entry(page, group)]
        more = ["#### Also", bullets(map(_line, listed))] if listed else []
        message = join([*_opening(page, groups), *entries, *more])
        yield "### For ONNX's release manager"
        summary = f"A message about {counted(len(groups), 'cause')}, ready to copy. Nothing has been sent."
        yield folded(summary, fence(message, "markdown"))


def _opening(page: Page, groups: list[Group]) -> Iterator[str]:
    report, new = page.report, page.report.bump.new
    failed = {name for group in groups for name in group.pipelines}
    runs = dict.fromkeys(row.tested for row in report.pipelines if row.name in failed)
    if None in runs or not runs:
        yield (
            f"We tested ONNX {prose(new.version)} (commit {code(new.commit)}) in {prose(report.project)} "
            f"at {code(report.commit[:10])}."
        )
    yield from (prose(f"We ran {run.summary}. {run.caution}".strip()) for run in runs if run)
    yield "These failures may need a change in ONNX."


def _line(group: Group) -> str:
    return ": ".join(filter(None, (prose(group.title, 200), names(group.tests, 1))))


def _entry(page: Page, group: Group) -> Iterator[str]:
    facts = {
        "Cause": "in ONNX" if group.owner is Owner.ONNX else "not settled, and may be in either project",
        "Diagnosis": names(group.causes),
        "Ops": names(group.ops, page.view.limits.get(Priority.TESTS)),
        "Tests": names(group.tests, page.view.limits.get(Priority.TESTS)),
    }
    yield f"#### {prose(group.title, 200)}"
    yield bullets(f"{label}: {text}" for label, text in facts.items() if text)
    # On a page of its own, since the cause's entry under Failures has counted what is left out.
    yield from sample(Page(page.report, view=View(page.view.limits)), group)
