"""onnx's C++ definitions of its ops, and whether its generated docs have kept up with them."""

import re

from orchestrator.cache import Results
from orchestrator.files import Document
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, ML_DOMAIN, Schemas, op_label
from orchestrator.upstream.source import Upstream
from orchestrator.values import Value
from orchestrator.words import counted, listing

REGENERATE_DOCS = "Have onnx run `python onnx/defs/gen_doc.py` and commit the docs, then use that commit."

_OPERATOR_SETS = re.compile(r".*operator_sets?[^/]*\.(?:h|hpp|inc|cc)|.*/operator_sets?/.*")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
# A class that is only declared is never registered. The macros of preview domains take no domain.
_REGISTRATION = re.compile(r"GetOpSchema\s*<\s*\w+\s*\(\s*(?:(\w+)\s*,\s*)?(\d{1,9})\s*,\s*(\w+)\s*\)")
_DOMAINS = {"Onnx": DEFAULT_DOMAIN, "OnnxML": ML_DOMAIN}

Registered = tuple[str | None, str, int]
"""A schema's domain, name and version. The domain is `None` where the macro does not tell it."""
_REGISTERED = Results("registered-schemas", set[Registered])


class StaleDocs(Value):
    """How the schemas in onnx's docs differ from those that its code registers. Both hold labels."""

    missing: tuple[str, ...]
    extra: tuple[str, ...]

    def describe(self, most: int = 40) -> str:
        """A clause that names the schemas."""
        clauses = []
        if self.missing:
            count = counted(len(self.missing), "schema")
            clauses.append(f"lack {count} that operator_sets*.h registers ({listing(self.missing, most)})")
        if self.extra:
            count = counted(len(self.extra), "schema")
            clauses.append(f"list {count} that operator_sets*.h lacks ({listing(self.extra, most)})")
        return f"onnx's docs {', and '.join(clauses)}"

    @property
    def labels(self) -> tuple[str, ...]:
        return (*self.missing, *self.extra)


def read_definitions(upstream: Upstream, commit: str, wanted: re.Pattern[str]) -> dict[str, str]:
    """The text of the files in onnx/defs whose paths match."""
    paths = filter(wanted.fullmatch, upstream.repository.trees.files(commit, ["onnx/defs"]))
    contents = upstream.snapshot(commit).read_many(paths)
    return {path: Document.decode(content).text for path, content in contents.items()}


def find_stale_docs(upstream: Upstream, commit: str, documented: Schemas) -> StaleDocs | None:
    """`None` if the docs agree with the code, or if the code registers nothing in a known form."""
    registered = read_registered(upstream, commit)
    return compare_docs(registered, documented) if registered else None


def read_registered(upstream: Upstream, commit: str) -> set[Registered]:
    def read() -> set[Registered]:
        registered = set()
        for source in read_definitions(upstream, commit, _OPERATOR_SETS).values():
            for domain, version, name in _REGISTRATION.findall(_COMMENT.sub("", source)):
                registered.add((_DOMAINS.get(domain), name, int(version)))
        return registered

    return _REGISTERED.value(upstream.snapshot(commit).commit, read)


def compare_docs(registered: set[Registered], documented: Schemas) -> StaleDocs | None:
    undocumented = set(registered)
    extra = []
    for schema in documented:
        in_any_domain = (None, schema.name, schema.version)
        if schema.key in registered:
            undocumented.discard(schema.key)
        elif in_any_domain in registered:
            undocumented.discard(in_any_domain)
        else:
            extra.append(schema.label)
    missing = [op_label(domain or DEFAULT_DOMAIN, name, version) for domain, name, version in undocumented]
    if missing or extra:
        return StaleDocs(missing=tuple(sorted(missing)), extra=tuple(extra))
    return None
