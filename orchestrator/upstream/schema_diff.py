"""What changed between two sets of schemas."""

import math
import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from pydantic import Field

from orchestrator.upstream.changelog import Attribute, Parameter
from orchestrator.upstream.schemas import Schema, SchemaKey, Schemas, op_label
from orchestrator.upstream.type_names import type_names
from orchestrator.values import Value
from orchestrator.words import counted

_NUMBER = re.compile(r"(?<![\w.])[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?")  # not the 32 of `np.float32(1.0)`
_PLACES_IN_DOCS = 5

Member = TypeVar("Member", Attribute, Parameter)
Change = Literal["new", "updated", "deprecated", "edited"]


class Members(Value):
    """How a schema's attributes, inputs or outputs differ."""

    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    changed: dict[str, str] = Field(default_factory=dict)
    """By name, such as `{"axis": "default 1 -> default -1"}`."""

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed)


class ChangedOutput(Value):
    """A stored test that expects another output for the same inputs."""

    test: str
    difference: str


class SchemaChange(Value):
    """One version of one op, compared with `previous_version` (with itself, if it was edited)."""

    domain: str
    name: str
    version: int
    change: Change
    types_only: bool = False
    function: bool = False
    previous_version: int | None = None
    deprecated: bool = False
    """Also true for a version that was deprecated in place, whose `change` is `edited`."""
    attributes: Members = Field(default_factory=Members)
    inputs: Members = Field(default_factory=Members)
    outputs: Members = Field(default_factory=Members)
    types_added: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By type variable."""
    types_removed: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    description_changed: bool = False
    body_changed: bool = False
    """The function body was changed without a new version."""
    changed_outputs: tuple[ChangedOutput, ...] = ()
    summary: str = ""
    """All of the above in one line of plain text."""

    @property
    def key(self) -> SchemaKey:
        return SchemaKey(self.domain, self.name, self.version)

    @property
    def label(self) -> str:
        """Such as `Cast-21` or `ai.onnx.ml.LabelEncoder-4`."""
        return op_label(self.domain, self.name, self.version)


@dataclass(frozen=True)
class HiddenEdits:
    """Edits to existing versions that the docs do not show."""

    outputs: Mapping[SchemaKey, tuple[ChangedOutput, ...]] = field(default_factory=dict)
    """The tests that expect other outputs."""
    bodies: Set[tuple[str, int]] = frozenset()
    """The name and version of each schema whose function body changed."""

    def changes_body_of(self, schema: Schema) -> bool:
        return (schema.name, schema.version) in self.bodies

    def __contains__(self, schema: Schema) -> bool:
        return schema.key in self.outputs or self.changes_body_of(schema)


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
        changed_outputs=hidden.outputs.get(schema.key, ()),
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
    return change.model_copy(update={"summary": _summary(change, previous, schema)})


def means_the_same(previous: Schema, schema: Schema) -> bool:
    """Whether the version adds types, and not a word else."""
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


def _gained_or_lost_body(was: Schema, now: Schema) -> bool:
    return {was.function, now.function} == {True, False}


def _is_edited(was: Schema, now: Schema) -> bool:
    if was is now:
        return False
    return (
        was.deprecated != now.deprecated
        or was.types != now.types
        or not _has_same_interface(was, now)
        or _gained_or_lost_body(was, now)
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


def _summary(change: SchemaChange, previous: Schema | None, schema: Schema) -> str:
    if schema.deprecated:
        return "deprecated"
    if previous is None:
        return "new op"
    parts = [
        *_member_phrases("attribute", change.attributes),
        *_member_phrases("input", change.inputs),
        *_member_phrases("output", change.outputs),
    ]
    if previous.deprecated:  # the docs give it no types to compare
        parts.append("no longer deprecated")
    else:
        parts += _type_phrases("+", schema, previous) + _type_phrases("-", previous, schema)
    if _gained_or_lost_body(previous, schema):
        parts.append("gains a function body" if schema.function else "loses its function body")
    if change.body_changed:
        parts.append("function body changed")
    if change.changed_outputs:
        first = change.changed_outputs[0]
        tests = counted(len(change.changed_outputs), "test expects", "tests expect")
        parts.append(f"{tests} other outputs for the same inputs ({first.test}: {first.difference})")
    if change.description_changed:
        parts.append("description changed")
    return "; ".join(parts) or "no difference in the docs"


def _member_phrases(noun: str, members: Members) -> list[str]:
    phrases = []
    for sign, names in (("+", members.added), ("-", members.removed)):
        if len(names) == 1:
            phrases.append(f"{sign}{noun} {names[0]}")
        elif names:
            phrases.append(f"{sign}{noun}s {', '.join(names)}")
    for name, difference in members.changed.items():
        phrases.append(f"{noun} {name}: {difference}")
    return phrases


def _type_phrases(sign: str, schema: Schema, other: Schema) -> list[str]:
    """What `schema` has and `other` lacks. A new variable is named, rather than all of its types."""
    phrases = []
    only_here: set[str] = set()
    for variable, types in schema.types.items():
        if variable not in other.types:
            phrases.append(f"{sign}type variable {variable}")
        for counterpart in _counterparts(variable, schema, other):
            only_here |= types - other.types[counterpart]
    if only_here:
        phrases.append(f"{sign}types {type_names(only_here)}")
    return phrases


def _counterparts(variable: str, schema: Schema, other: Schema) -> set[str]:
    """The variables that `other` gives the same parameters: a version can reuse a name for something else."""
    parameters = {parameter.name for parameter in schema.parameters if parameter.type == variable}
    variables = {parameter.type for parameter in other.parameters if parameter.name in parameters}
    return (variables & other.types.keys()) or ({variable} & other.types.keys())
