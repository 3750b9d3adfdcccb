"""What `integrate testdata` finds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Self

from pydantic import Field

from orchestrator.blocks.model import Block, Bullets, Column, Section, Table
from orchestrator.blocks.text import code, lines, phrase, prose
from orchestrator.blocks.view import Priority, View
from orchestrator.steps.summary import Summary
from orchestrator.steps.work import Kind, Task, Urgency, WorkItem
from orchestrator.upstream.cases.changes import CHANGES, CaseChange, Change
from orchestrator.upstream.cases.tree import MissingTests, Obstacle
from orchestrator.values import Value
from orchestrator.words import counted, series

MAX_SUMMARY_CASES = 50

_OWN_BUILD = "install that onnx commit in an environment of its own, and pass its Python as --onnx-python"
_OBSTACLES: dict[Obstacle, tuple[str, str]] = {
    "no-index": ("the package index cannot be reached", "Check the network and run the integration again"),
    "no-wheel": (
        "pip finds no wheel of that version",
        "Run the integration again once your package index has it",
    ),
    "build-failed": ("building them failed", "Run the integration again with --verbose to see why"),
}


class DataSummary(Summary):
    title = "Test data"

    compared: bool = True
    """If not, all counts are 0."""
    missing: tuple[MissingTests, ...] = ()
    caveats: tuple[str, ...] = ()
    """Why built tests may not be exactly those of their commit."""
    total: int = 0
    """The cases at the new commit."""
    changed: int = 0
    counts: dict[Change, int] = Field(default_factory=dict)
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

    def work(self) -> Iterator[WorkItem]:
        for tests in self.missing:
            cause, remedy = _OBSTACLES[tests.obstacle]
            title = f"missing node tests of onnx {tests.onnx.version}"
            problem = phrase(
                "**No node tests of onnx {}:** {}, so none was compared or checked for a kernel",
                tests.onnx.version,
                cause,
            )
            yield Task(Kind.MISSING_NODE_TESTS, title, problem, f"{remedy}. Or {_OWN_BUILD}.")
        if self.caveats and not self.missing:
            title = "inexact node tests"
            problem = phrase(
                "**The node tests are not exact:** the prediction and the comparison can miss some"
            )
            step = f"For the exact ones, {_OWN_BUILD}."
            yield Task("inexact-node-tests", title, problem, step, urgency=Urgency.CAN_FOLLOW)

    def in_short(self) -> Iterator[str]:
        if self.compared and self.changed:
            matter = len(self.notable) + self.more_notable
            cases = counted(self.total, "case")
            yield f"Test data: {self.changed:,} of {cases} changed, {matter:,} in a way that matters."

    def blocks(self, view: View) -> Iterator[Block]:
        for tests in self.missing:
            cause, _ = _OBSTACLES[tests.obstacle]
            yield phrase("The node tests of onnx {} are not in git, and {}.", tests.onnx.label, cause)
        yield Bullets([prose(caveat, 600) for caveat in self.caveats])
        if self.compared:
            yield from self._changes(view)

    def _changes(self, view: View) -> Iterator[Block]:
        kinds = series([f"{number:,} {change}" for change, number in self.counts.items()])
        changed = f"{self.changed:,} changed ({kinds})" if self.changed else "none changed"
        sentences = [f"{counted(self.total, 'case')}, {changed}."]
        if self.noise:
            sentences.append(f"In {counted(self.noise, 'case')} the tensors differ by rounding alone.")
        yield " ".join(sentences)
        rows = [
            (code(case.name), ", ".join(case.changes), prose(case.why, 200), lines(case.made_by))
            for case in view.take(self.notable, Priority.BACKGROUND, "test case")
        ]
        more = f"`integrate testdata diff` lists {self.more_notable:,} more." if self.more_notable else ""
        blocks: list[Block] = [
            Table(("Case", "Change", Column("What", "below"), Column("By", "grouped", "by ")), rows),
            more if rows else "",
        ]
        yield Section(
            "Cases whose change matters", blocks, len(self.notable) + self.more_notable, folded=True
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
