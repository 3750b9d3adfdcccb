"""The op versions that only widen a type list."""

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from orchestrator.ops.diff import compare
from orchestrator.upstream.operators import Schema, Schemas, op_label

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n\s*\n|\n(?=\w+: )")


@dataclass(frozen=True, eq=False)
class TypeUpdate:
    """A new version of an op that only adds types to the previous one."""

    domain: str
    name: str
    previous: int
    version: int
    types_added: Mapping[str, tuple[str, ...]]
    """By type variable."""
    description_change: str = ""

    @property
    def label(self) -> str:
        return op_label(self.domain, self.name, self.version)


def type_updates(old: Schemas, new: Schemas, *, backlog: bool) -> Iterator[TypeUpdate]:
    """A bump across several opsets takes an op through each of its versions."""
    for op in new.ops:
        for previous, schema in pairwise(new.history(*op)):
            is_new = old.get(*schema.key) is None
            # The kernel was written for the previous version as the old pin had it.
            before = (old.get(*previous.key) if is_new else None) or previous
            if (is_new or backlog) and (change := compare(before, schema)).types_only:
                text = description_change(before, schema) if change.description_changed else ""
                yield TypeUpdate(*op, previous.version, schema.version, change.types_added, text)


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
