"""Phrases about ops, in plain text."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import get_args

from orchestrator.ops.model import (
    Action,
    Change,
    Coverage,
    Members,
    NotScanned,
    OpsReport,
    ProjectKind,
    SchemaChange,
    UnknownOp,
    VersionStep,
)
from orchestrator.upstream.schemas import Schema
from orchestrator.words import counted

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
    "runtime": {},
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


def type_names(types: Iterable[str]) -> str:
    """Such as `int4, uint4, seq(int4, uint4)`: tensors are named by their element type."""
    groups: dict[str, list[str]] = {}
    for type_ in sorted(set(types)):
        tensor = re.fullmatch(r"((?:seq\(|optional\()*)tensor\((\w+)\)+", type_)
        wrapper, name = tensor.groups() if tensor else ("", type_)
        groups.setdefault(wrapper, []).append(name)
    return ", ".join(
        wrapper + ", ".join(names) + ")" * wrapper.count("(") for wrapper, names in sorted(groups.items())
    )


def types_by_variable(types: Mapping[str, Iterable[str]]) -> str:
    """Such as `T1, T2: int4; T3: bool`."""
    variables: dict[str, list[str]] = {}
    for variable, names in types.items():
        variables.setdefault(type_names(names), []).append(variable)
    return "; ".join(f"{', '.join(sharing)}: {names}" for names, sharing in variables.items())


def release_facts(report: OpsReport) -> list[str]:
    """Sentences on what changed in ONNX as a whole."""
    ops = (*report.ops, *report.deferred)
    kinds = Counter(op.change for op in ops)
    tally = ", ".join(f"{kinds[kind]} {kind}" for kind in get_args(Change) if kinds[kind])
    widened = sum(op.types_only for op in ops)
    facts = [f"Ops: {tally}." if tally else "No op is new or changed."]
    if widened:
        facts.append(f"{widened} of them only gained types.")
    if opsets := [
        f"{domain} {_step(step)}" for domain, step in report.opsets.items() if step.old != step.new
    ]:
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
    for each in providers:
        by_reason.setdefault(each.reason, []).append(each.provider)
    return [f"{', '.join(names)}: {reason}" for reason, names in by_reason.items()]


def unknown_op(unknown: UnknownOp) -> str:
    return f"{unknown.name} is no ONNX op" + (
        f"; did you mean {unknown.suggestion}?" if unknown.suggestion else ""
    )


def opset_ranges(ranges: Iterable[tuple[int, int]]) -> str:
    """Such as `7 to 12, 14`. Every range is closed, so none needs a legend."""
    return ", ".join(str(first) if first == last else f"{first} to {last}" for first, last in ranges)


def summarise(change: SchemaChange, previous: Schema | None, schema: Schema) -> str:
    if schema.deprecated:
        return "deprecated"
    if previous is None:
        return "new op"
    parts = [
        *(["no longer deprecated"] if previous.deprecated else []),
        *_member_phrases("attribute", change.attributes),
        *_member_phrases("input", change.inputs),
        *_member_phrases("output", change.outputs),
        *_type_phrases("+", schema, previous),
        *_type_phrases("-", previous, schema),
    ]
    if {previous.function, schema.function} == {True, False}:
        parts.append("gains a function body" if schema.function else "loses its function body")
    if outputs := change.changed_outputs:
        tests = counted(len(outputs), "test expects", "tests expect")
        parts.append(
            f"{tests} other outputs for the same inputs ({outputs[0].test}: {outputs[0].difference})"
        )
    if change.description_changed:
        parts.append("description changed")
    return "; ".join(parts) or "no difference in the docs"


def _member_phrases(noun: str, members: Members) -> list[str]:
    return [
        *(
            f"{sign}{noun}{'s' if len(names) > 1 else ''} {', '.join(names)}"
            for sign, names in (("+", members.added), ("-", members.removed))
            if names
        ),
        *(f"{noun} {name}: {step}" for name, step in members.changed.items()),
    ]


def _type_phrases(sign: str, schema: Schema, other: Schema) -> list[str]:
    """What `schema` has and `other` lacks. A new variable is named, rather than all of its types.

    Types are compared for the same parameter, since a version can give a variable's name to another.
    """
    if schema.deprecated or other.deprecated:  # the docs give it no types
        return []
    phrases = [f"{sign}type variable {variable}" for variable in schema.types if variable not in other.types]
    there = {each.name: each.type for each in (*other.inputs, *other.outputs) if each.type in other.types}
    beyond: set[str] = set()
    for variable, types in schema.types.items():
        typed = (each.name for each in (*schema.inputs, *schema.outputs) if each.type == variable)
        for namesake in {there[name] for name in typed if name in there} or {variable} & other.types.keys():
            beyond |= types - other.types[namesake]
    return [*phrases, f"{sign}types {type_names(beyond)}"] if beyond else phrases
