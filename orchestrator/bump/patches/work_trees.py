"""The checkouts of onnx in which a person resolves a patch's conflicts. One with edits is never replaced."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from orchestrator.errors import UsageError
from orchestrator.files import Document, remove_folder
from orchestrator.git import Repository, Snapshot
from orchestrator.upstream.scratch import neutral_environment
from orchestrator.values import Value
from orchestrator.words import listing

RECORD_FILE = ".git/integrate.json"
DROP_SETTING = "integrate.drop"
"""In a work tree's git config: a file that a person has taken out of the patch."""

_MARKER = re.compile(r"(?:<{7}|\|{7}|>{7})(?: |$)|={7}\s*$")
_EDITOR_FILES = ("*.orig", "*.rej", "*~", ".*.sw?", ".DS_Store", ".idea/", ".vs/", ".vscode/")
_MAKES_A_COMMIT = re.compile(r"commit|cherry-pick|revert|am|rebase.*\((?!start|finish|abort)")


class Record(Value):
    format: int = 1
    patch_path: str
    patch_digest: str
    base: str
    """The work tree's commit: onnx, with the patches that come before this one."""
    sequence: int
    conflicts: tuple[str, ...]
    seeded: dict[str, str | None]
    """The digest of each file as the tool left it."""
    inherited: dict[str, str]
    """The earlier work trees whose resolution this one started from: their names and fingerprints."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digests(files: Mapping[str, bytes | None]) -> dict[str, str | None]:
    return {path: None if content is None else digest(content) for path, content in files.items()}


def _marker_count(content: bytes | None) -> int:
    """Zeros are dropped, so that a marker also counts in UTF-16 whose encoding was not detected."""
    lines = Document.detect(content or b"").text.replace("\0", "").splitlines()
    return sum(bool(_MARKER.match(line)) for line in lines)


@dataclass(frozen=True)
class Unfinished:
    """Why the conflict in a work tree is not resolved yet. False if it is resolved."""

    left_commit: str | None = None
    """The commit that the work tree was made at, if another is checked out now."""
    is_empty: bool = False
    marked: tuple[str, ...] = ()
    undone: tuple[str, ...] = ()
    """Files in which nothing of the patch is left, with no sign that this is meant."""
    missing: tuple[str, ...] = ()
    untracked: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return any(astuple(self))


@dataclass(frozen=True)
class WorkTree:
    folder: Path
    record: Record

    @cached_property
    def base(self) -> Snapshot:
        return Snapshot(Repository(self.folder), self.record.base)

    def _git(self, *arguments: str) -> str:
        return self.base.repository.run(*arguments, env=neutral_environment())

    def _paths(self, *arguments: str) -> list[str]:
        return self._git(*arguments).split("\0")[:-1]

    @cached_property
    def files(self) -> dict[str, bytes | None]:
        """The files that differ from the base, whether staged, committed or neither."""
        try:
            listed = self._paths("diff-index", "-z", "--name-only", "--ignore-submodules", self.record.base)
            paths = sorted({*listed, *self.record.seeded, *self.base.repository.unwatched_paths()})
            before = self.base.read_many(paths)
            # A link of onnx's is checked out as a file with its target, which would look like a new file.
            paths = [path for path in paths if path in before or path not in self.base.entries]
        except UsageError as error:
            raise UsageError(
                f"The work tree {self.folder} has lost the clone of onnx that it was made from.",
                "Put the clone back, or copy your edits out of that folder and delete it.",
            ) from error
        now = {path: self._read(path, before.get(path)) for path in paths}
        return {path: content for path, content in now.items() if content != before.get(path)}

    def _read(self, path: str, before: bytes | None) -> bytes | None:
        file = self.folder / path
        if file.is_symlink() or not file.is_file():
            return None
        content = file.read_bytes()
        if before is None or b"\0" in before:
            return content
        # What an editor adds on saving is not part of the resolution.
        original, saved = Document.decode(before), Document.detect(content)
        text = saved.text if "\r\n" in original.text else saved.text.replace("\r\n", "\n")
        if saved.mark or saved.encoding != original.encoding:
            return original.encode(text)
        return saved.encode(text)

    @cached_property
    def untracked(self) -> list[str]:
        ignored = [f"--exclude={pattern}" for pattern in _EDITOR_FILES]
        others = self._paths("ls-files", "-z", "--others", "--exclude-standard", *ignored)
        return [path for path in others if path not in self.record.seeded]

    @property
    def fingerprint(self) -> str:
        """Changes whenever a person saves a change in the work tree."""
        return digest(repr((digests(self.files), self.untracked)).encode())

    @property
    def is_edited(self) -> bool:
        return digests(self.files) != self.record.seeded or bool(self.untracked)

    @cached_property
    def unfinished(self) -> Unfinished:
        files, record = self.files, self.record
        if self._is_at_another_commit():
            return Unfinished(left_commit=record.base)
        before = self.base.read_many(files)
        marked = [path for path in files if _marker_count(files[path]) > _marker_count(before.get(path))]
        return Unfinished(
            is_empty=not files and not record.seeded.keys() <= self._dropped,
            marked=tuple(marked),
            undone=tuple(sorted(record.seeded.keys() - files.keys() - self._dropped - self._settled())),
            missing=tuple(sorted({*self._paths("ls-files", "-z", "--deleted")} & before.keys())),
            untracked=tuple(self.untracked),
        )

    def _is_at_another_commit(self) -> bool:
        """Commits that a person made here may hold the resolution. Those of onnx do not."""
        base, repository = self.record.base, self.base.repository
        if not repository.is_ancestor(base, "HEAD"):
            return True
        moves = (line.split(" ", 1) for line in self._git("reflog", "--format=%H %gs").splitlines())
        made_here = {commit for commit, action in moves if _MAKES_A_COMMIT.match(action.partition(":")[0])}
        return not {*self._git("rev-list", f"{base}..HEAD").split()} <= made_here

    @cached_property
    def _dropped(self) -> set[str]:
        return {*self.base.repository.attempt("config", "-z", "--get-all", DROP_SETTING).text.split("\0")}

    def _settled(self) -> set[str]:
        """Conflicts that may have been settled in onnx's favour. A hard reset makes git forget them."""
        if self._has_stash():
            return set()
        entries = self._paths("ls-files", "-z", "--unmerged")
        entries += self._paths("ls-files", "-z", "--resolve-undo")
        return {entry.partition("\t")[2] for entry in entries} - self._only_staged()

    def _has_stash(self) -> bool:
        return self.base.repository.commit_of("refs/stash") is not None

    def _only_staged(self) -> set[str]:
        """Files of which a person staged one version, and saved another."""
        paths = set()
        for change in self._paths("status", "--porcelain", "-z", "-uno", "--no-renames"):
            status, path = change[:2], change[3:]
            if status in ("MM", "AM", "MD", "AD"):
                staged = self.base.repository.run_bytes("cat-file", "blob", f":0:{path}")
                if digest(staged) != self.record.seeded.get(path):
                    paths.add(path)
        return paths

    @property
    def is_emptied(self) -> bool:
        """Only hidden files are left, as after `rm -r *`, and none of them holds a person's work."""
        left = [entry.name for entry in self.folder.iterdir() if entry.name != ".git" and holds_files(entry)]
        if not all(name.startswith(".") for name in left):
            return False
        try:
            saved = digests(self.files) if left else {}
            if any(now and now != self.record.seeded.get(path) for path, now in saved.items()):
                return False
            staged = self._paths("diff-index", "--cached", "-z", "--name-only", "--diff-filter=AM", "HEAD")
            has_commits = self.base.repository.head() != self.record.base
            return not (has_commits or {*staged} - self.record.seeded.keys() or self.other_work())
        except UsageError:
            return not left  # git cannot read it either

    def other_work(self) -> str | None:
        """Work in the folder other than `files`. The new patch does not include it."""
        if self._has_stash():
            return "a stash"
        if commit := self._git(
            "rev-list", "-1", "--all", "--reflog", "--not", "HEAD", self.record.base, "--"
        ):
            return f"the commit {commit[:10]}"
        if staged := self._only_staged():
            return f"a staged version of {listing(sorted(staged), 3)}"
        others = {*self._paths("ls-files", "-z", "--others")} - self.record.seeded.keys()
        return listing(sorted(others), 3) if others else None


def holds_files(path: Path) -> bool:
    """Whether the path is a file, or a folder with a file somewhere below it."""
    return path.is_file() or any(entry.is_file() for entry in path.rglob("*"))


def list_work_trees(home: Path) -> list[WorkTree]:
    """Oldest first, and without those that were emptied."""
    trees = []
    for file in sorted(home.glob(f"*/{RECORD_FILE}")):
        try:
            trees.append(WorkTree(file.parent.parent, Record.model_validate_json(file.read_bytes())))
        except ValidationError:
            raise UsageError(
                f"{file} is damaged.", f"Copy any edits out of {file.parent.parent}, and delete that folder."
            ) from None
    trees = [tree for tree in trees if not tree.is_emptied]
    return sorted(trees, key=lambda tree: tree.record.sequence)


def remove(folder: Path) -> None:
    """The record goes first, so that a folder which cannot be deleted completely is ignored."""
    (folder / RECORD_FILE).unlink(missing_ok=True)
    with suppress(OSError):
        remove_folder(folder)
