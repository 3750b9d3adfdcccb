"""The questions that are asked of a repository again and again, with typed answers."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from orchestrator.errors import UsageError
from orchestrator.git.commands import FIXED_REVISION, Git, GitError
from orchestrator.git.objects import Objects
from orchestrator.git.trees import Trees

_MOVES_REFS = ("fetch", "push", "reset", "switch", "symbolic-ref", "update-ref")
_BRANCHES = ("refs/heads", "refs/remotes", "refs/integrate")


@dataclass(frozen=True)
class Refs:
    """The branches, the remote-tracking branches and the tool's own refs, at one moment."""

    commits: Mapping[str, str]
    targets: Mapping[str, str]
    """The ref that each symbolic ref points to."""


class Repository(Git):
    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        super().__init__(path, read_only=read_only)
        self.objects = Objects(self)
        self.trees = Trees(self)
        self._refs: Refs | None = None
        self._settings: dict[tuple[str, ...], str] = {}
        self._steady_blocks = 0

    @classmethod
    def create(cls, path: Path, *, bare: bool = False, env: Mapping[str, str] | None = None) -> "Repository":
        """With the object format of onnx, and with none of the user's hooks."""
        (path if bare else path / ".git").mkdir(parents=True, exist_ok=True)
        options = [
            "--initial-branch=main",
            "--object-format=sha1",
            "--template=",
            *(["--bare"] if bare else []),
        ]
        repository = cls(path)
        repository.run("init", "--quiet", *options, env=env)
        return repository

    def shallow_boundary(self) -> set[str]:
        """The commits whose parents this clone lacks."""
        file = self.common_folder / "shallow"
        return set(file.read_text(encoding="ascii").split()) if file.is_file() else set()

    def commit_of(self, revision: str) -> str | None:
        name = f"{revision}^{{commit}}"
        try:
            found = self.ask("info", [name]).get(name)
        except GitError:  # as for a commit that a partial clone could not fetch
            return None
        return found.id if found else None

    def object_at(self, commit: str, path: str) -> str | None:
        """The id of a file, folder or submodule. It is the same wherever the content is the same."""
        entry = self.trees.entry(commit, path)
        return entry.id if entry else None

    def commit_time(self, commit: str) -> datetime:
        return datetime.fromisoformat(self.read("log", "-1", "--format=%cI", commit, "--", about=[commit]))

    def list_commits(self, *arguments: str, paths: Iterable[str] = ()) -> list[str]:
        """`git rev-list` with these options and revisions. With `paths`, the commits that change one."""
        return self.run("rev-list", *arguments, "--", *(f":(top,literal){path}" for path in paths)).split()

    def count_commits(self, tip: str, *, beyond: str) -> int:
        if tip == beyond:
            return 0
        return int(self.read("rev-list", "--count", f"{beyond}..{tip}", "--", about=[tip, beyond]))

    def remotes(self) -> list[str]:
        return self._read_settings("remote").split()

    def remote_urls(self, name: str, use: Literal["fetch", "push"]) -> list[str]:
        """As git uses them, after `insteadOf` and `pushInsteadOf`."""
        line = rf"^{re.escape(name)}\t(.+) \({use}\)(?: \[.*\])?$"  # a partial clone adds its filter
        return re.findall(line, self._read_settings("remote", "--verbose"), re.MULTILINE)

    def setting(self, key: str) -> str | None:
        """Write the key's first and last part in lower case, as git lists them."""
        entries = self._read_settings("config", "-z", "--list").split("\0")
        return dict(entry.partition("\n")[::2] for entry in entries).get(key) or None

    def _read_settings(self, *arguments: str) -> str:
        """Asks git each time, except inside a `steady` block."""
        answer = self._settings.get(arguments) if self._steady_blocks else None
        if answer is None:
            answer = self._settings[arguments] = self.run(*arguments)
        return answer

    def write_setting(self, key: str, value: str) -> None:
        self.run("config", key, value)
        self.forget_settings()

    def forget_settings(self) -> None:
        self._settings.clear()

    def refs(self) -> Refs:
        """Asks git each time, except inside a `steady` block."""
        refs = self._refs if self._steady_blocks else None
        if refs is None:
            form = "--format=%(refname) %(objectname) %(symref) %(HEAD)"
            refs = self._refs = _parse_refs(self.run("for-each-ref", form, *_BRANCHES))
        return refs

    def forget_refs(self) -> None:
        self._refs = None

    def _forget_before(self, command: str, arguments: Sequence[str]) -> None:
        super()._forget_before(command, arguments)
        if command in _MOVES_REFS and "--dry-run" not in arguments:
            self.forget_refs()

    @contextmanager
    def steady(self) -> Iterator[None]:
        """For one plan or poll: the refs are read once, and again only after the tool has moved one."""
        self.forget_refs()
        if not self._steady_blocks:
            self.forget_settings()
        self._steady_blocks += 1
        try:
            yield
        finally:
            self._steady_blocks -= 1

    def stay_steady(self) -> None:
        """`steady` from now on. Each `steady` block still begins with fresh refs."""
        self._steady_blocks += 1

    def head(self) -> str:
        if commit := self.commit_of("HEAD"):
            return commit
        raise UsageError(f"{self.path} has no commit yet.", "Run this in a checkout of the project.")

    def current_branch(self) -> str | None:
        ref = self.refs().targets.get("HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def is_ancestor(self, older: str, newer: str) -> bool:
        """Also true if both are the same commit."""
        if older == newer:
            return True
        return self.recall("merge-base", "--is-ancestor", older, newer, about=(older, newer)).status == 0

    def merge_base(self, one: str, *others: str) -> str | None:
        """The newest commit that `one` shares with any of the others."""
        if one in others and FIXED_REVISION.fullmatch(one):
            return one
        return self.recall("merge-base", one, *others, about=(one, *others)).text or None

    def modified_paths(self) -> list[str]:
        """Tracked files that differ from HEAD. A submodule counts only when its new commit is staged."""
        options = ("--porcelain=v2", "-z", "-uno", "--no-renames", "--ignore-submodules=dirty")
        paths = []
        for entry in self.run("status", *options).split("\0")[:-1]:
            if entry.startswith("#"):
                continue
            _, states, kind, *_, path = entry.split(" ", 10 if entry.startswith("u") else 8)
            is_staged, is_submodule = states[0] != ".", kind.startswith("S")
            if is_staged or not is_submodule:
                paths.append(path)
        return sorted(paths)

    def unwatched_paths(self) -> list[str]:
        """Files whose edits git does not look for: those marked assume-unchanged or skip-worktree."""
        entries = self.run("ls-files", "-z", "-v").split("\0")[:-1]
        marked = [entry[2:] for entry in entries if entry[0] in "hsS"]
        return [path for path in marked if os.path.lexists(self.path / path)]

    def update_index(self, entries: Iterable[str], env: Mapping[str, str] | None = None) -> None:
        """Each entry is a line for `git update-index --index-info`."""
        lines = "".join(f"{entry}\0" for entry in entries).encode("utf-8", "surrogateescape")
        self.run("update-index", "-z", "--index-info", stdin=lines, env=env)


def _parse_refs(listing: str) -> Refs:
    commits, targets = {}, {}
    for line in filter(None, listing.split("\n")):
        ref, commit, target, mark = line.split(" ", 3)
        commits[ref] = commit
        if target:
            targets[ref] = target
        if mark == "*":
            targets["HEAD"] = ref
    return Refs(commits, targets)
