"""What `integrate testdata` finds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, Self, get_args

from orchestrator.blocks.model import Block, Column, Section, Table
from orchestrator.blocks.text import Text, code, lines, phrase, prose
from orchestrator.blocks.view import Priority, View
from orchestrator.steps.summary import Summary
from orchestrator.upstream.commits import TracedCommit
from orchestrator.values import Value
from orchestrator.words import counted, series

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
    new_opset: str = ""
    """Such as `opset 21 to 23`, whatever else changed."""
    commits: tuple[TracedCommit, ...] = ()
    """Those of onnx that changed its meaning, oldest first."""

    @property
    def made_by(self) -> list[Text]:
        """The newest few."""
        return [phrase("{}" if it.confirmed else "perhaps {}", it.text) for it in self.commits[-3:]]

    @property
    def alters_meaning(self) -> bool:
        rounding: set[Change] = {"tensors"} if self.noise else set()
        return bool({*self.changes} - {"restamped", "bytes-only"} - rounding)


class DataSummary(Summary):
    title = "Test data"
    is_background = True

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

    def blocks(self, view: View) -> Iterator[Block]:
        kinds = series([f"{number:,} {change}" for change, number in self.counts.items()])
        noise = (
            f" In {counted(self.noise, 'case')} the tensors differ by rounding alone." if self.noise else ""
        )
        changed = f"{self.changed:,} changed ({kinds})" if self.changed else "none changed"
        yield f"{counted(self.total, 'case')}, {changed}.{noise}"
        rows = [
            (code(it.name), ", ".join(it.changes), prose(it.why, 200), lines(it.made_by))
            for it in view.take(self.notable, Priority.BACKGROUND, "test case")
        ]
        more = f"`integrate testdata diff` lists {self.more_notable:,} more." if self.more_notable else ""
        blocks: list[Block] = [
            Table(("Case", "Change", Column("What", "below"), Column("By", "grouped", "by ")), rows),
            more if rows else "",
        ]
        yield Section(
            "Cases whose change matters", blocks, len(self.notable) + self.more_notable, background=True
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
