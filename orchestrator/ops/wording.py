"""Phrases that the terminal, the Markdown and the tracking issue share. All are plain text."""

import re
from collections.abc import Iterable, Mapping

from orchestrator.ops.model import Members, SchemaChange
from orchestrator.upstream.operators import Schema


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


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
        *_type_phrases("+", change.types_added, previous),
        *_type_phrases("-", change.types_removed, schema),
    ]
    if {previous.function, schema.function} == {True, False}:
        parts.append("gains a function body" if schema.function else "loses its function body")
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


def _type_phrases(sign: str, types: Mapping[str, tuple[str, ...]], other: Schema) -> list[str]:
    """A variable that the other schema lacks is named, rather than all of its types."""
    phrases = [f"{sign}type variable {variable}" for variable in types if variable not in other.types]
    if shared := [name for variable, names in types.items() if variable in other.types for name in names]:
        phrases.append(f"{sign}types {type_names(shared)}")
    return phrases
