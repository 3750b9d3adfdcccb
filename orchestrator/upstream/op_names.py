"""Op names as people type them: `Cast`, `cast-24`, `Cast24`, `ai.onnx::Cast`, `ai.onnx.ml.LabelEncoder-4`."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from orchestrator.errors import UsageError, did_you_mean
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, Schemas
from orchestrator.words import clip, listing

_LONGEST = 100
_PARTS = re.compile(
    r"(?:(?P<domain>ai\.onnx(?:\.\w+)*)\.)?(?P<name>.*?)(?:[-_:@ ]v?(?P<version>\d{1,9}))?",
    re.IGNORECASE | re.DOTALL,
)
_WORD_AND_VERSION = re.compile(r"[^\s,]+(?: v?\d+(?![^\s,]))?", re.IGNORECASE)
_NUMBER = re.compile(r"\d{1,9}")


class OpName(NamedTuple):
    domain: str | None
    name: str
    version: int | None


def split_op_names(arguments: Iterable[str]) -> list[str]:
    """Splits at commas and spaces. A number after a space stays with its op, as in `Cast 24`."""
    words = _WORD_AND_VERSION.findall(" ".join(",".join(arguments).split()))
    return [clip(word, _LONGEST) for word in words]


def parse_op_name(typed: str, known: Iterable[str] = ()) -> OpName:
    """A name that is among `known`, in any letter case, is returned as it is spelt there.

    Only `known` can tell that `Cast24` is version 24 of Cast, while `ReduceL2` is a whole name.
    """
    parts = _PARTS.fullmatch(typed.strip().replace("::", "."))
    assert parts is not None, "every part is optional"
    domain = parts["domain"].lower() if parts["domain"] else None
    spellings = {name.casefold(): name for name in known}
    name = parts["name"].casefold()
    if parts["version"]:
        return OpName(domain, spellings.get(name, parts["name"]), int(parts["version"]))
    if name in spellings:
        return OpName(domain, spellings[name], None)
    for start in sorted(filter(name.startswith, spellings), key=len, reverse=True):
        if number := _NUMBER.fullmatch(name, len(start)):
            return OpName(domain, spellings[start], int(number[0]))
    return OpName(domain, parts["name"], None)


@lru_cache(maxsize=8192)  # the op report asks about a playbook's few names for every op and provider
def names_op(typed: str, label: str) -> bool:
    """Whether a name in a config or playbook means the op with this label, such as `Cast-24`."""
    op = parse_op_name(label)
    wanted = parse_op_name(typed, [op.name])
    return (
        wanted.name == op.name
        and wanted.domain in (None, op.domain or DEFAULT_DOMAIN)
        and wanted.version in (None, op.version)
    )


def versions_named(typed: str, schemas: Schemas) -> list[Schema]:
    """Every version of the op, oldest first. With a number, only the one that a model at that opset uses."""
    known = {name for _, name in schemas.ops}
    wanted = parse_op_name(typed, known)
    domains = [domain for domain, name in schemas.ops if name == wanted.name]
    if not domains:
        hint = did_you_mean(wanted.name, known) or "`integrate ops` lists the ops that need work."
        raise UsageError(f"ONNX has no op '{wanted.name}'.", hint)
    domain = wanted.domain or domains[0]
    if domain not in domains:
        raise UsageError(f"{wanted.name} is in {domains[0]}, not in {domain}.", "Leave the domain out.")
    history = schemas.history(domain, wanted.name)
    if wanted.version is None:
        return history
    schema = schemas.newest(domain, wanted.name, wanted.version)
    if schema is None or wanted.version > schemas.opsets[domain]:
        labels = listing([version.label for version in reversed(history)])
        raise UsageError(
            f"{wanted.name} has no version {wanted.version}.",
            f"Leave the number out, or name one of {labels}.",
        )
    return [schema]
