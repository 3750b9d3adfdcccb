"""The versions that a test, or the code that makes it, went through in onnx."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from orchestrator.git import GitError, Repository
from orchestrator.upstream.cases.versions import NODE_DATA
from orchestrator.upstream.commits import Edit, blobs_at, edits
from orchestrator.upstream.source import TEST_DATA

SCRIPTS = "onnx/backend/test/case/node/"
SHALLOW = "The clone of onnx is shallow, so some history is missing. Run `git fetch --unshallow` there."
PARTIAL = "The clone of onnx lacks the content of some files. Use a full clone."

Blobs = Mapping[str, str]
"""The id of each file, by its path in onnx."""


class GapError(Exception):
    """A test cannot be traced further. The text says why, and is published."""


@dataclass(frozen=True)
class Version:
    edit: Edit
    before: Blobs
    after: Blobs
    is_stored: bool
    """The files are the test itself, and not code that makes it."""

    @property
    def written(self) -> set[tuple[str, str | None]]:
        """Each file that the commit changed, with its new id."""
        return {(path, self.after.get(path)) for path, _ in self.before.items() ^ self.after.items()}


@dataclass
class History:
    repository: Repository
    _contents: dict[str, bytes] = field(default_factory=dict)

    def versions(
        self, tip: str, without: Iterable[str | None], watched: Mapping[str, Collection[str]], *, stored: bool
    ) -> dict[str, list[Version]]:
        """For each test, oldest first. `watched` has its files, or its folder if it is `stored`."""
        tests_of = defaultdict(list)
        for test, paths in watched.items():
            for path in paths:
                tests_of[path].append(test)

        def by_test(paths: Iterable[str]) -> dict[str, list[str]]:
            found = defaultdict(list)
            for path in paths:
                for test in tests_of.get(_case_folder(path) if stored else path, ()):
                    found[test].append(path)
            return found

        blobs = blobs_at(self.repository, tip, tests_of)
        states = {test: {path: blobs[path] for path in paths} for test, paths in by_test(blobs).items()}
        versions: dict[str, list[Version]] = {test: [] for test in watched}
        for edit in edits(self.repository, [tip, *(f"^{commit}" for commit in without if commit)], tests_of):
            for test, paths in by_test(edit.changes).items():
                after = states.get(test, {})
                undone = {**after, **{path: edit.changes[path].before for path in paths}}
                states[test] = {path: id_ for path, id_ in undone.items() if id_}
                versions[test].insert(0, Version(edit, states[test], after, stored))
        return versions

    def stores_tests(self, commit: str) -> bool:
        return bool(self.repository.trees.subfolders(commit, NODE_DATA))

    def removal(self, tip: str) -> str | None:
        """For a commit that stores no node test: the one that removed them."""
        return self.repository.run("rev-list", "-1", "--first-parent", tip, "--", NODE_DATA) or None

    def preload(self, versions: Iterable[Version]) -> None:
        """In place of what was read before. Each read of git starts a process."""
        ids = (id_ for version in versions for id_ in (*version.before.values(), *version.after.values()))
        self._contents = self._read_objects(ids)

    def read(self, blobs: Blobs) -> dict[str, bytes]:
        self._contents |= self._read_objects(id_ for id_ in blobs.values() if id_ not in self._contents)
        if any(id_ not in self._contents for id_ in blobs.values()):
            raise GapError(PARTIAL)
        return {path: self._contents[id_] for path, id_ in blobs.items()}

    def case_files(self, version: Version) -> list[dict[str, bytes]]:
        """A stored test before and after the commit, by path from its folder."""
        return [
            {
                path.removeprefix(f"{_case_folder(path)}/"): content
                for path, content in self.read(side).items()
            }
            for side in (version.before, version.after)
        ]

    def _read_objects(self, ids: Iterable[str]) -> dict[str, bytes]:
        try:
            return self.repository.objects.read(ids)
        except GitError:  # some versions of git give up at the first object that they may not fetch
            return {}


def _case_folder(path: str) -> str:
    return "/".join(path.split("/")[: TEST_DATA.count("/") + 3])


def scripts_of(scripts: Mapping[str, bytes], test: str, op: str) -> list[str]:
    """Many scripts use an op, and many put a test's name together, so the surest sign comes first."""
    name, op_name = (f'"{word}"'.encode() for word in (test.partition("_expanded")[0], op))
    return (
        [path for path, text in scripts.items() if name in text]
        or [path for path in scripts if is_named_after(path, op)]
        or [path for path, text in scripts.items() if op and op_name in text]
    )


def is_named_after(path: str, op: str) -> bool:
    return PurePosixPath(path).stem.removeprefix("op_").replace("_", "") == op.lower()


def split_at_picks(
    on_main: Sequence[Version], on_branch: Sequence[Version]
) -> tuple[Sequence[Version], Sequence[Version]]:
    """Main's versions that the branch has taken over, and the others. A branch may pass over a commit."""
    if not on_branch or on_branch[0].before == on_branch[-1].after:  # picked and reverted
        return (), on_main
    written = {file for own in on_branch for file in own.written}
    taken: set[str] = set()
    picked: list[Version] = []
    others: list[Version] = []
    for version in reversed(on_main):
        # A squashed pick leaves each file as its last commit did, whatever its message says.
        taken |= {path for path, _ in version.written & written}
        is_named = any(own.edit.picks(version.edit.commit) for own in on_branch)
        is_picked = is_named or all(path in taken for path, _ in version.written)
        (picked if is_picked else others).insert(0, version)
    return picked, others
