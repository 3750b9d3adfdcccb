"""The steps from one version of an op to the next, and the error for one that cannot be made safely."""

import difflib
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from orchestrator.upstream.schema_diff import compare
from orchestrator.upstream.schemas import Schema, Schemas
from orchestrator.values import Location

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n\s*\n|\n(?=\w+: )")


class UnsafeEdit(Exception):
    """Why an op is left to a person, and where to look."""

    def __init__(self, reason: str, location: Location) -> None:
        super().__init__(reason, location)
        self.reason = reason
        self.location = location


@dataclass(frozen=True, eq=False)
class OpUpdate:
    """A version of an op, compared with the previous one."""

    before: Schema
    after: Schema
    types_added: Mapping[str, tuple[str, ...]]
    """By type variable, for those that both versions have."""
    change: str = ""
    """What changed, in one line. Empty if types were added and nothing else."""
    description_change: str = ""
    earlier: tuple[Schema, ...] = ()
    """The op's versions before `after`, oldest first."""

    @property
    def domain(self) -> str:
        return self.after.domain

    @property
    def name(self) -> str:
        return self.after.name

    @property
    def previous(self) -> int:
        return self.before.version

    @property
    def version(self) -> int:
        return self.after.version

    @property
    def label(self) -> str:
        return self.after.label

    @cached_property
    def types_removed(self) -> dict[str, frozenset[str]]:
        """By type variable: what an earlier version allowed for its parameters, and this one does not."""
        variables = {parameter.name: parameter.type for parameter in self.after.parameters}
        removed: dict[str, frozenset[str]] = {}
        for schema in (*self.earlier, self.before):
            for parameter in schema.parameters:
                variable = variables.get(parameter.name, "")
                if variable not in self.after.types:
                    continue
                if gone := schema.types.get(parameter.type, frozenset()) - self.after.types[variable]:
                    removed[variable] = removed.get(variable, frozenset()) | gone
        return removed

    def on(self, provider: str) -> dict[str, Any]:
        """The fields of a `ProviderOp`."""
        return {"name": self.name, "version": self.version, "domain": self.domain, "provider": provider}


def op_updates(old: Schemas, new: Schemas, *, backlog: bool, also: Container[str] = ()) -> Iterator[OpUpdate]:
    """The versions that are new, and those whose label is in `also`. With `backlog`, all versions."""
    for op in new.ops:
        history = new.history(*op)
        for position, schema in enumerate(history[1:], 1):
            is_new = old.get(*schema.key) is None
            if schema.deprecated or not (is_new or backlog or schema.label in also):
                continue
            before = history[position - 1]
            if is_new:  # the kernel was written for the previous version as the old pin had it
                before = old.get(*before.key) or before
            change = compare(before, schema)
            yield OpUpdate(
                before,
                schema,
                types_added={
                    name: types for name, types in change.types_added.items() if name in before.types
                },
                change="" if change.types_only else change.summary,
                description_change=description_change(before, schema) if change.description_changed else "",
                earlier=tuple(history[:position]),
            )


def leading_up_to(labels: Iterable[str], schemas: Schemas) -> set[str]:
    """These labels, and those of the same ops' earlier versions, which a kernel must be given first."""
    wanted = set(labels)
    on_the_way = set()
    for schema in schemas:
        if schema.label in wanted:
            history = schemas.history(schema.domain, schema.name)
            on_the_way |= {earlier.label for earlier in history if earlier.version <= schema.version}
    return on_the_way


def description_change(before: Schema, after: Schema) -> str:
    """By sentence, so that a paragraph that was only wrapped anew does not show."""
    old, new = _sentences(before), _sentences(after)
    lines = []
    for tag, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            lines += [f"- {sentence}" for sentence in old[old_start:old_end]]
            lines += [f"+ {sentence}" for sentence in new[new_start:new_end]]
    return "\n".join(lines)


def _sentences(schema: Schema) -> list[str]:
    return [" ".join(words) for piece in _SENTENCE_END.split(schema.prose) if (words := piece.split())]
