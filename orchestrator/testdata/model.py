"""What `integrate testdata` finds."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, Self, get_args

from orchestrator.values import Value

Change = Literal["added", "removed", "files-deleted", "graph", "tensors", "restamped", "bytes-only"]
CHANGES: tuple[Change, ...] = get_args(Change)

MAX_SUMMARY_CASES = 50


class CaseChange(Value):
    name: str
    """Such as `node/test_abs`."""
    changes: tuple[Change, ...]
    matters: bool = False
    """The case can now fail where it passed, or leaves stale files in a copy that is written over."""
    why: str = ""
    """What changed, in a phrase or two. Names from the models appear in it, so it is foreign text."""
    noise: bool = False
    """Its tensors changed, but by rounding alone."""


class DataSummary(Value):
    total: int
    """The cases at the new commit."""
    changed: int
    counts: dict[Change, int]
    """Cases per kind of change that occurs. One case can count under several."""
    noise: int = 0
    """Those under `tensors` that changed by rounding alone."""
    notable: tuple[CaseChange, ...] = ()
    """The cases that matter, weightiest first. Added cases are only counted."""
    more_notable: int = 0
    """How many more matter than `notable` holds."""

    @classmethod
    def of(cls, cases: Sequence[CaseChange], total: int) -> Self:
        counts = Counter(change for case in cases for change in case.changes)
        notable = sorted((case for case in cases if case.matters), key=weight)
        return cls(
            total=total,
            changed=len(cases),
            counts={change: counts[change] for change in CHANGES if counts[change]},
            noise=sum(case.noise for case in cases),
            notable=tuple(notable[:MAX_SUMMARY_CASES]),
            more_notable=len(notable[MAX_SUMMARY_CASES:]),
        )


def weight(case: CaseChange) -> tuple[int, str]:
    """Sorts first what breaks a copy, then what changes an expected result."""
    if "files-deleted" in case.changes:
        return 0, case.name
    if "tensors" in case.changes and not case.noise:
        return 1, case.name
    return (2 if "removed" in case.changes else 3), case.name


class Problem(Value):
    path: str
    """From the checked folder, with forward slashes."""
    message: str


class CheckResult(Value):
    cases: int
    problems: tuple[Problem, ...]
    warnings: tuple[Problem, ...]
