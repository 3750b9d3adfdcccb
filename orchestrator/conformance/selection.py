"""Which of the node tests a run is about. Choosing none is an error, never a pass."""

from orchestrator.conformance.filters import Pattern
from orchestrator.conformance.suite import Suite
from orchestrator.errors import UsageError, did_you_mean
from orchestrator.upstream.cases.diff import diff_trees
from orchestrator.upstream.cases.tree import NODE, DataTree


def select(suite: Suite, match: Pattern | None, before: DataTree | None, device: str) -> list[str]:
    label, names = suite.tree.origin.label, suite.names
    if not names:
        raise UsageError(f"{label} has no node test.", "Check REF and --upstream.")
    if match:
        # People paste names from CI logs, which end in the device.
        names = match.among(names) or [
            name.removesuffix(f"_{device}") for name in match.among(f"{name}_{device}" for name in names)
        ]
        if not names:
            raise UsageError(
                f"No test ran: none of the {len(suite.names)} node tests of {label} matches '{match.text}'.",
                did_you_mean(match.text, suite.names)
                or "Test names are in lower case, such as test_dft_axis.",
            )
    if before:
        cases = diff_trees(before.limited_to(NODE), suite.tree.limited_to(NODE)).cases
        changed = {case.name.removeprefix(NODE) for case in cases if case.changes != ("bytes-only",)}
        names = [name for name in names if name in changed]
        if not names:
            raise UsageError(
                f"No test ran: no {'matching ' if match else ''}node test was added or changed "
                f"from {before.origin.label} to {label}.",
                "Leave --changed out, or name an earlier onnx with --from.",
            )
    return names
