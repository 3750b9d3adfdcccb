"""Phrases about ops, in plain text."""

from collections import Counter
from collections.abc import Iterable
from typing import get_args

from orchestrator.ops.model import (
    Action,
    Coverage,
    NotScanned,
    OpsReport,
    ProjectKind,
    UnknownOp,
    VersionStep,
)
from orchestrator.upstream.schema_change import Change

_STATES = {
    "supported": "supported",
    "imported": "imported, not supported",
    "behind": "imported as an older version",
    "absent": "not imported",
    "unversioned": "registered, version unknown",
}
_HEADINGS = {
    Action.REGRESSION: "Regressions: ran before, and would not load at the new opset",
    Action.REREGISTER: "Re-register: only types were added",
    Action.CHANGED_BEHAVIOUR: "Changed behaviour",
    Action.NEW_KERNEL: "New kernels",
    Action.NONE: "Nothing to do",
}
_OWN_HEADINGS: dict[ProjectKind, dict[Action, str]] = {
    "runtime": {Action.NONE: "Nothing to register"},
    "compiler": {
        Action.REGRESSION: "Regressions: compiled before, and would not at the new opset",
        Action.REREGISTER: "New versions to import: only types were added",
        Action.NEW_KERNEL: "Ops to import and lower",
    },
    "other": {
        Action.REREGISTER: "New types to check",
        Action.NEW_KERNEL: "Ops to implement",
    },
}


def heading(action: Action, kind: ProjectKind) -> str:
    return _OWN_HEADINGS[kind].get(action, _HEADINGS[action])


def release_facts(report: OpsReport) -> list[str]:
    """Sentences on what changed in ONNX as a whole."""
    ops = (*report.ops, *report.deferred)
    kinds = Counter(op.change for op in ops)
    tally = ", ".join(f"{kinds[kind]} {kind}" for kind in get_args(Change) if kinds[kind])
    widened = sum(op.types_only for op in ops)
    if report.stale_docs:
        facts = [
            f"Ops, as far as onnx's docs show: {tally}." if tally else "Could not tell which ops changed."
        ]
    else:
        facts = [f"Ops: {tally}." if tally else "No op is new or changed."]
    if widened:
        facts.append(f"{widened} of them only gained types.")
    opsets = []
    for domain, step in report.opsets.items():
        if step.old is None:
            opsets.append(f"{domain} {step.new} (a new domain)")
        elif step.old != step.new:
            opsets.append(f"{domain} {_step(step)}")
    if opsets:
        facts.append(f"Opsets: {', '.join(opsets)}.")
    if report.ir_version:
        facts.append(f"IR version: {_step(report.ir_version)}.")
    if report.new_data_types:
        facts.append(f"New data types: {', '.join(report.new_data_types)}.")
    return facts


def _step(step: VersionStep) -> str:
    return str(step.new) if step.old in (None, step.new) else f"{step.old} -> {step.new}"


def support_label(coverage: Coverage) -> str:
    """How a provider serves an op, in words that need no legend."""
    if coverage.support == "function":
        return "function body only"
    if coverage.support == "not-needed":
        return "not needed"
    return _STATES[coverage.state] if coverage.state else coverage.support


def about_body(coverage: Coverage) -> list[str]:
    if coverage.not_inlined:
        return [coverage.not_inlined]
    if coverage.body_needs is None:
        return ["whether its function body loads is not known"]
    return [f"its function body needs {', '.join(coverage.body_needs)}"] if coverage.body_needs else []


def not_scanned(providers: Iterable[NotScanned]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for skipped in providers:
        by_reason.setdefault(skipped.reason, []).append(skipped.provider)
    return [f"{', '.join(names)}: {reason}" for reason, names in by_reason.items()]


def unknown_op(unknown: UnknownOp) -> str:
    if unknown.suggestion:
        return f"{unknown.name} is no ONNX op; did you mean {unknown.suggestion}?"
    return f"{unknown.name} is no ONNX op"


def opset_ranges(ranges: Iterable[tuple[int, int]]) -> str:
    """Such as `7 to 12, 14`. Every range is closed, so none needs a legend."""
    return ", ".join(str(first) if first == last else f"{first} to {last}" for first, last in ranges)
