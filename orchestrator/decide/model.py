"""What waits for a person's choice."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Literal

from pydantic import Field

from orchestrator.blocks.model import Column, Table
from orchestrator.blocks.text import code, joined, lines, prose
from orchestrator.bump.patches.model import PatchConflict
from orchestrator.decide.history import FailureGroup
from orchestrator.values import Value
from orchestrator.words import clip

COMMAND = "integrate decide"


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


class UnskipDecision(Decision):
    pattern: str = Field(exclude=True)
    heading: str = Field(exclude=True)
    """The comment that counts this entry, and that goes with the last of those `under_heading`."""
    under_heading: tuple[str, ...] = Field(exclude=True)


class FailureDecision(Decision):
    group: FailureGroup = Field(exclude=True)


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
