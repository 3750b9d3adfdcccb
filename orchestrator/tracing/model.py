"""What tracing finds. It holds no local path, so it can be published."""

from orchestrator.conformance.model import Cause, Coverage
from orchestrator.failure_kinds import Owner
from orchestrator.upstream.commits import TracedCommit, UpstreamCommit
from orchestrator.values import Value


class Trace(Value):
    changed_by: TracedCommit | None = None
    fixed_by: TracedCommit | None = None
    fix_searched: bool = False
    """All of main was searched, so without `fixed_by` there is no fix yet."""
    fix_position: int = 0
    """Among the commits of main that the tested one lacks, oldest first."""
    fix_opset: str = ""
    """Such as `opset 21 to 23`, if the fixed test has another."""
    builds_on: tuple[UpstreamCommit, ...] = ()
    """Commits of main that changed the test before the fix, and did not fix it."""
    possible_fixes: tuple[UpstreamCommit, ...] = ()
    """Where no fix is confirmed: all that could not be tried. `fixed_by` is the first."""
    already_picked: tuple[UpstreamCommit, ...] = ()


class Suspect(Value):
    """A failure that is ONNX's, or may be."""

    test: str
    op: str | None = None
    cause: Cause | None = None
    owner: Owner
    evidence: str = ""
    trace: Trace = Trace()

    @property
    def is_onnx_bug(self) -> bool:
        """ONNX correcting the test settles a disagreement. A new version of the op does not."""
        fix = self.trace.fixed_by
        return self.owner is Owner.ONNX or bool(fix and fix.confirmed and not self.trace.fix_opset)


class LastChange(Value):
    commit: TracedCommit
    tests: tuple[str, ...]


class Findings(Value):
    """What one conformance run says about ONNX."""

    suspects: tuple[Suspect, ...] = ()
    changes: tuple[LastChange, ...] = ()
    """Of all failing tests, whoever is at fault."""
    passed: int = 0
    skipped: int = 0
    too_new: int = 0
    """Tests whose opset or IR version the runtime cannot load."""
    untestable: int = 0
    """Tests that the binding or the machine cannot run."""
    other_failures: int = 0
    """The runtime's own."""
    skips_unchecked: bool = False
    """The tests whose skips the branch has added could not be run."""
    main: str | None = None
    """The tip of onnx's main that was searched for fixes."""
    gaps: tuple[str, ...] = ()
    """What kept tracing from finishing, each with its remedy."""
    coverage: tuple[Coverage, ...] = ()
    """Of the ops that the bump changes."""
