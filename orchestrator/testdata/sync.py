"""Makes a folder an exact copy of the test data, by swapping a new folder in for the old."""

import hashlib
import json
import logging
import os
import shutil
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.files import cache_folder
from orchestrator.locks import holding
from orchestrator.upstream.cases.tree import MAX_FILES, DataTree, write_files
from orchestrator.upstream.refs import OnnxCommit

log = logging.getLogger(__name__)

MARKER = ".integrate-testdata.json"
"""Says that the tool made the folder, and from what. Runners look only at folders."""


@dataclass(frozen=True)
class SyncPlan:
    folder: Path
    files: Mapping[str, bytes] = field(repr=False)
    added: list[str]
    changed: list[str]
    deleted: list[str]
    up_to_date: bool


def require_replaceable(folder: Path, *, take_over: bool) -> Path:
    """The real folder, so that a link to it stays a link."""
    folder = folder.expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.", "Give a folder, or a path that does not exist yet.")
    holds_ours = any(kept.resolve().is_relative_to(folder) for kept in (Path.cwd(), Path.home()))
    if holds_ours or os.path.ismount(folder):  # Path.is_mount raises on Windows before Python 3.12
        raise UsageError(
            f"{folder} cannot be swapped: it is a mount point, or holds the working or home directory.",
            "Give a folder below it, or run the command from outside it.",
        )
    if folder.is_dir() and any(folder.iterdir()) and not (folder / MARKER).is_file() and not take_over:
        raise UsageError(
            f"{folder} is not empty, and was not made by `integrate testdata sync`.",
            "Give an empty or new folder, or pass --take-over to delete all that it holds "
            "(with --dry-run, to see what that is).",
        )
    return folder


def plan_sync(tree: DataTree, commit: OnnxCommit, folder: Path) -> SyncPlan:
    files = tree.read(tree.files)
    present = _entries(folder)
    record = {"commit": commit.commit, "version": commit.version, **tree.origin.model_dump(exclude={"label"})}
    marker = f"{json.dumps(record, indent=2)}\n".encode()
    marker_fits = MARKER in present and _holds(present.pop(MARKER), marker)
    added, deleted = sorted(files.keys() - present.keys()), sorted(present.keys() - files.keys())
    changed = sorted(path for path in files.keys() & present.keys() if not _holds(present[path], files[path]))
    up_to_date = marker_fits and not (added or changed or deleted)
    return SyncPlan(folder, {**files, MARKER: marker}, added, changed, deleted, up_to_date)


def apply_sync(plan: SyncPlan, *, take_over: bool) -> None:
    """A reader finds the old copy or the new one, and for an instant none, but never a mixture."""
    folder = plan.folder
    draft, retired = (folder.with_name(f".{folder.name}.integrate-{state}") for state in ("new", "old"))
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = cache_folder() / "locks" / f"{hashlib.sha256(bytes(folder)).hexdigest()[:16]}.lock"
    with holding(lock):
        if retired.is_dir() and not folder.exists():  # a run was killed between its two renames
            retired.rename(folder)
        _remove(draft, retired)
        try:
            write_files(draft, plan.files)
            # Building the cases can take minutes, in which someone may have put the folder to use.
            require_replaceable(folder, take_over=take_over)
            if folder.exists():
                shutil.copymode(folder, draft)
                folder.rename(retired)
            draft.rename(folder)
        finally:
            if retired.is_dir() and not folder.exists():
                retired.rename(folder)
            _remove(draft)
        try:
            _remove(retired)
        except OSError as error:
            log.warning("The new copy is in place, but %s must be deleted by hand: %s", retired, error)


def _remove(*folders: Path) -> None:
    """Also what is read-only, as shared test data often is. Links are not followed."""
    for folder in filter(Path.exists, folders):
        try:
            shutil.rmtree(folder)
        except PermissionError:
            _allow_deleting(folder)
            shutil.rmtree(folder)


def _allow_deleting(path: Path) -> None:
    if not path.is_symlink():
        path.chmod(path.stat().st_mode | (stat.S_IRWXU if path.is_dir() else stat.S_IWUSR))
        for child in path.iterdir() if path.is_dir() else ():
            _allow_deleting(child)


def _holds(path: Path, content: bytes) -> bool:
    is_plain_file = path.is_file() and not path.is_symlink()
    return is_plain_file and path.stat().st_size == len(content) and path.read_bytes() == content


def _entries(folder: Path) -> dict[str, Path]:
    """Files, links and empty folders, hidden ones too: an empty folder is a broken case to a runner."""
    entries = {}
    for path in folder.rglob("*"):
        if path.name == ".git" or (path.name == "HEAD" and (path.parent / "objects").is_dir()):
            raise UsageError(
                f"{path.parent} is a git repository, which is never deleted.",
                "Give a folder that holds nothing but the test data.",
            )
        if path.is_symlink() or not path.is_dir() or not any(path.iterdir()):
            entries[path.relative_to(folder).as_posix()] = path
        if len(entries) > MAX_FILES:
            raise UsageError(
                f"{folder} holds more than the limit of {MAX_FILES} files.", "Check that it is the right one."
            )
    return entries
