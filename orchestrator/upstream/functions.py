"""The function bodies that onnx's sources define at a commit. Its docs do not hold them."""

import re
from collections.abc import Iterator, Mapping

from orchestrator.files import Document
from orchestrator.upstream.source import Upstream

Bodies = Mapping[int, frozenset[str] | None]
"""The ops in each of a schema's bodies, by the opset that it is written for.

`None` is a body that is built for each node, from its attributes and types.
"""

_DEFINITIONS = re.compile(r"onnx/defs/\w+/(?:defs|old)\.cc")
_SCHEMA = re.compile(r"OPERATOR_SET_SCHEMA\(\s*(\w+),\s*(\d{1,9}),")
_FIXED = re.compile(r'\.FunctionBody\(\s*R"ONNX\((.*?)\)ONNX"\s*(?:,\s*(\d{1,9})\s*)?\)', re.DOTALL)
_NODE = re.compile(r"=\s*([A-Z]\w*)\s*[<(]")


def read_bodies(upstream: Upstream, commit: str) -> dict[tuple[str, int], Bodies]:
    """By name and version. A schema is left out if it gets its bodies from a helper."""
    listing = upstream.repository.attempt("ls-tree", "-r", "-z", "--name-only", commit, "--", "onnx/defs")
    paths = filter(_DEFINITIONS.fullmatch, listing.text.split("\0"))
    files = upstream.repository.read_objects(f"{commit}:{path}" for path in paths).values()
    sources = (Document.decode(content).text for content in files if b"FunctionBody" in content)
    return dict(found for source in sources for found in parse_bodies(source))


def parse_bodies(source: str) -> Iterator[tuple[tuple[str, int], Bodies]]:
    _, *pieces = _SCHEMA.split(source)
    for name, version, text in zip(pieces[::3], map(int, pieces[1::3]), pieces[2::3], strict=True):
        fixed = _FIXED.findall(text)
        if ".SetContextDependentFunctionBodyBuilder(" in text:
            yield (name, version), {version: None}
        elif fixed and len(fixed) == text.count(".FunctionBody("):
            yield (name, version), {int(at or version): frozenset(_NODE.findall(body)) for body, at in fixed}
