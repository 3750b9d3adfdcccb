"""onnx's node tests at two commits. git tells which files differ, so that only a few cases are read."""

from collections.abc import Collection, Iterable
from functools import cached_property

from orchestrator.upstream.cases.tree import MODEL, NODE, DataTree, Origin
from orchestrator.upstream.commits import blobs_at
from orchestrator.upstream.source import TEST_DATA, Upstream

_FOLDER = f"{TEST_DATA}/{NODE}"
_GENERATORS = "onnx/backend/test/case/node"


class StoredTests:
    def __init__(self, upstream: Upstream, old: str, new: str) -> None:
        self._repository = upstream.repository
        self._commits = old, new

    @cached_property
    def are_built(self) -> bool:
        """From 1.23 on, onnx has only the code that builds them, so git cannot compare them."""
        places = (_FOLDER.rstrip("/"), _GENERATORS)
        listings = (self._repository.run("ls-tree", "--name-only", it, "--", *places) for it in self._commits)
        return any(listing.split() == [_GENERATORS] for listing in listings)

    @cached_property
    def changed(self) -> dict[str, dict[str, str]]:
        """By case and file, git's letter: `A` for added, `D` for deleted, `M` for modified."""
        if self.are_built:
            return {}
        options = ("-r", "-z", "--no-renames", "--name-status")
        fields = self._repository.run("diff-tree", *options, *self._commits, "--", _FOLDER).split("\0")[:-1]
        cases: dict[str, dict[str, str]] = {}
        for letter, path in zip(fields[::2], fields[1::2], strict=True):
            case, _, file = path.removeprefix(_FOLDER).partition("/")
            cases.setdefault(case, {})[file] = letter
        return cases

    def new_models(self, cases: Iterable[str]) -> dict[str, bytes]:
        places = {f"{self._commits[1]}:{_FOLDER}{case}/{MODEL}": case for case in cases}
        return {places[place]: model for place, model in self._repository.read_objects(places).items()}

    def trees(self, cases: Collection[str]) -> tuple[DataTree, DataTree]:
        """The old and the new one, which hold only these cases."""
        old, new = (self._tree(commit, cases) for commit in self._commits)
        return old, new

    def _tree(self, commit: str, cases: Collection[str]) -> DataTree:
        ids = blobs_at(self._repository, commit, (_FOLDER + case for case in cases))
        found = self._repository.read_objects(ids.values())
        files = {path.removeprefix(_FOLDER): found[id_] for path, id_ in ids.items() if id_ in found}
        return DataTree(Origin(source="git", label=commit), files)
