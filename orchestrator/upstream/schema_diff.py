"""What changed between two sets of schemas."""

import math
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import TypeVar

from orchestrator.upstream.changelog import Attribute, Parameter
from orchestrator.upstream.schema_change import (
    Change,
    ChangedOutput,
    Members,
    SchemaChange,
    gained_or_lost_body,
    summary_of,
)
from orchestrator.upstream.schemas import Schema, SchemaKey, Schemas

_NUMBER = re.compile(r"(?<![\w.])[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?")  # not the 32 of `np.float32(1.0)`
_PLACES_IN_DOCS = 5

Member = TypeVar("Member", Attribute, Parameter)


@dataclass(frozen=True)
class HiddenEdits:
    """Edits to existing versions that the docs do not show."""

    outputs: Sequence[tuple[SchemaKey, ChangedOutput]] = ()
    """The tests that expect other outputs."""
    bodies: Set[tuple[str, int]] = frozenset()
    """The name and version of each schema whose function body changed."""

    def outputs_of(self, schema: Schema) -> tuple[ChangedOutput, ...]:
        return tuple(output for key, output in self.outputs if key == schema.key)

    def changes_body_of(self, schema: Schema) -> bool:
        return (schema.name, schema.version) in self.bodies

    def __contains__(self, schema: Schema) -> bool:
        return bool(self.outputs_of(schema)) or self.changes_body_of(schema)


_NO_EDITS = HiddenEdits()


def diff_schemas(old: Schemas, new: Schemas, hidden: HiddenEdits = _NO_EDITS) -> list[SchemaChange]:
    """Compares sets of versions, never opset numbers: a release can add to an opset that is already out.

    An added version is compared with the newest one that `old` has below it.
    """
    changes = []
    for schema in new:
        same = old.get(*schema.key)
        if same is None:
            changes.append(compare(old.newest(*schema.key), schema))
        elif schema in hidden or _is_edited(same, schema):
            changes.append(compare(same, schema, hidden))
    return changes


def reworded(old: Schemas, new: Schemas, hidden: HiddenEdits = _NO_EDITS) -> list[Schema]:
    """Versions whose prose was edited in place, and nothing else. Most are corrected typos."""
    found = []
    for schema in new:
        same = old.get(*schema.key)
        if same and prose_differs(same, schema) and schema not in hidden and not _is_edited(same, schema):
            found.append(schema)
    return found


def compare(previous: Schema | None, schema: Schema, hidden: HiddenEdits = _NO_EDITS) -> SchemaChange:
    change = SchemaChange(
        domain=schema.domain,
        name=schema.name,
        version=schema.version,
        change=_kind(previous, schema),
        function=bool(schema.function),
        deprecated=schema.deprecated,
        changed_outputs=hidden.outputs_of(schema),
        body_changed=hidden.changes_body_of(schema),
        previous_version=previous.version if previous else None,
        description_changed=previous is not None and prose_differs(previous, schema),
    )
    # A deprecated entry has no sections, which does not mean that they were removed.
    if previous and not previous.deprecated and not schema.deprecated:
        added, removed = _types_beyond(schema, previous), _types_beyond(previous, schema)
        is_widened = bool(added) and not removed and previous.types.keys() == schema.types.keys()
        change = change.model_copy(
            update={
                "attributes": _compare_attributes(previous.attributes, schema.attributes),
                "inputs": _compare_parameters(previous.inputs, schema.inputs),
                "outputs": _compare_parameters(previous.outputs, schema.outputs),
                "types_added": added,
                "types_removed": removed,
                "types_only": is_widened and _has_same_interface(previous, schema),
            }
        )
    return change.model_copy(update={"summary": summary_of(change, previous, schema)})


def means_the_same(previous: Schema, schema: Schema) -> bool:
    """Whether the version only adds types, with no change even in its description."""
    change = compare(previous, schema)
    return change.types_only and not change.description_changed


def _kind(previous: Schema | None, schema: Schema) -> Change:
    if previous and previous.version == schema.version:
        return "edited"
    if schema.deprecated:
        return "deprecated"
    return "updated" if previous else "new"


