"""Can the branch be merged? Only if each thing that is expected of its commit is met by evidence.

The issue, the terminal and the JSON all ask this module. It sees no clock and no service.
"""

from collections.abc import Iterable, Iterator, Sequence, Set

from orchestrator.pipelines.model import RunState
from orchestrator.report.boxes import open_todos
from orchestrator.report.model import Report
from orchestrator.steps.work import Task, Urgency, Work
from orchestrator.values import Value
from orchestrator.words import counted, listing, series


class OpenItem(Value):
    kind: str
    title: str
    group: str
    """What it is counted under, such as `2 op regressions`."""


class Expectation(Value):
    expected: str
    evidence: str | None = None
    """What meets it. Without evidence it is open."""
    open: tuple[OpenItem, ...] = ()


def _met(expected: str, evidence: str) -> Expectation:
    return Expectation(expected=expected, evidence=evidence)


def _open(expected: str, first: OpenItem, *others: OpenItem) -> Expectation:
    return Expectation(expected=expected, open=(first, *others))


def _item(kind: str, problem: str) -> OpenItem:
    return OpenItem(kind=kind, title=problem[0].upper() + problem[1:], group=problem)


def expectations(report: Report, ticks: Set[str]) -> list[Expectation]:
    return [
        _pipelines(report),
        *(_met(f"{waiver.name} passes, if it applies", waiver.why) for waiver in report.waivers),
        *_pull_request(report),
        _base(report),
        _steps(report),
        _checklist(report.work, ticks),
    ]


def open_items(report: Report, ticks: Set[str]) -> list[OpenItem]:
    """All that stands in the way of the merge. With nothing here, and only then, it is ready."""
    return [item for expectation in expectations(report, ticks) for item in expectation.open]


def open_work(work: Work, ticks: Set[str] = frozenset()) -> list[OpenItem]:
    """The part that a plan can tell."""
    return [*_open_tasks(work), *_checklist(work, ticks).open]


def items_of(tasks: Iterable[Task]) -> Iterator[OpenItem]:
    for task in tasks:
        for title in task.items or [task.title]:
            yield OpenItem(kind=task.kind, title=title, group=task.title)


def in_short(items: Sequence[OpenItem]) -> str:
    return series([*dict.fromkeys(item.group for item in items)])


def _pipelines(report: Report) -> Expectation:
    expected = "Every pipeline passes"
    unpassed = [row for row in report.pipelines if row.state is not RunState.PASSED and not row.is_accepted]
    if report.state == "green" and report.passed_on_the_branch and not unpassed:
        passed = listing(sorted(row.name for row in report.passed_on_the_branch))
        return _met(expected, f"{passed} passed on {report.commit[:10]}.")
    if report.is_settled and report.accepted and not unpassed:
        return _met(expected, _with_acceptances(report))
    items = []
    if report.has_only_advice:
        title = "No pipeline has tested the branch's build: each pass is advice only"
        group = "no pipeline has tested the branch's build"
        items.append(OpenItem(kind="advice-only", title=title, group=group))
    elif report.state == "blocked" or not unpassed:
        kind = "blocked" if report.state == "blocked" else "pipeline"
        items.append(
            OpenItem(kind=kind, title=report.reason or "No workflow has run yet.", group="not tested")
        )
    group = f"{counted(len(unpassed), 'pipeline')} not passed"
    if report.state == "blocked" and all(row.state is RunState.WAITING for row in unpassed):
        group = "not tested"
    items += (
        OpenItem(kind="pipeline", title=f"{row.name}: {row.state_word}", group=group) for row in unpassed
    )
    return _open(expected, *items)


def _with_acceptances(report: Report) -> str:
    accepted = listing(
        [f"{failure.id} in {failure.pipeline}, by {failure.by}" for failure in report.accepted], 4
    )
    passed = listing(sorted(row.name for row in report.passed_on_the_branch)) or "No pipeline"
    return f"Failed, and accepted: {accepted}. {passed} passed on {report.commit[:10]}."


def _pull_request(report: Report) -> Iterator[Expectation]:
    expected, head = "An open pull request has this commit", report.pull_checks.head
    if report.merge.is_done:
        yield _open(expected, _item("pull-request", "it is merged already"))
    elif report.pull_state == "open":
        if head in ("", report.commit):
            yield _met(expected, f"It is open, at {report.commit[:10]}.")
        else:
            yield _open(expected, _item("pull-request", f"the pull request is at {head[:10]}"))
        yield _checks(report)
    elif report.pull_state == "closed":
        yield _open(expected, _item("pull-request", "the pull request is closed"))
    elif report.pull_state is not None:
        yield _open(expected, _item("pull-request", "there is no pull request"))


def _checks(report: Report) -> Expectation:
    expected, unknown = "Its checks pass, and no required one is missing", report.pull_checks.unknown
    unpassed = [check for check in report.checks if check.is_open]
    group = f"{counted(len(unpassed), 'check')} not passed"
    items = [
        OpenItem(kind="check", title=f"{check.name}: {check.outcome}", group=group) for check in unpassed
    ]
    if unknown is not None:
        group = "could not check the pull request's checks"
        items.append(OpenItem(kind="checks-unknown", title=f"{group.capitalize()}. {unknown}", group=group))
    if items:
        return _open(expected, *items)
    passed = [check.name for check in report.checks if check.state is RunState.PASSED]
    skipped = [check.name for check in report.checks if check.skipped]
    parts = [f"{listing(passed)} passed." if passed else "Nothing else reports on the commit."]
    if skipped:
        parts.append(f"Skipped: {listing(skipped)}.")
    if not any(check.required for check in report.checks):
        parts.append("The base requires no check.")
    return _met(expected, " ".join(parts))


def _base(report: Report) -> Expectation:
    base = report.base.branch or "its base"
    expected = f"The branch merges into {base}"
    if items := [*items_of(report.base.tasks())]:
        return _open(expected, *items)
    if report.base.behind is None:
        return _open(expected, _item("base-unknown", f"no comparison with {base}"))
    if report.pull_checks.must_catch_up:
        return _open(expected, _item("base-behind", f"it is behind {base}, which GitHub does not allow"))
    return _met(expected, "git finds no conflict, and no pin of the old onnx.")


def _steps(report: Report) -> Expectation:
    expected = "The bump is complete, and breaks no op"
    items = _open_tasks(report.work)
    if report.unreadable:
        items.insert(
            0, OpenItem(kind="unreadable", title=report.unreadable, group="the commit cannot be read")
        )
    if items:
        return _open(expected, *items)
    titles = series([summary.title.lower() for summary in report.summaries.values()])
    return _met(expected, f"Read from {report.commit[:10]}: {titles}.")


def _open_tasks(work: Work) -> list[OpenItem]:
    return [*items_of(work.tasks_that(Urgency.HOLDS_THE_QUEUE, Urgency.HOLDS_THE_MERGE))]


def _checklist(work: Work, ticks: Set[str]) -> Expectation:
    expected = "The checklist is done"
    todos = open_todos(work, ticks)
    group = counted(len(todos), "open checklist item")
    if items := [OpenItem(kind="checklist", title=todo.title, group=group) for todo in todos]:
        return _open(expected, *items)
    if not work.checklist:
        return _met(expected, "It is empty.")
    ticked = sum(not todo.done for todo in work.checklist)
    return _met(expected, f"Of {counted(len(work.checklist), 'item')}, people have ticked {ticked:,}.")
