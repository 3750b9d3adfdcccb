"""Tests that exist only as scripts: the code that makes one, and the test as another commit would make it."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from packaging.version import Version

from orchestrator.conformance.suite import NodeTest, Suite
from orchestrator.errors import UsageError
from orchestrator.upstream.cases.building import InstalledOnnx
from orchestrator.upstream.cases.content import opsets
from orchestrator.upstream.cases.graphs import graph_change
from orchestrator.upstream.cases.history import SCRIPTS, Blobs, History, is_named_after, scripts_of
from orchestrator.upstream.cases.tree import NODE
from orchestrator.upstream.commits import blobs_at
from orchestrator.upstream.refs import describe
from orchestrator.upstream.source import Upstream

log = logging.getLogger(__name__)

REFERENCE = "onnx/reference/"
SCHEMAS = "onnx/defs/"

_IMPORTED = re.compile(r"\bonnx\.(?:backend\.test\.case\.node|reference)(?:\.\w+)+")
_SCHEMA = re.compile(
    r"^ONNX_\w*SCHEMA\(\s*(\w+),\s*(\d+),.*?\);(?: *//[^\n]*)?\r?\n(?=\s*^\S|\s*\Z)", re.MULTILINE | re.DOTALL
)


class SchemaSource(NamedTuple):
    version: int
    text: str
    """With all that stands between it and the schema before: its description and its function body."""


@lru_cache(maxsize=256)
def schemas_in(content: bytes) -> dict[str, SchemaSource]:
    text, start, found = content.decode("utf-8", "replace"), 0, {}
    for schema in _SCHEMA.finditer(text):
        found[schema[1]] = SchemaSource(int(schema[2]), " ".join(text[start : schema.end()].split()))
        start = schema.end()
    return found


@dataclass
class Scripts:
    upstream: Upstream
    history: History
    suite: Suite
    tested: str
    """The commit whose tests `suite` holds."""
    wheels: Sequence[InstalledOnnx]
    _listings: dict[str, Blobs] = field(default_factory=dict)
    _built: dict[tuple[str, str, str, int, tuple[str, ...]], Mapping[str, bytes]] = field(
        default_factory=dict
    )

    def sources(self, test: str, commit: str) -> list[str]:
        """The op's case, reference and schema. The last shares its file with other ops."""
        op = self.suite.op_of(test)
        if op is None:
            return []
        code = self._code(self._scripts(test, op, commit), commit)
        reference = [
            path for path in self._listing(commit) if path.startswith(REFERENCE) and is_named_after(path, op)
        ]
        defined = self.history.read(_schema_files(self._listing(commit)))
        return [*code, *reference, *(path for path, text in defined.items() if op in schemas_in(text))]

    def differ(self, test: str, before: Blobs, after: Blobs) -> bool:
        """For two versions of its `sources`. A change to another op's schema does not count."""
        changed = {path for path in {*before, *after} if before.get(path) != after.get(path)}
        op = self.suite.op_of(test) or ""
        in_schemas = all(path.startswith(SCHEMAS) for path in changed)
        return not in_schemas or self._schema(op, before) != self._schema(op, after)

    def build(self, name: str, commits: Sequence[str]) -> list[dict[str, bytes]] | None:
        """The test's files at each commit, from one wheel. None if the wheel would decide what they hold.

        A wheel brings its own schemas, and so its own opsets and function bodies.
        """
        [test], op = self.suite.tests([name]), self.suite.op_of(name)
        if op is None or test.damage:
            return None
        own, *others = (self._schema(op, self._listing(commit)) for commit in (self.tested, *commits))
        for other in others:
            if other != own and (test.is_expanded or not (own and other) or other.version != own.version):
                return None
        plain = next(iter(self.suite.counterparts_of(test)), None) if test.is_expanded else test
        if plain is None or plain.damage:
            return None
        opset = opsets(plain.model).get(plain.model.graph.node[-1].domain or "ai.onnx", 1)
        wheel = self._nearest_wheel(commits[-1])
        try:
            built = [self._files(wheel, name, op, opset, commit) for commit in commits]
        except UsageError as error:
            log.debug("%s", error)
            return None
        return (
            built
            if built[-1] and all(_is_like(NodeTest(name, files), test) for files in built if files)
            else None
        )

    def _files(self, wheel: InstalledOnnx, test: str, op: str, opset: int, commit: str) -> dict[str, bytes]:
        scripts = self._scripts(test, op, commit)
        key = (wheel.folder, commit, op, opset, tuple(scripts))
        if key not in self._built:
            code = self._code(scripts, commit)
            if any(b"onnx.reference" in text for text in code.values()):
                code |= self._read(commit, REFERENCE)
            placed = {path.replace(SCRIPTS, "scripts/"): text for path, text in code.items()}
            self._built[key] = {}  # a build that fails is not repeated for the op's other tests
            self._built[key] = wheel.cases_from(placed, op, opset) if scripts else {}
        if scripts and not self._built[key]:
            raise UsageError(f"onnx {wheel.version} cannot build the tests of {op} at {commit}.")
        prefix = f"{NODE}{test}/"
        return {
            path.removeprefix(prefix): content
            for path, content in self._built[key].items()
            if path.startswith(prefix)
        }

    def _nearest_wheel(self, commit: str) -> InstalledOnnx:
        wanted = Version(describe(self.upstream, commit).final_version)
        return min(
            self.wheels,
            key=lambda wheel: (wheel.release.major != wanted.major, abs(wheel.release.minor - wanted.minor)),
        )

    def _scripts(self, test: str, op: str, commit: str) -> list[str]:
        return scripts_of(self._read(commit, SCRIPTS), test, op)

    def _code(self, scripts: Sequence[str], commit: str) -> dict[str, bytes]:
        """The scripts, and what they import from other scripts and from the reference."""
        listing, waiting, code = self._listing(commit), set(scripts), dict[str, bytes]()
        while waiting:
            read = self.history.read({path: listing[path] for path in waiting})
            code |= read
            # The reference's own imports lead on to every op.
            imported = {
                module for path, text in read.items() if path.startswith(SCRIPTS) for module in _imports(text)
            }
            waiting = (imported & listing.keys()) - code.keys()
        return code

    def _schema(self, op: str, blobs: Blobs) -> SchemaSource | None:
        found = (schemas_in(text).get(op) for text in self.history.read(_schema_files(blobs)).values())
        return max(filter(None, found), default=None)

    def _read(self, commit: str, folder: str) -> dict[str, bytes]:
        listing = self._listing(commit)
        own = (path for path in listing if path.startswith(folder) and path != f"{SCRIPTS}__init__.py")
        return self.history.read({path: listing[path] for path in own if path.endswith(".py")})

    def _listing(self, commit: str) -> Blobs:
        if commit not in self._listings:
            self._listings[commit] = blobs_at(self.history.repository, commit, (SCRIPTS, REFERENCE, SCHEMAS))
        return self._listings[commit]


def _schema_files(blobs: Blobs) -> Blobs:
    """Those with each op's newest version."""
    return {
        path: id_ for path, id_ in blobs.items() if path.startswith(SCHEMAS) and path.endswith("/defs.cc")
    }


def _imports(code: bytes) -> Iterator[str]:
    return (f"{module.replace('.', '/')}.py" for module in _IMPORTED.findall(code.decode("utf-8", "replace")))


def _is_like(built: NodeTest, tested: NodeTest) -> bool:
    """Whether both have the same opsets and function body, which come from the wheel."""
    if built.damage or opsets(built.model) != opsets(tested.model):
        return False
    return not tested.is_expanded or graph_change(built.model, tested.model) is None
