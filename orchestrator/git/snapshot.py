"""The files of one commit, read from git objects, so that no work tree is needed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cache, cached_property

from orchestrator.errors import UsageError
from orchestrator.files import Document
from orchestrator.git.commands import GitError
from orchestrator.git.repository import Repository
from orchestrator.git.trees import FOLDER_MODE, GITLINK_MODE, SYMLINK_MODE, Entry, blob_id

_ANY_FOLDERS = "(?:.*/)?"


@cache
def _glob_pattern(globs: tuple[str, ...]) -> re.Pattern[str]:
    """The names of one folder share its pattern, which makes a long list several times quicker to match."""
    names: dict[str, list[str]] = {}
    for glob in globs:
        folder, slash, name = glob.rpartition("/")
        start = _translated(folder + slash)
        if start.endswith(_ANY_FOLDERS) and "**" not in name:
            start += "+"  # the name has no slash, so only the last one is worth trying
        names.setdefault(start, []).append(_translated(name))
    return re.compile("|".join(f"{start}(?:{'|'.join(ends)})" for start, ends in names.items()), re.DOTALL)


def _translated(glob: str) -> str:
    wildcards = {"**/": _ANY_FOLDERS, "**": ".*", "*": "[^/]*", "?": "[^/]"}
    return "".join(wildcards.get(part) or re.escape(part) for part in re.split(r"(\*\*/|\*\*|\*|\?)", glob))


def glob_matches(path: str, globs: Iterable[str]) -> bool:
    """Matches a whole path from the root. `*` stays within a folder, and `**` crosses folders."""
    return _glob_pattern(tuple(globs)).fullmatch(path) is not None


class Snapshot:
    """A commit's files, with optional changes laid over them (`None` is a deleted file)."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self.repository = repository
        self.commit = commit
        self.changes: Mapping[str, bytes | None] = {}
        self._moved_gitlinks: Mapping[str, str] = {}
        self._committed_matches: dict[tuple[str, ...], list[str]] = {}  # shared with the changed copies

    @classmethod
    def of_work_tree(cls, repository: Repository) -> "Snapshot":
        """HEAD, with the uncommitted edits of tracked files."""
        edited = {path: repository.path / path for path in repository.modified_paths()}
        return cls(repository, repository.head()).with_changes(
            {
                path: file.read_bytes() if file.is_file() else None
                for path, file in edited.items()
                if not file.is_dir()
            }
        )

    def with_changes(
        self, changes: Mapping[str, bytes | None], gitlinks: Mapping[str, str] | None = None
    ) -> "Snapshot":
        changed = copy(self)
        changed._moved_gitlinks = {**self._moved_gitlinks, **(gitlinks or {})}
        changed.changes = {**self.changes, **changes}
        return changed

    @cached_property
    def entries(self) -> Mapping[str, Entry]:
        """Every file and submodule of the commit, without the changes."""
        return self.repository.trees.all_files(self.commit)

    def object_ids(self) -> dict[str, str]:
        """The id of every file and submodule, with the changes. They equal those of the planned commit."""
        ids = {path: entry.id for path, entry in self.entries.items()} | dict(self._moved_gitlinks)
        for path, content in self.changes.items():
            if content is None:
                ids.pop(path, None)
            else:
                ids[path] = blob_id(content)
        return ids

    def gitlink(self, path: str) -> str | None:
        """The commit at which a submodule is pinned."""
        if path in self._moved_gitlinks:
            return self._moved_gitlinks[path]
        entry = self.repository.trees.entry(self.commit, path)
        return entry.id if entry and entry.mode == GITLINK_MODE else None

    def exists(self, path: str) -> bool:
        """True for a regular file. Links and submodules are not files, so nothing is read through them."""
        if path in self.changes:
            return self.changes[path] is not None
        entry = self._entry(path)
        return entry is not None and entry.mode not in (FOLDER_MODE, GITLINK_MODE, SYMLINK_MODE)

    def _entry(self, path: str) -> Entry | None:
        """Lists no more than the folders on the way to it, since onnx has thousands of test files."""
        if "entries" in vars(self):
            return self.entries.get(path)
        return self.repository.trees.entry(self.commit, path)

    def _committed_ids(self, paths: Iterable[str]) -> dict[str, str]:
        entries = {path: self._entry(path) for path in paths if path not in self.changes}
        return {path: entry.id for path, entry in entries.items() if entry}

    def glob(self, *globs: str) -> list[str]:
        matches = _glob_pattern(globs).fullmatch
        if globs not in self._committed_matches:
            self._committed_matches[globs] = list(filter(matches, self.entries))
        return sorted(filter(self.exists, {*self._committed_matches[globs], *filter(matches, self.changes)}))

    def read_many(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Paths that are no file of this snapshot are left out."""
        present = [path for path in paths if self.exists(path)]
        ids = self._committed_ids(present)
        objects = self.repository.objects.read(ids.values())
        contents = {}
        for path in present:
            content = objects.get(ids[path]) if path in ids else self.changes[path]
            if content is None:
                raise UsageError(
                    f"The clone in {self.repository.path} lacks the content of {path} at {self.commit[:10]}.",
                    "Fetch it, or use a full clone.",
                )
            contents[path] = content
        return contents

    def read(self, path: str) -> bytes | None:
        return self.read_many([path]).get(path)

    def sizes(self, paths: Iterable[str]) -> dict[str, int]:
        """In bytes, without reading the files. 0 if the clone lacks the content."""
        present = [path for path in paths if self.exists(path)]
        ids = self._committed_ids(present)
        committed = self.repository.objects.sizes(ids.values())
        return {
            path: committed.get(ids[path], 0) if path in ids else len(self.changes[path] or b"")
            for path in present
        }

    def size(self, path: str) -> int:
        return self.sizes([path])[path]

    def read_up_to(self, limit: int, paths: Iterable[str]) -> dict[str, bytes]:
        """`read_many`, without the files of more than `limit` bytes, which are never loaded."""
        return self.read_many(path for path, size in self.sizes(paths).items() if size <= limit)

    def text(self, path: str) -> str | None:
        content = self.read(path)
        return None if content is None else Document.detect(content).text

    def grep(self, globs: Sequence[str], *options: str, stdin: bytes | None = None) -> list[str]:
        """The commit's files among `globs` that match, ignoring the changes. `options` give the patterns."""
        if self.repository.objects.promisor:
            self.repository.objects.prefetch(
                entry.id
                for path, entry in self.entries.items()
                if entry.mode != GITLINK_MODE and glob_matches(path, globs)
            )
        found = self.repository.attempt(
            "grep", "-z", "-l", "--no-color", "--no-recurse-submodules", *options, self.commit, "--",
            *(f":(top,glob){glob}" for glob in globs), stdin=stdin,
        )  # fmt: skip
        if found.status > 1:
            raise GitError(f"`git grep` failed in {self.repository.path}: {found.complaint}")
        return [line.partition(":")[2] for line in found.text.split("\0")[:-1]]

    def containing(self, words: Iterable[str], *globs: str) -> list[str]:
        """The files among `globs` that hold one of these literal words, in ASCII or UTF-8."""
        words = list(words)
        if not words or not globs:
            return []
        found = self.grep(globs, "-F", "-f", "-", stdin="\n".join(words).encode())
        committed = {*found} - self.changes.keys()
        changed = {
            path
            for path, content in self.changes.items()
            if content and glob_matches(path, globs) and any(word.encode() in content for word in words)
        }
        return sorted(committed | changed)
