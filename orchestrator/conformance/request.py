"""What a person asks for: which onnx, and which of its node tests. Choosing no test is an error."""

from dataclasses import dataclass
from pathlib import Path

from orchestrator.conformance.filters import Pattern
from orchestrator.conformance.suite import Suite
from orchestrator.errors import UsageError, did_you_mean
from orchestrator.project import Project
from orchestrator.upstream.cases.diff import diff_trees
from orchestrator.upstream.cases.tree import NODE, DataTree
from orchestrator.upstream.refs import OnnxCommit, resolve
from orchestrator.upstream.source import Upstream


@dataclass(frozen=True)
class Request:
    onnx: OnnxCommit
    changed_since: OnnxCommit | None
    match: str | None
    use_filters: bool
    write: bool
    audit: bool
    before_bump: OnnxCommit | None = None
    """Tells which ops count as changed. It chooses no tests."""

    @property
    def selection(self) -> str:
        """How it chooses the tests, in words. Empty for all tests."""
        parts = []
        if self.match:
            parts.append(f"matching '{self.match}'")
        if self.changed_since:
            parts.append(f"changed since {self.changed_since.label}")
        return " and ".join(parts)


def onnx_to_test(project: Project | None, upstream: Upstream, ref: str | None) -> OnnxCommit:
    if ref is not None:
        return resolve(upstream, ref)
    if project is None:
        raise UsageError(
            "This is no checkout of a known project, so there is no pinned onnx to test.",
            "Name a REF, such as rel-1.22.0, or pass --repo DIR.",
        )
    return project.onnx_at(None)


def onnx_before_the_bump(project: Project | None, config: Path | None) -> OnnxCommit:
    if project is None:
        raise UsageError(
            "--changed needs the onnx from before the bump, and this is no known checkout.",
            "Name it with --from REF, or pass --repo DIR.",
        )
    return project.with_config(config).onnx_before()  # the config names the base branch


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
