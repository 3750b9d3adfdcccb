"""The IR version and the tensor data types at a commit of onnx."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain

from orchestrator.files import Document
from orchestrator.upstream.source import Upstream

_PROTO_FILES = ("onnx/onnx.proto", "onnx/onnx.in.proto")


@dataclass(frozen=True)
class Ir:
    version: int | None = None
    type_names: Mapping[int, str] = field(default_factory=dict)
    """By number. In lower case, as schemas spell them."""

    @property
    def data_types(self) -> tuple[str, ...]:
        return tuple(self.type_names.values())


def read_irs(upstream: Upstream, *commits: str) -> list[Ir]:
    """One for each commit, which is empty where the commit has no proto file."""
    places = [[f"{commit}:{path}" for path in _PROTO_FILES] for commit in commits]
    found = upstream.repository.objects.read(chain.from_iterable(places))
    protos = (next(filter(None, map(found.get, candidates)), b"") for candidates in places)
    return [_parse(Document.decode(proto).text) for proto in protos]


def _parse(proto: str) -> Ir:
    proto = re.sub(r"//.*", "", proto)
    version = re.search(r"\bIR_VERSION\s*=\s*(0[xX][0-9a-fA-F]{1,16}|[1-9]\d{0,8})\s*;", proto)
    enum = re.search(r"\benum\s+DataType\s*\{([^}]*)", proto)
    members = re.findall(r"\b(\w+)\s*=\s*(\d{1,9})\b", enum[1]) if enum else []
    return Ir(
        int(version[1], 0) if version else None,
        {int(number): name.lower() for name, number in members if name != "UNDEFINED"},
    )