def _has_same_interface(was: Schema, now: Schema) -> bool:
    if (was.inputs, was.outputs) != (now.inputs, now.outputs):
        return False
    return was.attributes == now.attributes or not _compare_attributes(was.attributes, now.attributes)


def _is_edited(was: Schema, now: Schema) -> bool:
    if was is now:
        return False
    return (
        was.deprecated != now.deprecated
        or was.types != now.types
        or not _has_same_interface(was, now)
        or gained_or_lost_body(was, now)
    )


def prose_differs(was: Schema, now: Schema) -> bool:
    """Ignores wrapping and indentation, and members that only one side has."""
    if was is now:
        return False
    before, after = _descriptions(was), _descriptions(now)
    for key in before.keys() & after.keys():
        if before[key] != after[key] and before[key].split() != after[key].split():
            return True
    return False


def _descriptions(schema: Schema) -> dict[tuple[str, str], str]:
    descriptions = {("op", ""): schema.description}
    for name, attribute in schema.attributes.items():
        descriptions["attribute", name] = attribute.description
    for kind, parameters in (("input", schema.inputs), ("output", schema.outputs)):
        for parameter in parameters:
            descriptions[kind, parameter.name] = parameter.description
    return descriptions


def _types_beyond(schema: Schema, other: Schema) -> dict[str, tuple[str, ...]]:
    """By type variable: what `schema` allows and `other` does not."""
    beyond = {}
    for name, types in schema.types.items():
        if only_here := types - other.types.get(name, frozenset()):
            beyond[name] = tuple(sorted(only_here))
    return beyond


def _compare_attributes(was: Mapping[str, Attribute], now: Mapping[str, Attribute]) -> Members:
    comparable = dict(was)
    for name in was.keys() & now.keys():
        if _has_same_float_default(was[name], now[name]):
            comparable[name] = replace(was[name], default=now[name].default)
    return _compare_members(comparable, now)


def _has_same_float_default(was: Attribute, now: Attribute) -> bool:
    """How the docs print a float depends on the version of numpy that wrote them."""
    if not (was.type.startswith("float") and was.default and now.default):
        return False
    before, after = _NUMBER.findall(was.default), _NUMBER.findall(now.default)
    if not before or len(before) != len(after):
        return False
    return all(map(_is_same_float, map(float, before), map(float, after)))


def _is_same_float(one: float, other: float) -> bool:
    """Equal as 32-bit floats, or one is the other rounded as the docs round it."""
    is_rounded = one == round(other, _PLACES_IN_DOCS) or other == round(one, _PLACES_IN_DOCS)
    return is_rounded or math.isclose(one, other, rel_tol=1e-6)


def _compare_parameters(was: tuple[Parameter, ...], now: tuple[Parameter, ...]) -> Members:
    """Inputs and outputs are positional, so one that moved has changed too."""
    old_places = {parameter.name: place for place, parameter in enumerate(was, 1)}
    moved = {}
    for place, parameter in enumerate(now, 1):
        if old_places.get(parameter.name, place) != place:
            moved[parameter.name] = f"position {old_places[parameter.name]} -> {place}"
    members = _compare_members(_by_name(was), _by_name(now))
    return members.model_copy(update={"changed": moved | members.changed})


def _by_name(parameters: tuple[Parameter, ...]) -> dict[str, Parameter]:
    return {parameter.name: parameter for parameter in parameters}


def _compare_members(was: Mapping[str, Member], now: Mapping[str, Member]) -> Members:
    changed = {}
    for name in now:
        if name in was and was[name] != now[name]:
            traits = zip(_traits(was[name]), _traits(now[name]), strict=True)
            changed[name] = ", ".join(f"{old} -> {new}" for old, new in traits if old != new)
    return Members(
        added=tuple(name for name in now if name not in was),
        removed=tuple(name for name in was if name not in now),
        changed=changed,
    )


def _traits(member: Attribute | Parameter) -> tuple[str, ...]:
    if isinstance(member, Parameter):
        return member.type, member.option, "heterogeneous" if member.heterogeneous else "homogeneous"
    if member.required:
        return member.type, "required"
    if member.default is None:
        return member.type, "no default"
    return member.type, f"default {member.default}"
