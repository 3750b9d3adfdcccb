"""What the steps leave to people. A step names another's work by its id, never by its words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from functools import cached_property
from typing import NamedTuple, TypeVar

from orchestrator.blocks.model import Block
from orchestrator.blocks.text import code, phrase, series_of
from orchestrator.upstream.commits import TracedCommit
from orchestrator.values import Value

MANAGER = "Release manager"
_MOST_OPS = 4


class Kind(StrEnum):
    """The kinds of task on which other code decides. Any other text is a kind too."""

    NO_BUMP = "no-bump"
    PATCH_CONFLICT = "patch-conflict"
    MISSING_NODE_TESTS = "node-tests"
    PREFLIGHT = "preflight"
    EXPECTED_FAILURE = "expected-failure"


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
    ops: Sequence[str] = ()
    """The labels that end `problem`. `Work.tasks` adds them, so that each is named once."""


class Todo(Value):
    """An item of the checklist, which a person ticks."""

    id: str
    """The same in every run, so that a ticked box stays ticked."""
    holds_for: str = ""
    """A digest of what it is about. A tick lapses when that changes."""
    is_renewed: bool = False
    """What it is about has changed since the integration began."""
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


class Reregistered(NamedTuple):
    """An op whose old kernel the branch has registered for the new version."""

    label: str


class NotReregistered(NamedTuple):
    """An op whose old kernel `integrate kernels` will not register for the new version."""

    label: str
    provider: str
    advice: str
    """What to do instead. The command that defers the op follows it."""


class StaleFile(Value):
    """A generated file that is known to be out of date."""

    path: str
    reason: str
    command: str | None
    """`None` when a person has to write it."""


class Replaces(NamedTuple):
    """Takes over another step's work: a to-do by its id, or all work on an op by its label."""

    id: str
    is_done: bool = False


class Doubt(NamedTuple):
    """Why a pipeline that passes need not have run the node tests of the pinned onnx."""

    why: str
    next_step: str
    is_about_the_build: bool = False
    """The build need not hold that onnx, so a failure says nothing of it either."""
    todo: str | None = None
    """The id of the to-do that settles it."""
    only_on_build_machines: bool = False


class Untested(NamedTuple):
    """The changed ops of which the project runs no node test. Without this item that is not known."""

    labels: Sequence[str]


class OnnxBug(NamedTuple):
    """A fault that a step has shown in onnx itself. It makes the answer no-go."""

    title: str
    error: str
    brought_by: TracedCommit | None
    evidence: Sequence[Block]
    """For the message to ONNX: the whole error, and how to reproduce it."""


WorkItem = (
    OnnxBug | Task | Todo | OpWork | Reregistered | NotReregistered | StaleFile | Replaces | Doubt | Untested
)


_Item = TypeVar("_Item")


def _naming_each_op_once(tasks: Iterable[Task]) -> Iterator[Task]:
    named: set[str] = set()
    for task in tasks:
        if not task.ops:
            yield task
            continue
        labels = [*dict.fromkeys(task.ops)]
        # A task whose ops are all named above repeats them, or it would not say what it is about.
        shown = ([label for label in labels if label not in named] or labels)[:_MOST_OPS]
        parts: list[str] = [code(label) for label in shown]
        if len(shown) < len(labels):
            parts.append(f"{len(labels) - len(shown):,} more")
        named.update(shown)
        yield task._replace(problem=phrase("{} {}", task.problem, series_of(parts)))


@dataclass(frozen=True)
class Work:
    """That of all steps together."""

    by_step: Sequence[Sequence[WorkItem]]

    @classmethod
    def of(cls, by_step: Iterable[Iterable[WorkItem]]) -> "Work":
        return cls([list(items) for items in by_step])

    def every(self, kind: type[_Item]) -> list[_Item]:
        return [item for items in self.by_step for item in items if isinstance(item, kind)]

    @cached_property
    def tasks(self) -> Sequence[Task]:
        """Most urgent first, and then the last step's, since it sees the result of the others."""
        tasks = sorted(Work(self.by_step[::-1]).every(Task), key=lambda task: task.urgency)
        return [*_naming_each_op_once(tasks)]

    @property
    def checklist(self) -> list[Todo]:
        """A step replaces those of earlier steps. Of two with one id, the first stands."""
        todos: dict[str, Todo] = {}
        for step in (Work([items]) for items in self.by_step):
            for id_ in step.replaced:
                todos.pop(id_, None)
            for todo in step.every(Todo):
                todos.setdefault(todo.id, todo)
        return sorted(todos.values(), key=lambda todo: (todo.done, todo.waits))

    @property
    def ops(self) -> list[OpWork]:
        return self.every(OpWork)

    @property
    def replaced(self) -> dict[str, Replaces]:
        return {item.id: item for item in self.every(Replaces)}

    def tasks_that(self, *urgencies: Urgency) -> list[Task]:
        return [task for task in self.tasks if task.urgency in urgencies]

    def has(self, kind: str) -> bool:
        return any(task.kind == kind for task in self.tasks)

    @property
    def blocked_reason(self) -> str | None:
        """Why the branch cannot build as it stands. Nothing is queued then."""
        return next((task.reason for task in self.tasks_that(Urgency.HOLDS_THE_QUEUE)), None)
