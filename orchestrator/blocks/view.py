"""How much of each list is shown, and which lists give way when the text has to fit a size."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import TypeVar

from orchestrator.words import counted, series

T = TypeVar("T")


class Priority(Enum):
    """Lowest first. With each: more entries than could ever fit, and how many a list keeps if it can."""

    BACKGROUND = (1000, 0)
    LOG_LINES = (60, 8)
    DONE = (900, 0)
    """Pipelines that passed, and ops and kernels that need nothing."""
    CAUSES_IN_FULL = (100, 4)
    TESTS = (6000, 1)
    PIPELINES = (1000, 20)
    CAUSES = (700, 25)
    WORK = (1000, 60)
    BOXES = (1000, 200)
    TASKS = (6, 6)


Limits = Mapping[Priority, int]


@dataclass(frozen=True)
class View:
    limits: Limits = field(default_factory=dict)
    every_detail: bool = False
    """For a document of its own, where nothing competes for the reader."""
    linked: frozenset[str] = frozenset()
    """The ops that other parts of the page link to."""
    who: Callable[[str], str] = lambda _: ""
    """For an op's label, the cell of its line in which people write. Only a shared page has one."""
    left_out: Counter[str] = field(default_factory=Counter)

    def take(self, items: Sequence[T], priority: Priority, noun: str) -> Sequence[T]:
        shown = items[: self.limits.get(priority)]
        if len(shown) < len(items):
            self.left_out[noun] += len(items) - len(shown)
        return shown

    @property
    def omissions(self) -> str:
        return series([counted(number, noun) for noun, number in self.left_out.items()])


def most_that_fits(fits: Callable[[Limits], bool]) -> Limits:
    """Or the least, if nothing fits."""
    first, *others = _ever_shorter()
    return first if fits(first) else others[bisect_left(others, True, 0, len(others) - 1, key=fits)]


def _ever_shorter() -> Iterator[Limits]:
    """Each priority in turn shrinks to what it keeps, and then each in turn to nothing."""
    limits = {priority: priority.value[0] for priority in Priority}
    yield dict(limits)
    for priority, least in (*((it, it.value[1]) for it in Priority), *((it, 0) for it in Priority)):
        while limits[priority] > least:
            limits[priority] = max(limits[priority] * 2 // 3, least)
            yield dict(limits)
