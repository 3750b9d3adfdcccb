"""What `integrate conformance` finds."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from orchestrator.values import Value


class Cause(StrEnum):
    """In the report's order: ONNX's work, the runtime's, open questions, and what could not be tested."""

    TEST_DATA = "onnx-test-data"
    FUNCTION_BODY = "onnx-function-body"
    MISSING_KERNEL = "missing-kernel"
    CRASH = "crash"
    TIMEOUT = "timeout"
    TOLERANCE = "tolerance"
    NONDETERMINISTIC = "nondeterministic"
    DISAGREEMENT = "disagreement"
    UNDECIDED = "undecided"
    UNSUPPORTED_OPSET = "unsupported-opset"
    ENVIRONMENT = "environment"


UNTESTABLE = frozenset({Cause.UNSUPPORTED_OPSET, Cause.ENVIRONMENT})
"""These say nothing about the op's kernel, for it or against it."""

Owner = Literal["onnx", "runtime", "both", "infrastructure"]
Category = Literal[
    "missing-kernel", "unsupported-opset", "numeric-mismatch", "shape-mismatch",
    "test-data", "crash", "timeout", "unknown",
]  # fmt: skip

OWNERS: dict[Cause, Owner] = {
    Cause.TEST_DATA: "onnx",
    Cause.FUNCTION_BODY: "onnx",
    Cause.MISSING_KERNEL: "runtime",
    Cause.CRASH: "runtime",
    Cause.TIMEOUT: "runtime",
    # The project's own override and filter files are what changes for these two.
    Cause.TOLERANCE: "runtime",
    Cause.NONDETERMINISTIC: "runtime",
    Cause.DISAGREEMENT: "both",
    Cause.UNDECIDED: "both",
    Cause.UNSUPPORTED_OPSET: "infrastructure",
    Cause.ENVIRONMENT: "infrastructure",
}


class Result(Value):
    test: str
    op: str | None = None
    """For an `_expanded` test, the op whose function body it holds."""
    outcome: Literal["pass", "fail", "skipped"]
    cause: Cause | None = None
    causes: tuple[Cause, ...] = ()
    """`cause`, and any other that lies behind it."""
    owner: Owner | None = None
    category: Category | None = None
    evidence: str = ""
    """One sentence. For a skipped test, the filter that matches it."""
    untestable: bool = False
    local: bool = False
    """The failure belongs to this runtime build or machine, so it is no reason to skip the test for all."""
    needed_atol: float | None = None
    suggested_atol: float | None = None


class Runtime(Value):
    version: str
    python: str
    location: str
    bits: int


class AuditFinding(Value):
    list: str
    line: int
    pattern: str
    finding: Literal["matches-nothing", "passes", "passes-with-tolerance"]
    tests: tuple[str, ...] = ()
    suggested_atol: dict[str, float] = Field(default_factory=dict)


class Amendment(Value):
    """One line for the filter file or the override file."""

    test: str
    path: str
    reason: str
    atol: float | None = None
    pattern: str | None = None
