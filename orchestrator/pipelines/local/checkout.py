"""Evidence that the checkout held exactly one commit, from a run's start to its end."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from orchestrator.files import patiently
from orchestrator.git import Repository
from orchestrator.git.snapshot import glob_matches
from orchestrator.git.trees import GITLINK_MODE, SYMLINK_MODE
from orchestrator.words import listing

MOST_NAMES = 5
_MOVED = "the checkout moved to another commit while it ran"


class Stamp(NamedTuple):
    content: tuple[int, int, int]
    links: int
    changed: int


def stamp(path: Path) -> Stamp | None:
    """None for a missing file."""
    try:
        status = path.lstat()
    except OSError:
        return None
    return Stamp((status.st_mtime_ns, status.st_size, status.st_ino), status.st_nlink, status.st_ctime_ns)


def was_written(path: Path, before: Stamp | None) -> bool:
    """True even if its content and date were then restored."""
    now = stamp(path)
    if now and before and now.links != before.links:  # a new hard link moves the change time too
        return now.content != before.content
    return now != before


def mismatch(repository: Repository, commit: str) -> str | None:
    """How the files differ from the commit, those of initialised submodules included."""
    for tree in _work_trees(repository, commit):
        if tree.head != tree.pin:
            place = f"the submodule {tree.prefix.rstrip('/')}" if tree.prefix else "the checkout"
            return f"{place} is at {tree.head[:10]} in place of {tree.pin[:10]}"
        if edited := tree.edited():
            return f"tracked files are modified: {listing(edited, MOST_NAMES)}"
    return None


def untracked(repository: Repository, commit: str, except_globs: Sequence[str]) -> list[str]:
    """The untracked files that git does not ignore. If they are many, a folder stands for its files."""
    trees = list(_work_trees(repository, commit))

    def listed(*options: str) -> list[str]:
        paths = (tree.prefix + path for tree in trees for path in tree.list_files(*options))
        return [path for path in paths if not glob_matches(path, except_globs)]

    others = ("--others", "--exclude-standard")
    files = listed(*others)
    return files if len(files) <= MOST_NAMES else listed(*others, "--directory", "--no-empty-directory")


class Baseline:
    """The tracked files as a run found them."""

    def __init__(self, repository: Repository, commit: str, rewrites: Sequence[str] = ()) -> None:
        self._repository, self._commit = repository, commit
        self._reflog = repository.path / repository.run("rev-parse", "--git-path", "logs/HEAD")
        self._earlier_moves = len(self._moves())
        self._stamps = {
            tree.prefix + path: stamp(tree.repository.path / path)
            for tree in _work_trees(repository, commit)
            for _, mode, _, path in tree.entries
            if mode != GITLINK_MODE and not glob_matches(tree.prefix + path, rewrites)
        }

    def disturbance(self) -> str | None:
        """Why the run may have seen other files than the commit's. None if it cannot have."""
        visited = {*self._moves()[self._earlier_moves :], self._repository.commit_of("HEAD")}
        if visited != {self._commit}:
            return _MOVED
        root, differs = self._repository.path, mismatch(self._repository, self._commit)
        if written := [path for path, before in self._stamps.items() if was_written(root / path, before)]:
            hint = "" if differs else " (if a command writes them, list them in its `rewrites`)"
            return f"tracked files were written while it ran: {listing(written, MOST_NAMES)}{hint}"
        return differs

    def _moves(self) -> list[str]:
        lines = patiently(self._reflog.read_bytes).split(b"\n") if self._reflog.exists() else []
        return [line.split()[1].decode() for line in lines if line]


class _WorkTree:
    """The checkout, or an initialised submodule."""

    def __init__(self, repository: Repository, prefix: str, pin: str, head: str) -> None:
        self.repository = repository
        self.prefix = prefix
        self.pin = pin
        self.head = head
        rows = (line.partition("\t") for line in self.list_files("-v", "--stage"))
        self.entries = [(*fields.split()[:3], path) for fields, _, path in rows]
        """Each is a flag, a mode, an object id and a path."""

    def list_files(self, *options: str) -> list[str]:
        return self.repository.run("ls-files", "-z", *options).split("\0")[:-1]

    def edited(self) -> list[str]:
        """`git status` ignores files marked assume-unchanged or skip-worktree, so those are hashed."""
        unchecked = {
            path: id_
            for flag, mode, id_, path in self.entries
            if flag != "H" and mode not in (GITLINK_MODE, SYMLINK_MODE)
            if (self.repository.path / path).is_file()
        }
        paths = os.fsencode("".join(f"{path}\n" for path in unchecked))
        hashes = self.repository.run("hash-object", "--stdin-paths", stdin=paths).split() if paths else []
        hidden = [path for path, id_ in zip(unchecked, hashes, strict=True) if id_ != unchecked[path]]
        return [self.prefix + path for path in sorted({*self.repository.modified_paths(), *hidden})]


def _work_trees(repository: Repository, pin: str, prefix: str = "") -> Iterator[_WorkTree]:
    tree = _WorkTree(repository, prefix, pin, repository.commit_of("HEAD") or "no commit")
    yield tree
    for _, mode, id_, path in tree.entries:
        if mode == GITLINK_MODE and (repository.path / path / ".git").exists():
            yield from _work_trees(Repository(repository.path / path), id_, f"{prefix}{path}/")
