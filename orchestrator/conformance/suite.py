"""The node tests of one onnx commit, and how they relate to each other."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import onnx

from orchestrator.conformance.process import Task
from orchestrator.upstream.cases.compare import Tolerance
from orchestrator.upstream.cases.content import (
    DataSet,
    Datum,
    UnreadableError,
    opsets,
    parse_model,
    read_data_sets,
)
from orchestrator.upstream.cases.tree import MODEL, NODE, DataTree

_EXPANDED = re.compile(r"(.+)_expanded(?:_ver\d+)?")


def plain_form(name: str) -> str:
    """For an `_expanded` test, the one that runs the op itself. Any other name stays as it is."""
    found = _EXPANDED.fullmatch(name)
    return found[1] if found else name


@dataclass(frozen=True)
class NodeTest:
    """For a test with `damage`, `model` and `data_sets` may raise it."""

    name: str
    files: Mapping[str, bytes]

    @property
    def is_expanded(self) -> bool:
        return _EXPANDED.fullmatch(self.name) is not None

    @cached_property
    def model(self) -> onnx.ModelProto:
        return parse_model(self.files.get(MODEL))

    @cached_property
    def data_sets(self) -> list[DataSet]:
        return read_data_sets(self.model, self.files)

    @property
    def damage(self) -> UnreadableError | None:
        try:
            _ = self.data_sets
        except UnreadableError as error:
            return error
        return None

    @property
    def feeds(self) -> list[dict[str, Datum]]:
        return [data_set.inputs for data_set in self.data_sets]

    @property
    def expected(self) -> list[Datum]:
        return [value for data_set in self.data_sets for value in data_set.outputs]

    @cached_property
    def output_labels(self) -> list[str]:
        return [f"output '{value.name}'" for _ in self.data_sets for value in self.model.graph.output]

    @property
    def own_tolerance(self) -> Tolerance | None:
        """What onnx allows this one test. The project's runners replace it with their own."""
        with suppress(KeyError, ValueError, TypeError, RecursionError):
            settings = json.loads(self.files["data.json"])
            return Tolerance(float(settings["rtol"]), float(settings["atol"]))
        return None

    def task(self, *, as_written: bool = False) -> Task:
        return Task(self.files[MODEL], self.feeds, as_written)

    def has_inputs_of(self, other: "NodeTest") -> bool:
        mine, theirs = ({f: data for f, data in t.files.items() if "/input_" in f} for t in (self, other))
        return mine == theirs


class Suite:
    def __init__(self, tree: DataTree) -> None:
        self.tree = tree
        self.names = [name.removeprefix(NODE) for name in tree.cases if name.startswith(NODE)]
        self._tests: dict[str, NodeTest] = {}
        self._bodies: dict[str, list[str]] = defaultdict(list)
        self._kernels: dict[str, str] = {}
        for name in self.names:
            plain = plain_form(name)
            if plain != name and NODE + plain in tree.cases:
                self._kernels[name] = plain
                self._bodies[plain].append(name)

    def tests(self, names: Iterable[str]) -> list[NodeTest]:
        """Reads their counterparts too, since each read of git starts a process."""
        names = list(names)
        unread = sorted(
            {*names, *(other for name in names for other in self._counterparts(name))} - self._tests.keys()
        )
        for name, files in zip(unread, self.tree.read_cases(NODE + name for name in unread), strict=True):
            self._tests[name] = NodeTest(name, files)
        return [self._tests[name] for name in names]

    def _counterparts(self, name: str) -> list[str]:
        return [self._kernels[name]] if name in self._kernels else self._bodies.get(name, [])

    def counterparts_of(self, test: NodeTest) -> list[NodeTest]:
        """The same inputs through the op itself, or through its function body."""
        return [other for other in self.tests(self._counterparts(test.name)) if other.has_inputs_of(test)]

    def op_of(self, name: str) -> str | None:
        kernel = self._kernels.get(name, name)
        test = self._tests.get(kernel) or self.tests([kernel])[0]
        try:
            nodes = test.model.graph.node
        except UnreadableError:
            return None
        return nodes[-1].op_type if nodes and not test.is_expanded else None

    @cached_property
    def newest_opset(self) -> int:
        """That of this onnx: each new opset comes with tests."""
        newest = 0
        for test in self.tests(self.names):
            with suppress(UnreadableError):
                newest = max(newest, opsets(test.model).get("ai.onnx", 0))
        return newest

    @property
    def names_of_all_kinds(self) -> list[str]:
        """Also those of the model tests, which the project's runners run and filter too."""
        folders = (path.split("/") for path in self.tree.files)
        return sorted({parts[1] for parts in folders if len(parts) > 2})
