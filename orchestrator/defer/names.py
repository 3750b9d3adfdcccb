"""Ops as people type them: `Cast`, `cast-24`, `ai.onnx.ml.LabelEncoder`, `Cast,TopK`."""

import re
from collections.abc import Iterable

from orchestrator.errors import UsageError, did_you_mean
from orchestrator.upstream.schemas import Schema, Schemas
from orchestrator.words import clip, listing

_LONGEST = 100
_WITH_VERSION = re.compile(r"(.+?)(?:[-_:@ ]v?)?(\d{1,4})")


def split_names(arguments: Iterable[str]) -> list[str]:
    return [clip(name, _LONGEST) for it in arguments for name in map(str.strip, it.split(",")) if name]


def versions_named(typed: str, schemas: Schemas) -> list[Schema]:
    """Every version of the op, oldest first, or the one that a model at the given opset uses."""
    ops = {key.casefold(): op for op in reversed(schemas.ops) for key in (op[1], ".".join(op))}
    if op := ops.get(typed.casefold()):
        return schemas.history(*op)
    parts = _WITH_VERSION.fullmatch(typed)
    name = parts[1] if parts else typed
    if parts is None or (op := ops.get(name.casefold())) is None:
        hint = did_you_mean(name, {name for _, name in schemas.ops})
        raise UsageError(f"ONNX has no op '{name}'.", hint or "`integrate ops` lists those that need work.")
    schema = schemas.newest(*op, int(parts[2]))
    if schema is None or int(parts[2]) > schemas.opsets[op[0]]:
        known = listing([it.label for it in reversed(schemas.history(*op))])
        raise UsageError(
            f"{op[1]} has no version {parts[2]}.", f"Leave the number out, or name one of {known}."
        )
    return [schema]
