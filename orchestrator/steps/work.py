"""What the steps leave to people. A step names another's work by its id, never by its words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import NamedTuple

from orchestrator.values import Value

MANAGER = "Release manager"


class Kind(StrEnum):
    """The kinds of task on which other code decides. Any other text is a kind too."""

    NO_BUMP = "no-bump"
    PATCH_CONFLICT = "patch-conflict"
    OUTDATED_PIN = "pin"
    MISSING_NODE_TESTS = "node-tests"


class Urgency(IntEnum):
    HOLDS_THE_QUEUE = 0
    HOLDS_THE_MERGE = 1
    CAN_FOLLOW = 2


class Task(NamedTuple):
    """Work that stays open until the branch shows that it is done."""

    kind: str
    title: str
    """Such as `2 op regressions`."""
    problem: str
    next_step: str
    who: str | None = None
    """None is the project."""
    items: Sequence[str] = ()
    """A line for each thing that it counts."""
    urgency: Urgency = Urgency.HOLDS_THE_MERGE
    reason: str = ""
    """For a task that holds the queue: one sentence on why the branch cannot build."""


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


class OpWork(NamedTuple):
    """An op that the release brings or changes."""

    name: str
    label: str
    providers: Sequence[str]
    """Those that have work on it."""
    can_follow: bool
    """It has work, and the merge need not wait for it."""


class Replaces(NamedTuple):
    """Takes over another step's work: a to-do by its id, or all work on an op by its label."""

    id: str
    is_done: bool = False


WorkItem = Task | Todo | OpWork | Replaces


@dataclass(frozen=True)
class Work:
    """That of all steps together."""

    tasks: Sequence[Task] = ()
    """Most urgent first."""
    checklist: Sequence[Todo] = ()
    ops: Sequence[OpWork] = ()
    replaced: Mapping[str, Replaces] = field(default_factory=dict)

    @classmethod
    def of(cls, by_step: Iterable[Iterable[WorkItem]]) -> "Work":
        """A later step's tasks come first, since it sees the result of the others."""
        tasks: list[Task] = []
        todos: dict[str, Todo] = {}
        ops: list[OpWork] = []
        replaced: dict[str, Replaces] = {}
        for items in map(list, by_step):
            tasks[:0] = (item for item in items if isinstance(item, Task))
            ops += (item for item in items if isinstance(item, OpWork))
            for item in items:
                if isinstance(item, Replaces):
                    replaced[item.id] = item
                    todos.pop(item.id, None)
            for item in items:
                if isinstance(item, Todo):
                    todos.setdefault(item.id, item)
        return cls(
            sorted(tasks, key=lambda task: task.urgency),
            sorted(todos.values(), key=lambda todo: (todo.done, todo.waits)),
            ops,
            replaced,
        )

    def tasks_that(self, *urgencies: Urgency) -> list[Task]:
        return [task for task in self.tasks if task.urgency in urgencies]

    def has(self, kind: str) -> bool:
        return any(task.kind == kind for task in self.tasks)

    @property
    def blocked_reason(self) -> str | None:
        """Why the branch cannot build as it stands. Nothing is queued then."""
        return next((task.reason for task in self.tasks_that(Urgency.HOLDS_THE_QUEUE)), None)
