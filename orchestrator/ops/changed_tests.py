"""onnx's node tests at two commits. git's ids tell which files differ, so that only a few cases are read."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Literal

from orchestrator.git.trees import Entry
from orchestrator.upstream.cases.tree import MODEL, NODE, DataTree
from orchestrator.upstream.cases.versions import data_version
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.source import Upstream

FileChange = Literal["added", "deleted", "modified"]


class ChangedTests:
    """Nothing is read or built before the first question."""

    def __init__(self, upstream: Upstream, old: OnnxCommit, new: OnnxCommit) -> None:
        self._upstream = upstream
        self._onnx = old, new
        self.commits = old.commit, new.commit
        self._lacks_files = False

    @property
    def are_compared(self) -> bool:
        """False if the tests of either commit are not available. Then none counts as changed."""
        return self._are_the_same or self._sides is not None

    @property
    def are_exact(self) -> bool:
        """False also if the tests of another commit stand in for either, or a file was missing so far."""
        if self._are_the_same:
            return True
        if self._sides is None or self._lacks_files:
            return False
        return not any(side.is_substitute for side in self._sides)

    @property
    def follow_from_the_commits(self) -> bool:
        """Whether the answers so far hold on any machine. A build with a flaw can give other data."""
        if self._are_the_same:
            return True
        return self.are_exact and not any(side.origin.caveat for side in self._sides or ())

    @cached_property
    def changed(self) -> dict[str, dict[str, FileChange]]:
        """By case and file."""
        if self._are_the_same or self._sides is None:
            return {}
        old, new = self._sides
        cases: dict[str, dict[str, FileChange]] = {}
        for path in sorted(old.files.keys() | new.files.keys()):
            if path.startswith(NODE) and not old.is_known_equal(new, path):
                case, _, file = path.removeprefix(NODE).partition("/")
                cases.setdefault(case, {})[file] = _change(path, old, new)
        return cases

    def new_models(self, cases: Iterable[str]) -> dict[str, bytes]:
        if self._sides is None:
            return {}
        models = self._read(self._sides[1], (f"{NODE}{case}/{MODEL}" for case in cases))
        return {path.removesuffix(f"/{MODEL}"): model for path, model in models.items()}

    def trees(self, cases: Collection[str]) -> tuple[DataTree, DataTree]:
        """The old and the new one, which hold only these of the changed cases."""
        assert self._sides
        folders = {f"{NODE}{case}" for case in cases}
        old, new = (
            DataTree(side.origin, self._read(side, (path for path in side.files if _folder(path) in folders)))
            for side in self._sides
        )
        return old, new

    @cached_property
    def _are_the_same(self) -> bool:
        return len({data_version(self._upstream, commit) for commit in self.commits}) == 1

    @cached_property
    def _sides(self) -> tuple[DataTree, DataTree] | None:
        from orchestrator.upstream.cases.loading import can_be_compared, find_tests  # slow to import

        old, new = (find_tests(self._upstream, onnx) for onnx in self._onnx)
        if isinstance(old, DataTree) and isinstance(new, DataTree):
            return (old, new) if can_be_compared(self._upstream, old, new) else None
        return None

    def _read(self, tree: DataTree, paths: Iterable[str]) -> dict[str, bytes]:
        """By path from the folder of the node tests. Files that a partial clone lacks are left out."""
        wanted = {path.removeprefix(NODE): tree.files.get(path) for path in paths}
        ids = {path: kept.id for path, kept in wanted.items() if isinstance(kept, Entry)}
        in_git = self._upstream.repository.objects.read(ids.values())
        self._lacks_files |= not in_git.keys() >= {*ids.values()}
        built = {path: kept for path, kept in wanted.items() if isinstance(kept, bytes)}
        return built | {path: in_git[id_] for path, id_ in ids.items() if id_ in in_git}


def _change(path: str, old: DataTree, new: DataTree) -> FileChange:
    if path not in old.files:
        return "added"
    return "modified" if path in new.files else "deleted"


def _folder(path: str) -> str:
    return "/".join(path.split("/", 2)[:2])
