"""The change of one version of an op: its fields, and its summary in one line."""

from typing import Literal

from pydantic import Field

from orchestrator.upstream.schemas import Schema, SchemaKey, op_label
from orchestrator.upstream.type_names import type_names
from orchestrator.values import Value
from orchestrator.words import counted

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


def gained_or_lost_body(was: Schema, now: Schema) -> bool:
    return {was.function, now.function} == {True, False}


def summary_of(change: SchemaChange, previous: Schema | None, schema: Schema) -> str:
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
    if gained_or_lost_body(previous, schema):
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
