"""A step's result. Its fields are the JSON, and its blocks the terminal view and the issue's section."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, ClassVar, NamedTuple, Self

from orchestrator.blocks.model import Block, Bullets
from orchestrator.blocks.view import Priority, View
from orchestrator.values import Value

MANAGER = "Release manager"
_FILE_NAME = re.compile(r"[\w-]+\.[a-z]+\b(?!\S*:\d)")  # `file:line` is about that line alone


class Todo(Value):
    """An item of the checklist, which a person ticks."""

    id: str
    """The same in every run, so that a ticked box stays ticked."""
    title: str
    detail: str | None = None
    command: str | None = None
    done: bool = False
    """The branch shows that it is."""
    waits: bool = False
    """It cannot be done yet."""

    @property
    def file_name(self) -> str | None:
        found = _FILE_NAME.search(self.title)
        return found[0] if found else None


class Task(NamedTuple):
    """Work that no tick settles."""

    kind: str
    title: str
    """Such as `2 op regressions`."""
    problem: str
    next_step: str
    who: str | None = None
    """None is the project."""
    items: Sequence[str] = ()
    """A line for each thing that it counts."""


class Summary(Value):
    """It goes into a shared issue, so it holds no time and no path of one machine."""

    title: ClassVar[str]
    is_background: ClassVar[bool] = False
    """In the issue it comes after the pipelines and the checklist."""
    is_in_every_plan: ClassVar[bool] = False
    """Also in that of a run which only resumes."""

    warnings: tuple[str, ...] = ()

    def blocks(self, view: View) -> Iterator[Block]:
        raise NotImplementedError

    def for_reviewers(self) -> Iterator[Block]:
        """What the pull request's description says of this step."""
        yield from ()

    def todos(self) -> Sequence[Todo]:
        return ()

    def replaces(self, todo: Todo) -> bool:
        """Whether another step's to-do leaves the checklist, because this step does it or lists it."""
        return False

    def has_done(self, todo: Todo) -> bool:
        """Whether nothing is left of another step's to-do."""
        return False

    @property
    def deferred_ops(self) -> Set[str]:
        """Labels, such as `Cast-24`, of the ops that the merge goes ahead without."""
        return frozenset()

    def without_ops(self, labels: Set[str]) -> Self:
        """With these deferred ops taken off its open work."""
        return self

    def beside(self, others: Mapping[str, "Summary"]) -> Self:
        """As it stands in the whole job, where it can draw on the other steps' summaries, by name."""
        return self

    def tasks(self) -> Iterator[Task]:
        """Those that stand in the way of the merge."""
        yield from ()

    def hints(self) -> Iterator[Task]:
        """Work that does not stand in the way of the merge, and still belongs on the first screen."""
        yield from ()

    @property
    def blocked_reason(self) -> str | None:
        """Why the branch cannot build as it stands. Nothing is queued then."""
        return None

    def describe(self, view: View) -> list[Block]:
        return [Bullets(view.take(self.warnings, Priority.WORK, "warning")), *self.blocks(view)]

    def as_json(self) -> dict[str, Any]:
        renamed = {"old": "from", "new": "to"}
        return {renamed.get(key, key): value for key, value in self.model_dump(mode="json").items()}


def reconciled(summaries: Mapping[str, Summary]) -> dict[str, Summary]:
    """What the plan and the report show: each summary in the light of the others."""
    deferred = {label for summary in summaries.values() for label in summary.deferred_ops}
    return {name: summary.without_ops(deferred).beside(summaries) for name, summary in summaries.items()}


class Work(NamedTuple):
    blocking: list[Task]
    """Nothing is queued until these are done."""
    tasks: list[Task]
    hints: list[Task]


def work_of(summaries: Sequence[Summary]) -> Work:
    """The last step's first, since it sees the result of the others."""
    work = Work([], [], [])
    for summary in reversed(summaries):
        (work.blocking if summary.blocked_reason else work.tasks).extend(summary.tasks())
        work.hints.extend(summary.hints())
    return work


def checklist(summaries: Sequence[Summary]) -> list[Todo]:
    """Every step's to-dos. Playbooks can give two steps one for the same file, and the first then stands."""
    todos: list[Todo] = []
    for summary in summaries:
        covered = {todo.file_name for todo in todos} - {None}
        others = [other for other in summaries if other is not summary]
        todos += [
            todo
            for todo in summary.todos()
            if todo.file_name not in covered and not any(other.replaces(todo) for other in others)
        ]
    return sorted(todos, key=lambda todo: (todo.done, todo.waits))
