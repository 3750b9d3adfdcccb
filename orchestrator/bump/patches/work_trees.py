"""The checkouts of onnx in which a person resolves a patch's conflicts. One with edits is never replaced."""

import hashlib
import re
import shutil
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from orchestrator.bump.patches.rebasing import Merge
from orchestrator.errors import UsageError
from orchestrator.git import Repository, Snapshot
from orchestrator.git.snapshot import FILE_MODE
from orchestrator.upstream.scratch import create_borrowing, neutral_environment
from orchestrator.upstream.source import TEST_DATA
from orchestrator.values import Value

_RECORD = ".git/integrate.json"
_MARKER = re.compile(rb"^(?:<{7}|\|{7}|>{7})(?: |\r?$)|^={7}\r?$", re.MULTILINE)
_EDITOR_FILES = ("*.orig", "*.rej", "*~", ".*.sw?", ".DS_Store", ".idea/", ".vs/", ".vscode/")
_AUTHOR = {f"GIT_{who}_{what}": "integrate" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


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


def _digests(files: Mapping[str, bytes | None]) -> dict[str, str | None]:
    return {path: None if content is None else digest(content) for path, content in files.items()}


@dataclass(frozen=True)
class WorkTree:
    folder: Path
    record: Record

    @cached_property
    def base(self) -> Snapshot:
        return Snapshot(Repository(self.folder), self.record.base)

    def _paths(self, *arguments: str) -> list[str]:
        return self.base.repository.run(*arguments, env=neutral_environment()).split("\0")[:-1]

    @cached_property
    def files(self) -> dict[str, bytes | None]:
        """The files that differ from the base, whether staged, committed or neither."""
        try:
            listed = self._paths("diff-index", "-z", "--name-only", "--ignore-submodules", self.record.base)
            paths = sorted({*listed, *self.record.seeded})
            before = self.base.read_many(paths)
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
        if b"\r\n" not in before:
            content = content.replace(b"\r\n", b"\n")
        return content if before.startswith(b"\xef\xbb\xbf") else content.removeprefix(b"\xef\xbb\xbf")

    @cached_property
    def untracked(self) -> list[str]:
        ignored = [f"--exclude={pattern}" for pattern in _EDITOR_FILES]
        others = self._paths("ls-files", "-z", "--others", "--exclude-standard", *ignored)
        return [path for path in others if path not in self.record.seeded]

    @property
    def fingerprint(self) -> str:
        """Differs once anything more is saved."""
        return digest(repr((_digests(self.files), self.untracked)).encode())

    @property
    def is_edited(self) -> bool:
        return _digests(self.files) != self.record.seeded or bool(self.untracked)

    @property
    def was_reset(self) -> bool:
        """Even the parts that merged cleanly are gone: more likely `git reset --hard` than a resolution."""
        return not self.files and not self.record.seeded.keys() <= set(self.record.conflicts)

    @cached_property
    def marked(self) -> list[str]:
        """Files that hold more lines like a conflict marker than onnx's own do."""
        before = self.base.read_many(self.files)
        return [
            path
            for path, content in self.files.items()
            if len(_MARKER.findall(content or b"")) > len(_MARKER.findall(before.get(path, b"")))
        ]


def list_work_trees(home: Path) -> list[WorkTree]:
    """Oldest first."""
    trees = []
    for file in sorted(home.glob(f"*/{_RECORD}")):
        try:
            trees.append(WorkTree(file.parent.parent, Record.model_validate_json(file.read_bytes())))
        except ValidationError:
            raise UsageError(
                f"{file} is damaged.", f"Copy any edits out of {file.parent.parent}, and delete that folder."
            ) from None
    return sorted(trees, key=lambda tree: tree.record.sequence)


@dataclass(frozen=True)
class Draft:
    """A work tree that is yet to be made."""

    patch_path: str
    patch: bytes
    source: Snapshot
    merge: Merge
    inherited: Mapping[str, str]

    def folder_in(self, home: Path) -> Path:
        inputs = (self.patch_path, self.patch, self.source.commit, sorted(_digests(self.merge.files).items()))
        return home / f"{PurePosixPath(self.patch_path).stem}-{digest(repr(inputs).encode())[:8]}"

    def create(self, home: Path) -> Path:
        """The folder gets its name last, so that a half-made one is never taken for a resolution."""
        folder = self.folder_in(home)
        building = home.parent / ".building"
        remove(building)
        try:
            base = self._fill(create_borrowing(building, self.source.repository, bare=False))
            before = self.source.read_many(self.merge.files)
            record = Record(
                patch_path=self.patch_path,
                patch_digest=digest(self.patch),
                base=base,
                conflicts=tuple(self.merge.conflicts),
                inherited=dict(self.inherited),
                sequence=max((tree.record.sequence for tree in list_work_trees(home)), default=0) + 1,
                seeded=_digests({p: new for p, new in self.merge.files.items() if new != before.get(p)}),
            )
            (building / _RECORD).write_text(record.model_dump_json(indent=2), encoding="utf-8")
            home.mkdir(exist_ok=True)
            building.rename(folder)
        finally:
            remove(building)
        return folder

    def _fill(self, repository: Repository) -> str:
        def git(*arguments: str, stdin: bytes | None = None) -> str:
            return repository.run(*arguments, stdin=stdin, env=neutral_environment(**_AUTHOR))

        # Bytes stay as they are in onnx, and its test data, which is most of its files, stays out.
        info = repository.path / ".git" / "info"
        info.mkdir(exist_ok=True)
        (info / "attributes").write_bytes(b"* -text -filter -ident\n")
        if not any(path.startswith(TEST_DATA) for path in (*self.merge.files, *self.source.changes)):
            (info / "sparse-checkout").write_bytes(f"/*\n!/{TEST_DATA}/\n".encode())
            git("config", "core.sparseCheckout", "true")
        git("config", "core.longpaths", "true")
        git("config", "core.symlinks", "false")
        git("checkout", "--quiet", "--detach", self.source.commit)
        if self.source.changes:
            _write(repository.path, self.source.changes)
            git("update-index", "--add", "--remove", "--", *self.source.changes)
            git("commit", "--quiet", "--allow-empty", "--message=Apply the patches that come first")
        _write(repository.path, self.merge.files)
        git("update-index", "--add", "--remove", "--", *self.merge.files)
        # Unmerged entries, so that `git status` and merge tools see the conflicts.
        entries = []
        for path, sides in self.merge.conflicts.items():
            entries.append(f"0 {'0' * 40}\t{path}\0")
            for stage, content in enumerate((sides.base, sides.onnx, sides.patched), 1):
                if content is not None:
                    blob = git("hash-object", "-w", "--stdin", stdin=content)
                    entries.append(f"{FILE_MODE} {blob} {stage}\t{path}\0")
        git("update-index", "-z", "--index-info", stdin="".join(entries).encode("utf-8", "surrogateescape"))
        return git("rev-parse", "HEAD")


def _write(root: Path, files: Mapping[str, bytes | None]) -> None:
    for path, content in files.items():
        if content is None:
            (root / path).unlink(missing_ok=True)
        else:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content)


def remove(folder: Path) -> None:
    """The record goes first, so that what is left of a folder that is in use counts for nothing."""
    (folder / _RECORD).unlink(missing_ok=True)
    for file in (folder / ".git" / "objects").glob("*/*"):
        file.chmod(file.stat().st_mode | stat.S_IWRITE)  # Windows refuses to delete read-only files
    shutil.rmtree(folder, ignore_errors=True)
