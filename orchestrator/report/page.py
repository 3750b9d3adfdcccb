"""How much a rendering shows, and what it has left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from orchestrator.bump.model import Todo
from orchestrator.report.boxes import todo_id
from orchestrator.report.model import Report
from orchestrator.triage.model import Owner

T = TypeVar("T")


@dataclass(frozen=True)
class Detail:
    """How many of each thing to show. None is all."""

    extras: int | None = None
    """Entries in each list of background, such as older gaps or changed files."""
    lines: int | None = None
    """Of each excerpt."""
    tests: int | None = None
    """Per cause."""
    explained: int | None = None
    """Causes with a section of their own."""
    listed: int | None = None
    """Further causes, with a row each."""
    ops: int | None = None
    pipelines: int | None = None
    boxes: int | None = None
    actions: int = 6
    """Rows of the first table."""


FULL = Detail()

# The least useful goes first, and the boxes last, since they are controls.
LADDER = (
    Detail(extras=300, lines=40, tests=4000, explained=60, listed=300, ops=300, pipelines=1000),
    Detail(extras=200, lines=30, tests=1000, explained=30, listed=300, ops=300, pipelines=1000),
    Detail(extras=30, lines=20, tests=200, explained=30, listed=200, ops=300, pipelines=200),
    Detail(extras=10, lines=12, tests=50, explained=20, listed=100, ops=200, pipelines=120),
    Detail(extras=5, lines=8, tests=20, explained=12, listed=50, ops=120, pipelines=60),
    Detail(extras=0, lines=6, tests=10, explained=8, listed=25, ops=60, pipelines=20),
    Detail(extras=0, lines=6, tests=10, explained=8, listed=25, ops=60, pipelines=20, boxes=700),
    Detail(extras=0, lines=6, tests=10, explained=8, listed=25, ops=60, pipelines=20, boxes=400),
    Detail(extras=0, lines=4, tests=5, explained=5, listed=10, ops=30, pipelines=10, boxes=200),
    Detail(extras=0, lines=2, tests=3, explained=2, listed=5, ops=10, pipelines=5, boxes=40),
    Detail(extras=0, lines=0, tests=0, explained=0, listed=0, ops=0, pipelines=0, boxes=5, actions=3),
    Detail(extras=0, lines=0, tests=0, explained=0, listed=0, ops=0, pipelines=0, boxes=0, actions=0),
)


@dataclass(frozen=True)
class Page:
    report: Report
    ticks: frozenset[str] = frozenset()
    detail: Detail = FULL
    left_out: Counter[str] = field(default_factory=Counter)
    """By the noun for the thing."""

    def take(self, items: Sequence[T], limit: int | None, noun: str) -> Sequence[T]:
        shown = items[:limit]
        if len(shown) < len(items):
            self.left_out[noun] += len(items) - len(shown)
        return shown

    def extras(self, items: Sequence[T], noun: str) -> Sequence[T]:
        return self.take(items, self.detail.extras, noun)

    @property
    def open_todos(self) -> list[Todo]:
        return [todo for todo in self.report.checklist if todo_id(todo) not in self.ticks]

    def owner_name(self, owner: Owner) -> str:
        """Plain text."""
        project = self.report.project
        known = {Owner.ONNX: "ONNX", Owner.RUNTIME: project, Owner.BOTH: "Both projects"}
        return known.get(owner, "Infrastructure")
