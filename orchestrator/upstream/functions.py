"""The function bodies that onnx's sources define at a commit. Its docs do not hold them."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from orchestrator.cache import Results
from orchestrator.upstream.definitions import read_definitions
from orchestrator.upstream.source import Upstream

Bodies = Mapping[int, frozenset[str] | None]
"""The ops in each of a schema's bodies, by the opset that it is written for.

`None` is a body that is built for each node, from its attributes and types.
"""
OpVersion = tuple[str, int]

_BODIES = Results("bodies", list[tuple[OpVersion, Bodies]])
_CHANGED = Results("changed-bodies", set[OpVersion])

_OP_SOURCES = re.compile(r"onnx/defs/\w+/.+\.(?:cc|h)")
_SCHEMA = re.compile(r"OPERATOR_SET_SCHEMA\(\s*(\w+),\s*(\d{1,9}),")
_FIXED = re.compile(r'\.FunctionBody\(\s*R"ONNX\((.*?)\)ONNX"\s*(?:,\s*(\d{1,9})\s*)?\)', re.DOTALL)
_OP_NAME = re.compile(r"=\s*([A-Z]\w*)\s*[<(]")

_COMMENT_OR_STRING = re.compile(
    r'//[^\n]*|/\*.*?\*/|R"(?P<mark>\w*)\((?P<raw>.*?)\)(?P=mark)"|"(?P<plain>(?:[^"\\\n]++|\\.)*+)"',
    re.DOTALL,
)
# onnx is formatted by clang-format, so a function or constant ends with `}` or `;` before an unindented line.
_END_OF_DEFINITION = re.compile(r"[;}]\s*\n(?=[A-Za-z_#])")
_DEFINED_NAME = re.compile(r"(\w+)\s*(?:\(|=|\[\])")
_NODE = re.compile(r"=\s*[A-Z]\w*\s*(?:<[^\n]*>\s*)?\([^()]*\)")


def read_bodies(upstream: Upstream, commit: str) -> dict[OpVersion, Bodies]:
    """A schema is left out if it gets its bodies from a helper."""

    def read() -> list[tuple[OpVersion, Bodies]]:
        sources = read_definitions(upstream, commit, _OP_SOURCES).values()
        return [found for source in sources if "FunctionBody" in source for found in parse_bodies(source)]

    return dict(_BODIES.value(commit, read))


def parse_bodies(source: str) -> Iterator[tuple[OpVersion, Bodies]]:
    _, *pieces = _SCHEMA.split(source)
    for name, version, text in zip(pieces[::3], map(int, pieces[1::3]), pieces[2::3], strict=True):
        fixed = _FIXED.findall(text)
        if ".SetContextDependentFunctionBodyBuilder(" in text:
            yield (name, version), {version: None}
        elif fixed and len(fixed) == text.count(".FunctionBody("):
            bodies = {int(opset or version): frozenset(_OP_NAME.findall(body)) for body, opset in fixed}
            yield (name, version), bodies


def changed_bodies(upstream: Upstream, old_commit: str, new_commit: str) -> set[OpVersion]:
    """The versions whose function body lost or changed a node.

    A node that is put into a body changes the inputs of another. So nodes that were only added are a
    further body, for a later opset.
    """
    if old_commit == new_commit:
        return set()

    def compare() -> set[OpVersion]:
        old = body_nodes(read_definitions(upstream, old_commit, _OP_SOURCES))
        new = body_nodes(read_definitions(upstream, new_commit, _OP_SOURCES))
        return {op for op, nodes in new.items() if nodes and old.get(op, set()) - nodes}

    return _CHANGED.value((old_commit, new_commit), compare)


def body_nodes(sources: Mapping[str, str]) -> dict[OpVersion, set[str]]:
    """The text of the nodes that each schema writes, itself or through the helpers that it names."""
    files = {path: _definitions_in(source) for path, source in sources.items()}
    shared: dict[str, str] = {}
    for helpers, _ in files.values():
        shared |= helpers
    nodes = {}
    for helpers, schemas in files.values():
        visible = shared | helpers  # two files can each have a static function of one name
        for op, code in schemas.items():
            nodes[op] = _nodes_reached(code, visible)
    return nodes


@lru_cache(maxsize=128)  # two releases share most of their files
def _definitions_in(source: str) -> tuple[dict[str, str], dict[OpVersion, str]]:
    """The code of a file's functions and constants by name, and that of its schemas."""
    helpers: dict[str, str] = {}
    schemas = {}
    for code in _END_OF_DEFINITION.split(_COMMENT_OR_STRING.sub(_only_nodes, source)):
        if schema := _SCHEMA.search(code):
            schemas[schema[1], int(schema[2])] = code[schema.end() :]
        elif name := _DEFINED_NAME.search(code):
            helpers[name[1]] = helpers.get(name[1], "") + code
    return helpers, schemas


def _only_nodes(match: re.Match[str]) -> str:
    """Replaces a comment or string with the nodes in it, each in quotes and without spaces."""
    text = match["raw"] or match["plain"] or ""
    if "=" not in text or match["mark"] == "DOC":
        return ""
    nodes = _NODE.findall(re.sub(r"#.*", "", text))
    return "".join('"' + re.sub(r'[\s"\\]', "", node) + '"' for node in nodes)


def _nodes_reached(code: str, helpers: Mapping[str, str]) -> set[str]:
    nodes: set[str] = set()
    seen: set[str] = set()
    pending = [code]
    while pending:
        own_nodes, words = _nodes_and_words(pending.pop())
        nodes |= own_nodes
        called = (words & helpers.keys()) - seen
        seen |= called
        pending += [helpers[name] for name in called]
    return nodes


@lru_cache(maxsize=2048)  # two releases share most of their code
def _nodes_and_words(code: str) -> tuple[set[str], set[str]]:
    pieces = code.split('"')
    return set(pieces[1::2]), set(re.findall(r"\w+", " ".join(pieces[::2])))
