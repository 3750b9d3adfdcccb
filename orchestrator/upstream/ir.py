"""The IR version and the tensor data types at a commit of onnx."""

import re
from dataclasses import dataclass
from itertools import chain

from orchestrator.files import Document
from orchestrator.upstream.source import Upstream

_PROTO_FILES = ("onnx/onnx.proto", "onnx/onnx.in.proto")


@dataclass(frozen=True)
class Ir:
    version: int | None = None
    data_types: tuple[str, ...] = ()
    """In lower case, as schemas spell them."""


def read_irs(upstream: Upstream, *commits: str) -> list[Ir]:
    """One for each commit, which is empty where the commit has no proto file."""
    places = [[f"{commit}:{path}" for path in _PROTO_FILES] for commit in commits]
    found = upstream.repository.read_objects(chain.from_iterable(places))
    protos = (next(filter(None, map(found.get, candidates)), b"") for candidates in places)
    return [_parse(Document.decode(proto).text) for proto in protos]


def _parse(proto: str) -> Ir:
    proto = re.sub(r"//.*", "", proto)
    version = re.search(r"\bIR_VERSION\s*=\s*(?:0[xX]([0-9a-fA-F]{1,16})|(\d{1,9}))\s*;", proto)
    enum = re.search(r"\benum\s+DataType\s*\{([^}]*)", proto)
    names = re.findall(r"\b(\w+)\s*=", enum[1]) if enum else []
    return Ir(
        (int(version[1], 16) if version[1] else int(version[2])) if version else None,
        tuple(name.lower() for name in names if name != "UNDEFINED"),
    )
