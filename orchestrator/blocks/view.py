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
    """Lists of the lowest priority come first, and are shortened first.

    A value is the length to start from, and the length below which a list is cut only as a last resort.
    """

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
    """A list whose priority has no limit is shown whole."""
    every_detail: bool = False
    """For a document of its own, where nothing competes for the reader."""
    linked: frozenset[str] = frozenset()
    """The ops that other parts of the page link to."""
    who: Callable[[str], str] = lambda _: ""
    """For an op's label, the cell of its line in which people write. Only a shared page has one."""
    left_out: Counter[str] = field(default_factory=Counter)

    def take(self, items: Sequence[T], priority: Priority, noun: str) -> Sequence[T]:
        """The items to show. The rest are counted under `noun`."""
        shown = items[: self.limits.get(priority)]
        if len(shown) < len(items):
            self.left_out[noun] += len(items) - len(shown)
        return shown

    @property
    def omissions(self) -> str:
        return series([counted(number, noun) for noun, number in self.left_out.items()])


def most_that_fits(fits: Callable[[Limits], bool]) -> Limits:
    """The highest limits that fit, or the lowest if none does."""
    highest, *lower = _ever_lower_limits()
    if fits(highest):
        return highest
    return lower[bisect_left(lower, True, 0, len(lower) - 1, key=fits)]


def _ever_lower_limits() -> Iterator[Limits]:
    """Each priority in turn shrinks to the length that it keeps, and then each in turn to nothing."""
    limits = {priority: priority.value[0] for priority in Priority}
    kept = {priority: priority.value[1] for priority in Priority}
    yield dict(limits)
    for lowest in (kept, dict.fromkeys(Priority, 0)):
        for priority in Priority:
            while limits[priority] > lowest[priority]:
                limits[priority] = max(limits[priority] * 2 // 3, lowest[priority])
                yield dict(limits)
