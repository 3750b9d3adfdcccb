"""Can the branch be merged? The issue, the terminal and the JSON all ask this one function."""

from collections.abc import Iterable, Iterator, Sequence, Set

from orchestrator.pipelines.model import RunState
from orchestrator.report.boxes import is_done
from orchestrator.report.model import PullState, Report
from orchestrator.steps.work import Task, Urgency, Work
from orchestrator.values import Value
from orchestrator.words import counted, series

_PULL_REQUEST: dict[PullState | None, str] = {
    "closed": "the pull request is closed",
    "missing": "there is no pull request",
}


class OpenItem(Value):
    kind: str
    title: str
    group: str
    """What it is counted under, such as `2 op regressions`."""


def open_items(report: Report, ticks: Set[str]) -> list[OpenItem]:
    """All that stands in the way of the merge. With nothing here, and only then, it is ready."""
    items = [*_round(report)]
    problem = "it is merged already" if report.merge.is_done else _PULL_REQUEST.get(report.pull_state)
    if problem:
        items.append(OpenItem(kind="pull-request", title=problem.capitalize(), group=problem))
    if report.unreadable:
        items.append(OpenItem(kind="unreadable", title=report.unreadable, group="the commit cannot be read"))
    return [*items, *items_of(report.base.tasks()), *open_work(report.work, ticks)]


def open_work(work: Work, ticks: Set[str] = frozenset()) -> Iterator[OpenItem]:
    yield from items_of(work.tasks_that(Urgency.HOLDS_THE_QUEUE, Urgency.HOLDS_THE_MERGE))
    todos = [todo for todo in work.checklist if not is_done(todo, ticks)]
    group = counted(len(todos), "open checklist item")
    yield from (OpenItem(kind="checklist", title=todo.title, group=group) for todo in todos)


def items_of(tasks: Iterable[Task]) -> Iterator[OpenItem]:
    for task in tasks:
        yield from (OpenItem(kind=task.kind, title=it, group=task.title) for it in task.items or [task.title])


def in_short(items: Sequence[OpenItem]) -> str:
    return series([*dict.fromkeys(item.group for item in items)])


def _round(report: Report) -> Iterator[OpenItem]:
    rows = [row for row in report.pipelines if row.state is not RunState.PASSED]
    if report.state == "blocked" or not report.pipelines or (report.state != "green" and not rows):
        title = report.reason or "No workflow has run yet."
        yield OpenItem(
            kind="blocked" if report.state == "blocked" else "pipeline", title=title, group="not tested"
        )
    if report.has_only_advice:
        title = "No pipeline has tested the branch's build: each pass is advice only"
        yield OpenItem(kind="advice-only", title=title, group="no pipeline has tested the branch's build")
    group = f"{counted(len(rows), 'pipeline')} not passed"
    yield from (OpenItem(kind="pipeline", title=f"{row.name}: {row.state_word}", group=group) for row in rows)
