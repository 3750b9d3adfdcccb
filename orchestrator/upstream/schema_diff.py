"""What changed between two sets of schemas."""

from collections.abc import Mapping
from typing import Literal, TypeVar

from pydantic import Field

from orchestrator.upstream.changelog import Attribute, Parameter
from orchestrator.upstream.schemas import Schema, SchemaKey, Schemas, op_label
from orchestrator.upstream.type_names import type_names
from orchestrator.values import Value
from orchestrator.words import counted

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


Outputs = Mapping[SchemaKey, tuple[ChangedOutput, ...]]


def diff_schemas(old: Schemas, new: Schemas, outputs: Outputs | None = None) -> list[SchemaChange]:
    """Compares sets of versions, never opset numbers: a release can add to an opset that is already out.

    An added version is compared with the newest one that `old` has below it. `outputs` are the tests
    that show a new meaning in an old version.
    """
    changes = []
    for schema in new:
        same = old.get(*schema.key)
        if same is None:
            changes.append(compare(old.newest(*schema.key), schema))
        elif outputs and schema.key in outputs:
            changes.append(compare(same, schema, outputs[schema.key]))
        elif _is_edited(same, schema):
            changes.append(compare(same, schema))
    return changes


def reworded(old: Schemas, new: Schemas) -> list[Schema]:
    """Versions whose prose was edited in place, and nothing else. Most are corrected typos."""
    pairs = ((old.get(*schema.key), schema) for schema in new)
    return [now for was, now in pairs if was and prose_differs(was, now) and not _is_edited(was, now)]


def compare(previous: Schema | None, schema: Schema, outputs: tuple[ChangedOutput, ...] = ()) -> SchemaChange:
    change = SchemaChange(
        domain=schema.domain,
        name=schema.name,
        version=schema.version,
        change=_kind(previous, schema),
        function=bool(schema.function),
        deprecated=schema.deprecated,
        changed_outputs=outputs,
        previous_version=previous.version if previous else None,
        description_changed=previous is not None and prose_differs(previous, schema),
    )
    # A deprecated entry has no sections, which does not mean that they were removed.
    if previous and not previous.deprecated and not schema.deprecated:
        added, removed = _types_beyond(schema, previous), _types_beyond(previous, schema)
        widened = bool(added) and not removed and previous.types.keys() == schema.types.keys()
        change = change.model_copy(
            update={
                "attributes": _members(previous.attributes, schema.attributes),
                "inputs": _parameters(previous.inputs, schema.inputs),
                "outputs": _parameters(previous.outputs, schema.outputs),
                "types_added": added,
                "types_removed": removed,
                "types_only": widened and _interface(previous) == _interface(schema),
            }
        )
    return change.model_copy(update={"summary": summarise(change, previous, schema)})


def _kind(previous: Schema | None, schema: Schema) -> Change:
    if previous and previous.version == schema.version:
        return "edited"
    if schema.deprecated:
        return "deprecated"
    return "updated" if previous else "new"


def _interface(schema: Schema) -> tuple[object, ...]:
    return schema.attributes, schema.inputs, schema.outputs


def _is_edited(was: Schema, now: Schema) -> bool:
    return was is not now and (
        was.deprecated != now.deprecated
        or (_interface(was), was.types) != (_interface(now), now.types)
        or {was.function, now.function} == {True, False}
    )


def prose_differs(was: Schema, now: Schema) -> bool:
    """Wrapping and indentation are not changes. A member that only one side has is reported as such."""
    if was is now:
        return False
    before, after = _descriptions(was), _descriptions(now)
    texts = ((before[key], after[key]) for key in before.keys() & after.keys())
    return any(one != other and one.split() != other.split() for one, other in texts)


def _descriptions(schema: Schema) -> dict[tuple[str, str], str]:
    return {
        ("op", ""): schema.description,
        **{("attribute", name): each.description for name, each in schema.attributes.items()},
        **{("input", each.name): each.description for each in schema.inputs},
        **{("output", each.name): each.description for each in schema.outputs},
    }


def _by_name(parameters: tuple[Parameter, ...]) -> dict[str, Parameter]:
    return {parameter.name: parameter for parameter in parameters}


def _types_beyond(schema: Schema, other: Schema) -> dict[str, tuple[str, ...]]:
    beyond = {name: types - other.types.get(name, frozenset()) for name, types in schema.types.items()}
    return {name: tuple(sorted(types)) for name, types in beyond.items() if types}


def _members(was: Mapping[str, Member], now: Mapping[str, Member]) -> Members:
    return Members(
        added=tuple(name for name in now if name not in was),
        removed=tuple(name for name in was if name not in now),
        changed={
            name: _differences(_traits(was[name]), _traits(now[name]))
            for name in now
            if name in was and was[name] != now[name]
        },
    )


def _parameters(was: tuple[Parameter, ...], now: tuple[Parameter, ...]) -> Members:
    """Inputs and outputs are positional, so one that moved has changed too."""
    members = _members(_by_name(was), _by_name(now))
    old_places = {parameter.name: place for place, parameter in enumerate(was, 1)}
    moved = {
        parameter.name: f"position {old_places[parameter.name]} -> {place}"
        for place, parameter in enumerate(now, 1)
        if old_places.get(parameter.name, place) != place
    }
    return members.model_copy(update={"changed": moved | members.changed})


def _traits(member: Attribute | Parameter) -> tuple[str, ...]:
    if isinstance(member, Parameter):
        return member.type, member.option, "heterogeneous" if member.heterogeneous else "homogeneous"
    if member.required:
        return member.type, "required"
    return member.type, "no default" if member.default is None else f"default {member.default}"


def _differences(was: tuple[str, ...], now: tuple[str, ...]) -> str:
    return ", ".join(f"{one} -> {other}" for one, other in zip(was, now, strict=True) if one != other)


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
