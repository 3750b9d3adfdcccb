"""The first screen: can we merge, and if not, who does what."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from orchestrator.blocks.markdown import open_words
from orchestrator.blocks.model import Block, Section, Table
from orchestrator.blocks.text import Text, code, joined, lines, link, names, phrase, prose, series_of
from orchestrator.blocks.view import Priority
from orchestrator.failure_kinds import Owner
from orchestrator.pipelines.model import RunState
from orchestrator.preflight.summary import preflight_in
from orchestrator.report.closing import reverted_headline
from orchestrator.report.model import SKIPPED, Report
from orchestrator.report.owners import by_owner
from orchestrator.report.page import Page
from orchestrator.report.readiness import in_short
from orchestrator.report.sections.failures import reach
from orchestrator.steps.work import MANAGER, Todo, Urgency
from orchestrator.triage.description import title_of
from orchestrator.triage.model import Group
from orchestrator.words import counted

_COLUMNS = ("Who", "Problem", "Next step")
_MOST_WORDS = 350
_MOST_ROWS = 6
_NAMED_CAUSES = 3
_ROWS_KEPT_FOR_FAILURES = 3


class Row(NamedTuple):
    who: str
    problem: str
    next_step: str


def section(page: Page) -> Section:
    report = page.report
    blocks: list[Block] = [_subject(report), report.reason]
    if page.view.limits.get(Priority.TASKS) != 0:
        rows = _rows(page)
        room = _MOST_WORDS - open_words(blocks)
        fitting = sum(words <= room for words in accumulate(open_words(row) for row in rows))
        rest = Section(f"{len(rows) - fitting:,} more", [Table(_COLUMNS, rows[fitting:])], folded=True)
        blocks += [Table(_COLUMNS, rows[:fitting]), rest]
    tally = progress(report)
    if tally and report.is_under_way:
        tally = phrase("{} That is as of the last news: `integrate status` is up to date.", tally)
    return Section(headline(page), [*blocks, tally])


def headline(page: Page) -> str:
    accepted = page.report.accepted
    return f"{_verdict(page)} ({counted(len(accepted), 'failure')} accepted)" if accepted else _verdict(page)


def _verdict(page: Page) -> str:
    report = page.report
    if report.merge.is_done:
        return "🎉 The branch is merged: `integrate finish` closes this out"
    if report.merge.reverted_by and report.pull_state == "missing":
        return reverted_headline(report.merge.reverted_by)
    if not page.open_items:
        return f"✅ Ready to merge: {_what_passed(report)}"
    if report.state == "blocked":
        return "⛔ Not ready to merge: blocked"
    if report.state == "running":
        return f"⏳ Not ready to merge yet: {_so_far(report)}"
    total, passed = counted(len(report.pipelines), "pipeline"), len(report.pipelines_in(RunState.PASSED))
    if report.state == "failed" and not report.is_settled:
        if failed := len(report.pipelines_in(RunState.FAILED)):
            return f"❌ Not ready to merge: {failed:,} of {total} failed"
        return f"❌ Not ready to merge: {len(report.pipelines) - passed:,} of {total} did not pass"
    if failed := sum(check.state is RunState.FAILED for check in report.checks):
        return f"❌ Not ready to merge: {counted(failed, 'check')} failed"
    if report.state == "failed":
        return f"⚠️ Not done: {in_short(page.open_items)}"
    if work := [item for item in page.open_items if item.kind != "pipeline"]:
        return f"⚠️ Green, but not done: {in_short(work)}"
    return f"⚠️ Green, but only {passed:,} of {total} ran"


def _what_passed(report: Report) -> str:
    passed, on_the_branch = len(report.pipelines_in(RunState.PASSED)), len(report.passed_on_the_branch)
    if report.accepted:
        return f"{on_the_branch:,} of {counted(len(report.pipelines), 'pipeline')} passed"
    if advice := passed - on_the_branch:
        return f"{counted(on_the_branch, 'pipeline')} passed, and {advice:,} more as advice only"
    total = counted(len(report.pipelines), "pipeline")
    return f"all {total} passed" if passed > 1 else f"{total} passed"


def _so_far(report: Report) -> str:
    if not report.pipelines:
        return "no pipeline has started"
    text = "the pipelines are under way"  # a count would soon be out of date
    if failed := len(report.pipelines_in(RunState.FAILED)):
        text += f", {failed:,} failed"
    return text


def progress(report: Report) -> Text:
    """The pipelines by state, and what changed since the previous commit."""
    preflight = preflight_in(report.summaries)
    parts = {
        "Preflight": preflight.tally if preflight else "",
        "Pipelines": report.tally,
        "Causes since the previous commit": report.changes_tally,
    }
    return joined(" ", [phrase("**{}:** {}.", label, text) for label, text in parts.items() if text])


def _subject(report: Report) -> Text:
    parts = [
        phrase("ONNX {} → **{}** in {}", report.old.version, report.new.version, report.project),
        code(report.ref),
        phrase("{} at {}", code(report.branch), code(report.commit[:10])),
    ]
    if distance := report.base.distance(roughly=True):
        parts.append(phrase("{} {}", distance, code(report.base.branch or "")))
    if report.pull_url:
        parts.append(link("pull request", report.pull_url))
    return joined(" · ", parts)


def _rows(page: Page) -> list[Row]:
    """Most pressing first. Failures are the rows that give way, so that all other work is always named."""
    report = page.report
    first = [Row(MANAGER, task.problem, task.next_step) for task in report.base.tasks()]
    first += _rows_of_steps(report, Urgency.HOLDS_THE_QUEUE)
    if report.pull_state == "closed":
        problem = phrase("**The pull request is closed**")
        first.append(Row(MANAGER, problem, "Reopen it, or open another from the branch."))
    last = [
        *_rows_of_pipelines(report),
        *_rows_of_the_pull_request(report),
        *_rows_of_steps(report, Urgency.HOLDS_THE_MERGE),
    ]
    if todos := page.open_todos:
        last.append(_row_of_checklist(todos))
    room = max(_MOST_ROWS - len(first) - len(last), _ROWS_KEPT_FOR_FAILURES)
    # Owners are in code spans: a comment notifies them, and a mention here would do so again.
    owners = [
        Row(code(owner), phrase("Owner of {}", things), "See each one's line, below.")
        for owner, things in by_owner(report.owners).items()
    ]
    return [
        *first,
        *_rows_of_failures(page, room),
        *last,
        *_rows_of_steps(report, Urgency.CAN_FOLLOW),
        *owners,
    ]


def _rows_of_steps(report: Report, urgency: Urgency) -> list[Row]:
    return [
        Row(task.who or report.project, task.problem, task.next_step)
        for task in report.work.tasks_that(urgency)
    ]


def _row_of_checklist(todos: Sequence[Todo]) -> Row:
    step = prose(todos[0].title, 160)
    if todos[0].waits:
        step = phrase("Later: {}", step)
    elif len(todos) > 1:
        step = phrase("First: {}", step)
    return Row(MANAGER, phrase("**{}**", counted(len(todos), "open checklist item")), step)


def _rows_of_failures(page: Page, room: int) -> Iterator[Row]:
    """Causes with the same owner and next step share a row."""
    alike: dict[tuple[Owner, str], list[Group]] = {}
    for group in page.report.unaccepted_groups:
        alike.setdefault((group.owner, group.next_step), []).append(group)
    batches = list(alike.values())
    shown = batches if len(batches) <= room else batches[: room - 1]
    for groups in shown:
        named = [phrase("**{}**", title_of(group, 120)) for group in groups[:_NAMED_CAUSES]]
        titles = series_of([*named, *(group.title for group in groups[_NAMED_CAUSES:])], _NAMED_CAUSES)
        yield Row(
            page.owner_name(groups[0].owner), lines([titles, reach(groups)]), prose(groups[0].next_step, 240)
        )
    if rest := [group for groups in batches[len(shown) :] for group in groups]:
        owners = joined(", ", sorted({page.owner_name(group.owner) for group in rest}))
        title = phrase("**{}**", counted(len(rest), "more cause"))
        yield Row(owners, lines([title, reach(rest)]), "See Failures, below.")


def _rows_of_the_pull_request(report: Report) -> Iterator[Row]:
    if report.pull_state != "open":
        return
    again = "Then run `integrate report`."
    for states, problem, step in (
        (
            (RunState.FAILED, RunState.CANCELLED),
            "Checks that did not pass",
            "Follow their links under Checks.",
        ),
        ((RunState.QUEUED, RunState.RUNNING), "Checks under way", f"Wait for them. {again}"),
        ((RunState.WAITING,), "Required checks that have not reported", f"See that they start. {again}"),
    ):
        if checks := [check.name for check in report.checks if check.is_open and check.state in states]:
            yield Row(MANAGER, phrase("**{}:** {}", problem, names(checks, 3)), step)
    if unknown := report.pull_checks.unknown:
        yield Row(MANAGER, phrase("**Could not check** what others report on the commit"), prose(unknown))
    if report.pull_checks.must_catch_up:
        step = "Run `integrate refresh`, then `integrate REF`."
        yield Row(MANAGER, phrase("**The base takes only a branch that is up to date**"), step)


def _rows_of_pipelines(report: Report) -> Iterator[Row]:
    explained = {name for group in report.failing_groups for name in group.pipelines}
    unexplained = [row for row in report.pipelines if row.name not in explained and not row.left_jobs_out]
    for word, problem, step in (
        ("failed", "Failed, with no cause read", "See why under Pipelines, or open the run."),
        ("cancelled", "Ended without a result", "Re-queue, with the boxes under Pipelines."),
        (SKIPPED, "Skipped, so untested", "Have it run, or name it in `may_skip` under `[github]`."),
    ):
        if pipelines := [row.name for row in unexplained if row.state_word == word]:
            yield Row(MANAGER, phrase("**{}:** {}", problem, names(pipelines, 3)), step)
    if left_out := [row.name for row in report.pipelines if row.left_jobs_out]:
        step = "Have that job run again. If it never can, rename or remove it in a new commit."
        yield Row(MANAGER, phrase("**Skipped a job that has yet to pass:** {}", names(left_out, 3)), step)
    if idle := [row.name for row in report.pipelines if row.was_not_started]:
        step = "Push a commit that starts it, or re-run its last run if that failed. Or disable or remove it."
        yield Row(MANAGER, phrase("**Not started by this commit:** {}", names(idle, 3)), step)
    if report.has_only_advice:
        step = "Add a pipeline that builds the branch, or give the conformance pipeline's `python` its build."
        yield Row(MANAGER, phrase("**Each pass is advice only**"), step)
    if held := [row.name for row in report.pipelines if row.awaits_approval]:
        yield Row(
            "A maintainer", phrase("**Awaiting approval:** {}", names(held, 3)), "Open and approve the runs."
        )
