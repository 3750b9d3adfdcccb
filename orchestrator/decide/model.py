"""What waits for a person's choice."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Literal

from pydantic import Field

from orchestrator.blocks.model import Column, Table
from orchestrator.blocks.text import code, joined, lines, prose
from orchestrator.bump.patches.model import PatchConflict
from orchestrator.decide.history import FailureGroup
from orchestrator.upstream.op_names import parse_op_name
from orchestrator.values import Value
from orchestrator.words import clip

COMMAND = "integrate decide"
SKIP_PREFIX = "tests-"
"""With an op's label, the id of the decision to skip its tests."""


class Choice(StrEnum):
    REUSE = "reuse"
    DEFER = "defer"
    ONNX = "onnx"
    PATCH = "patch"
    BOTH = "both"
    SKIP = "skip"
    UNSKIP = "unskip"
    ACCEPT = "accept"


class Decision(Value):
    """The subclasses add what it takes to carry a choice out. That is neither published nor cached."""

    id: str
    """Short, the same in every run, and free of anything that a shell would read."""
    kind: Literal["kernel", "patch", "test", "failure"]
    subject: str
    choices: tuple[Choice, ...]
    suggested: Choice | None = None
    evidence: str
    """A line or two."""

    @property
    def description(self) -> list[str]:
        """The evidence, after the subject unless that is said already."""
        subject = [] if self.subject in f"{self.id} {self.evidence}" else [self.subject]
        return [*subject, *self.evidence.splitlines()]

    @property
    def op(self) -> str | None:
        """The name of the op whose kernel or failing tests it is about."""
        if self.kind == "kernel" or Choice.SKIP in self.choices:
            return parse_op_name(self.id.removeprefix(SKIP_PREFIX)).name
        return None

    @property
    def hides_a_fault(self) -> bool:
        """Its choice lets a wrong result or a failed pipeline into the merge."""
        return self.kind == "failure"


class PatchDecision(Decision):
    conflict: PatchConflict = Field(exclude=True)


class KernelDecision(Decision):
    why_defer: str = Field(exclude=True)
    """For a deferral that is given no reason."""


class ExpectedFailure(Value):
    test: str
    reason: str
    loads: bool = False
    """Its model has its kernels, so the C++ runner fails it too."""
    is_wrong_value: bool = False


class SkipDecision(Decision):
    label: str = Field(exclude=True)
    tests: tuple[ExpectedFailure, ...] = Field(exclude=True)

    @property
    def hides_a_fault(self) -> bool:
        return any(test.is_wrong_value for test in self.tests)


class UnskipDecision(Decision):
    pattern: str = Field(exclude=True)
    heading: str = Field(exclude=True)
    """The comment that counts this entry, and that goes with the last of those `under_heading`."""
    under_heading: tuple[str, ...] = Field(exclude=True)


class FailureDecision(Decision):
    group: FailureGroup = Field(exclude=True)
    ops: tuple[str, ...] = Field(default=(), exclude=True)


def as_sentence(text: str) -> str:
    """Short, and with a full stop."""
    return clip(f"{text.rstrip('.')}.", 160)


def table_of(decisions: Sequence[Decision]) -> Table:
    rows = [
        (
            code(decision.id),
            code(decision.suggested or ""),
            joined(", ", map(code, decision.choices)),
            lines(map(prose, decision.description)),
        )
        for decision in decisions
    ]
    return Table(("Id", "Suggested", "Choices", Column("Evidence", "below")), rows)
