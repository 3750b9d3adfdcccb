"""What changed between two sets of schemas."""

from collections.abc import Mapping
from typing import TypeVar

from orchestrator.ops.model import Change, ChangedOutput, Members, SchemaChange
from orchestrator.ops.wording import summarise
from orchestrator.upstream.changelog import Attribute, Parameter
from orchestrator.upstream.schemas import Schema, SchemaKey, Schemas

Member = TypeVar("Member", Attribute, Parameter)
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
