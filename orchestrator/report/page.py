"""How much a rendering shows, and what it has left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import TypeVar

from orchestrator.bump.model import Todo
from orchestrator.failure_kinds import Owner
from orchestrator.report.boxes import todo_id
from orchestrator.report.model import Report

T = TypeVar("T")


@dataclass(frozen=True)
class Detail:
    """How many of each thing to show. None is all."""

    extras: int | None = None
    """Entries in each list of background, such as older gaps or changed files."""
    settled: int | None = None
    """Pipelines that passed, and ops and kernels that need nothing."""
    lines: int | None = None
    """Of each excerpt."""
    explained: int | None = None
    """Causes with a section of their own."""
    tests: int | None = None
    """Per cause."""
    listed: int | None = None
    """Further causes, with a row each."""
    work: int | None = None
    """Entries in each list of work, such as ops, kernel edits or patch conflicts."""
    pipelines: int | None = None
    """Rows for those that have not passed."""
    boxes: int | None = None
    actions: int = 6
    """Rows of the first table."""


FULL = Detail()

# Each step gives up a little more: background first, then what a person must act on, and the boxes last.
_STEPS: tuple[dict[str, int], ...] = (
    # More than could ever fit, which keeps rendering quick.
    {"extras": 1000, "settled": 1000, "lines": 60, "explained": 100, "tests": 6000, "listed": 700},
    {"extras": 30},
    {"extras": 5, "lines": 20},
    {"extras": 0},
    {"settled": 20},
    {"lines": 8},
    {"settled": 0},
    {"explained": 30},
    {"explained": 22},
    {"explained": 15},
    {"tests": 1500},
    {"tests": 500, "explained": 8},
    {"explained": 4},
    {"tests": 100},
    {"tests": 30},
    {"tests": 10},
    {"tests": 3, "pipelines": 200},
    {"tests": 1, "listed": 500},
    {"listed": 350},
    {"listed": 250, "work": 200},
    {"listed": 150},
    {"listed": 100, "pipelines": 100},
    {"listed": 50, "work": 100},
    {"listed": 25, "work": 60, "pipelines": 20},
    {"boxes": 700},
    {"boxes": 400},
    {"listed": 10, "work": 30, "pipelines": 10, "boxes": 200},
    {"lines": 2, "explained": 2, "listed": 5, "work": 10, "pipelines": 5, "boxes": 40},
    {"lines": 0, "explained": 0, "tests": 0, "listed": 0, "work": 0, "pipelines": 0, "boxes": 5},
    {"boxes": 0, "actions": 0},
)
LADDER = tuple(accumulate(_STEPS, lambda detail, step: replace(detail, **step), initial=FULL))[1:]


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

    def settled(self, items: Sequence[T], noun: str) -> Sequence[T]:
        return self.take(items, self.detail.settled, noun)

    def work(self, items: Sequence[T], noun: str) -> Sequence[T]:
        return self.take(items, self.detail.work, noun)

    @property
    def open_todos(self) -> list[Todo]:
        return [todo for todo in self.report.checklist if todo_id(todo) not in self.ticks]

    def owner_name(self, owner: Owner) -> str:
        """Plain text."""
        project = self.report.project
        known = {Owner.ONNX: "ONNX", Owner.RUNTIME: project, Owner.BOTH: "Both projects"}
        return known.get(owner, "Infrastructure")
