"""Makes the work tree for a patch in conflict."""

import logging
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from orchestrator.bump.patches.rebasing import Merge
from orchestrator.bump.patches.work_trees import (
    RECORD_FILE,
    Record,
    digest,
    digests,
    holds_files,
    list_work_trees,
    remove,
)
from orchestrator.files import remove_folder, replace_path
from orchestrator.git import Repository, Snapshot
from orchestrator.git.trees import FILE_MODE
from orchestrator.upstream.scratch import create_borrowing, neutral_environment
from orchestrator.upstream.source import TEST_DATA

log = logging.getLogger(__name__)

_AUTHOR = {f"GIT_{who}_{what}": "integrate" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


@dataclass(frozen=True)
class Draft:
    """A work tree that is yet to be made."""

    patch_path: str
    patch: bytes
    source: Snapshot
    merge: Merge
    inherited: Mapping[str, str]

    def folder_in(self, home: Path) -> Path:
        inputs = (self.patch_path, self.patch, self.source.commit, sorted(digests(self.merge.files).items()))
        return home / f"{PurePosixPath(self.patch_path).stem}-{digest(repr(inputs).encode())[:8]}"

    def create(self, home: Path) -> Path:
        """The record is written last, so that a half-made work tree never counts as a resolution."""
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
                seeded=digests({p: new for p, new in self.merge.files.items() if new != before.get(p)}),
            )
            (building / RECORD_FILE).write_text(record.model_dump_json(indent=2), encoding="utf-8")
            _clear(folder)
            _move_content(building, folder)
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
        settings = "[core]\n\tlongpaths = true\n\tsymlinks = false\n"
        if not any(path.startswith(TEST_DATA) for path in (*self.merge.files, *self.source.changes)):
            (info / "sparse-checkout").write_bytes(f"/*\n!/{TEST_DATA}/\n".encode())
            settings += "\tsparseCheckout = true\n"
        with (info.parent / "config").open("ab") as config:
            config.write(settings.encode())
        git("-c", "checkout.workers=0", "checkout", "--quiet", "--detach", self.source.commit)
        if self.source.changes:
            _write(repository.path, self.source.changes)
            git("update-index", "--add", "--remove", "--", *self.source.changes)
            git("commit", "--quiet", "--allow-empty", "--message=Apply the patches that come first")
        _write(repository.path, self.merge.files)
        # Unmerged entries, so that `git status` and merge tools see the conflicts.
        entries = []
        for path, conflict in self.merge.conflicts.items():
            sides = conflict.sides
            entries.append(f"0 {'0' * 40}\t{path}")
            for stage, content in enumerate((sides.base, sides.onnx, sides.patched), 1):
                if content is not None:
                    blob = git("hash-object", "-w", "--stdin", stdin=content)
                    entries.append(f"{FILE_MODE} {blob} {stage}\t{path}")
        # In one call, since git reads all files that it has just checked out whenever it writes the index.
        merged = [f"./{path}" for path in self.merge.files]
        lines = "".join(f"{entry}\0" for entry in entries).encode("utf-8", "surrogateescape")
        git("update-index", "--add", "--remove", *merged, "-z", "--index-info", stdin=lines)
        return git("rev-parse", "HEAD")


def _clear(folder: Path) -> None:
    """The folder itself stays, since a terminal or an editor may have it open."""
    if holds_files(folder):
        aside = Path(tempfile.mkdtemp(prefix=f"{folder.name}-old-", dir=folder.parent))
        _move_content(folder, aside)
        log.warning("%s is filled again. What was left of it is in %s", folder, aside)
    for empty_folder in folder.glob("*"):
        remove_folder(empty_folder)


def _move_content(source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for entry in sorted(source.iterdir(), key=lambda entry: entry.name == ".git"):
        replace_path(entry, target / entry.name)


def _write(root: Path, files: Mapping[str, bytes | None]) -> None:
    for path, content in files.items():
        if content is None:
            (root / path).unlink(missing_ok=True)
        else:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content)
