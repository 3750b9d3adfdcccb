"""The first screen: can we merge, and if not, who does what."""

from collections.abc import Iterator

from orchestrator.blocks.markdown import table
from orchestrator.blocks.text import code, link, names, prose
from orchestrator.blocks.view import Priority
from orchestrator.failure_kinds import Owner
from orchestrator.pipelines.model import RunState
from orchestrator.report.closing import reverted_headline
from orchestrator.report.model import SKIPPED, Report
from orchestrator.report.owners import by_owner
from orchestrator.report.page import Page
from orchestrator.report.readiness import in_short
from orchestrator.report.sections.failures import reach
from orchestrator.steps.work import MANAGER, Task, Urgency
from orchestrator.triage.model import Group
from orchestrator.words import counted, series

_MOST_ROWS = 6
Row = tuple[str, str, str]
"""Who, the problem and the next step, in Markdown."""


def render(page: Page) -> Iterator[str]:
    report = page.report
    yield f"## {headline(page)}"
    yield _subject(report)
    yield prose(report.reason)
    if page.view.limits.get(Priority.TASKS) != 0:
        yield table(("Who", "Problem", "Next step"), tasks(page))
    yield progress(report)


def headline(page: Page) -> str:
    report = page.report
    total = counted(len(report.pipelines), "pipeline")
    failed, passed = (len(report.pipelines_in(state)) for state in (RunState.FAILED, RunState.PASSED))
    if report.merge.is_done:
        return "🎉 The branch is merged: `integrate finish` closes this out"
    if report.merge.reverted_by and report.pull_state == "missing":
        return reverted_headline(report.merge.reverted_by)
    if not (items := page.open_items):
        if advice := passed - len(report.passed_on_the_branch):
            tested = counted(passed - advice, "pipeline")
            return f"✅ Ready to merge: {tested} passed, and {advice:,} more as advice only"
        return f"✅ Ready to merge: {'all ' if passed > 1 else ''}{total} passed"
    if report.state == "blocked":
        return "⛔ Not ready to merge: blocked"
    if report.state == "running":
        finished = sum(row.state.is_finished for row in report.pipelines)
        so_far = f", {failed:,} failed" if failed else ""
        counts = (
            f"{finished:,} of {total} finished{so_far}" if report.pipelines else "no pipeline has started"
        )
        return f"⏳ Not ready to merge yet: {counts}"
    if report.state == "failed":
        unpassed = sum(row.state is not RunState.PASSED for row in report.pipelines)
        outcome = f"{failed:,} of {total} failed" if failed else f"{unpassed:,} of {total} did not pass"
        return f"❌ Not ready to merge: {outcome}"
    if work := [item for item in items if item.kind != "pipeline"]:
        return f"⚠️ Green, but not done: {in_short(work)}"
    return f"⚠️ Green, but only {passed:,} of {total} ran"


def progress(report: Report) -> str:
    """The pipelines by state, and what changed since the previous commit."""
    parts = {"Pipelines": report.tally, "Causes since the previous commit": report.changes_tally}
    return " ".join(f"**{label}:** {text}." for label, text in parts.items() if text)


def tasks(page: Page) -> list[Row]:
    """Most pressing first. Failures give way, so that the other kinds of work are always named."""
    report = page.report
    first, open_tasks, hints = (
        [_step_row(report, task) for task in report.work.tasks_that(urgency)] for urgency in Urgency
    )
    first[:0] = [(MANAGER, prose(it.problem), prose(it.next_step)) for it in report.base.tasks()]
    last = [*_pipeline_tasks(report), *open_tasks]
    if report.pull_state == "closed":
        first.append(
            (MANAGER, "**The pull request is closed**", "Reopen it, or open another from the branch.")
        )
    if todos := page.open_todos:
        problem = f"**{counted(len(todos), 'open checklist item')}**"
        lead = "Later: " if todos[0].waits else "First: " if todos[1:] else ""
        last.append((MANAGER, problem, f"{lead}{prose(todos[0].title, 160)}"))
    alike: dict[tuple[Owner, str], list[Group]] = {}
    for group in page.report.failing_groups:
        alike.setdefault((group.owner, group.next_step), []).append(group)
    batches = list(alike.values())
    room = max(_MOST_ROWS - len(first) - len(last), 3)
    shown = batches if len(batches) <= room else batches[: room - 1]
    failures = [_failure_task(page, batch) for batch in shown]
    if rest := [group for batch in batches[len(shown) :] for group in batch]:
        owners = ", ".join(sorted({page.owner_name(group.owner) for group in rest}))
        problem = f"**{counted(len(rest), 'more cause')}**<br>{reach(rest)}"
        failures.append((owners, problem, "See Failures, below."))
    # In code, since a mention in the report would notify beside the comment that does.
    owned = [
        (code(owner), f"Owner of {things}", "See each one's line, below.")
        for owner, things in by_owner(report.owners).items()
    ]
    return first + failures + last + hints + owned


def _step_row(report: Report, task: Task) -> Row:
    return prose(task.who or report.project), prose(task.problem), prose(task.next_step)


def _subject(report: Report) -> str:
    old, new, distance = report.old, report.new, report.base.distance(roughly=True)
    parts = [
        f"ONNX {prose(old.version)} → **{prose(new.version)}** in {prose(report.project)}",
        code(report.ref),
        f"{code(report.branch)} at {code(report.commit[:10])}",
        f"{distance} {code(report.base.branch or '')}" if distance else "",
        link("pull request", report.pull_url) if report.pull_url else "",
    ]
    return " · ".join(filter(None, parts))


def _failure_task(page: Page, groups: list[Group]) -> Row:
    """For causes with one owner and one next step."""
    titles = series([f"**{prose(group.title, 120)}**" for group in groups], 3)
    owner, step = page.owner_name(groups[0].owner), groups[0].next_step
    return (owner, f"{titles}<br>{reach(groups)}", prose(step, 240))


def _pipeline_tasks(report: Report) -> Iterator[Row]:
    explained = {name for group in report.failing_groups for name in group.pipelines}
    unexplained = [row for row in report.pipelines if row.name not in explained]
    for word, problem, step in (
        ("failed", "Failed, with no cause read", "See why under Pipelines, or open the run."),
        ("cancelled", "Ended without a result", "Re-queue, with the boxes under Pipelines."),
        (SKIPPED, "Skipped, so untested", "Check that the merge does not depend on what was skipped."),
    ):
        if rows := [row.name for row in unexplained if row.state_word == word]:
            yield (MANAGER, f"**{problem}:** {names(rows, 3)}", step)
    if report.has_only_advice:
        step = "Add a pipeline that builds the branch, or give the conformance pipeline's `python` its build."
        yield (MANAGER, "**Each pass is advice only**", step)
    if held := [row.name for row in report.pipelines if row.awaits_approval]:
        yield ("A maintainer", f"**Awaiting approval:** {names(held, 3)}", "Open and approve the runs.")
