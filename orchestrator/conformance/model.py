"""What `integrate conformance` finds."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from orchestrator.conformance.gaps import KernelGap
from orchestrator.conformance.provenance import CPU
from orchestrator.failure_kinds import Category, Owner
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, op_label
from orchestrator.values import Value

Stage = Literal["load", "run", "crash", "timeout"]


class Cause(StrEnum):
    """In the report's order: ONNX's work, the runtime's, open questions, and what could not be tested."""

    TEST_DATA = "onnx-test-data"
    FUNCTION_BODY = "onnx-function-body"
    MISSING_KERNEL = "missing-kernel"
    CPU_FALLBACK = "cpu-fallback"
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

OWNERS: dict[Cause, Owner] = {
    Cause.TEST_DATA: Owner.ONNX,
    Cause.FUNCTION_BODY: Owner.ONNX,
    Cause.MISSING_KERNEL: Owner.RUNTIME,
    Cause.CPU_FALLBACK: Owner.RUNTIME,
    Cause.CRASH: Owner.RUNTIME,
    Cause.TIMEOUT: Owner.RUNTIME,
    # The project's own override and filter files are what changes for these two.
    Cause.TOLERANCE: Owner.RUNTIME,
    Cause.NONDETERMINISTIC: Owner.RUNTIME,
    Cause.DISAGREEMENT: Owner.BOTH,
    Cause.UNDECIDED: Owner.BOTH,
    Cause.UNSUPPORTED_OPSET: Owner.INFRASTRUCTURE,
    Cause.ENVIRONMENT: Owner.INFRASTRUCTURE,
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
    stage: Stage | None = None
    """Where the runtime stopped, if it gave no outputs."""
    kernel: KernelGap | None = None
    untestable: bool = False
    local: bool = False
    """The failure belongs to this runtime build or machine, so it is no reason to skip the test for all."""
    needed_atol: float | None = None
    suggested_atol: float | None = None


class Coverage(Value):
    """What became of the chosen tests of one version of an op."""

    op: str
    version: int
    domain: str = DEFAULT_DOMAIN
    ran: int = 0
    """They passed or failed."""
    skipped: int = 0
    untestable: int = 0
    """The runtime or the machine could not start them, so they say nothing about the op."""
    changed: bool = False
    """The bump brings or edits this version."""

    @property
    def label(self) -> str:
        return op_label(self.domain, self.op, self.version)

    @property
    def has_tests(self) -> bool:
        return bool(self.ran or self.skipped or self.untestable)

    @property
    def is_uncovered(self) -> bool:
        """It changed, and none of its tests ran."""
        return self.changed and not self.ran


class Runtime(Value):
    version: str
    python: str
    location: str
    bits: int
    commit: str | None = None
    """The commit that it was built from. Releases before 1.16 do not report it."""
    provider: str = CPU
    """The provider that runs the tests. Empty if the one that was asked for is not among `providers`."""
    providers: tuple[str, ...] = (CPU,)


class AuditFinding(Value):
    list: str
    line: int
    pattern: str
    finding: Literal["matches-nothing", "passes", "passes-with-tolerance"]
    tests: tuple[str, ...] = ()
    suggested_atol: dict[str, float] = Field(default_factory=dict)


class FilterEdit(Value):
    """One line for the filter file, the override file or the C++ runner's list."""

    test: str
    path: str
    reason: str
    atol: float | None = None
    pattern: str | None = None
