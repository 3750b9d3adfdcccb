"""Makes a folder a copy of the test data by swapping a new one in, and keeps what people put there."""

import hashlib
import logging
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from orchestrator.errors import UsageError
from orchestrator.files import cache_folder, is_link, remove_folder, replace_path
from orchestrator.locks import holding
from orchestrator.testdata.listing import Entry, digest_of, list_folder
from orchestrator.testdata.record import MARKER, Record, digests, read_record
from orchestrator.upstream.cases.tree import DataTree, write_files
from orchestrator.upstream.refs import OnnxCommit

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SyncPlan:
    folder: Path
    found: Mapping[str, Entry] = field(repr=False)
    files: Mapping[str, bytes] = field(repr=False)
    added: list[str]
    changed: list[str]
    deleted: list[str]
    kept: list[str]
    """What a person added or edited."""
    not_written: list[str]
    """onnx's files whose place is taken by something that is kept."""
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


def plan_sync(
    tree: DataTree, commit: OnnxCommit, folder: Path, load: Callable[[str], DataTree], *, take_over: bool
) -> SyncPlan:
    """`load` gives the data of another commit."""
    found, earlier = list_folder(folder), read_record(folder)
    files = tree.read(tree.files)
    wanted = digests(files)
    written = {} if take_over else _written_earlier(earlier, commit, wanted, load)
    present = {path: entry for path, entry in found.items() if path != MARKER}
    known = present.keys() & (wanted.keys() | written.keys())
    now = {path: digest_of(folder / path) for path in known if present[path].kind == "file"}

    unedited = {path for path, digest in now.items() if digest in (wanted.get(path), written.get(path))}
    emptied = {path for path in _parents([*wanted, *written]) if present.get(path) == Entry("empty folder")}
    kept = set() if take_over else present.keys() - unedited - emptied
    taken = kept | _parents(kept)
    not_written = {path for path in wanted if path in taken or not kept.isdisjoint(_parents([path]))}
    to_write = {path: files[path] for path in wanted if path not in not_written}

    # An edited file is the tool's again once the edit is undone.
    edited = {path: digest for path, digest in written.items() if path in kept}
    record = Record(
        commit=commit.commit,
        version=commit.version,
        **tree.origin.model_dump(exclude={"label"}),
        files={path: wanted[path] for path in to_write} | edited,
    )
    added = sorted(to_write.keys() - present.keys())
    changed = sorted(path for path in to_write.keys() & present.keys() if now.get(path) != wanted[path])
    deleted = sorted(present.keys() - wanted.keys() - kept - _parents(wanted).intersection(emptied))
    return SyncPlan(
        folder=folder,
        found=found,
        files={**to_write, MARKER: record.encode()},
        added=added,
        changed=changed,
        deleted=deleted,
        kept=sorted(kept),
        not_written=sorted(not_written),
        up_to_date=record == earlier and not (added or changed or deleted),
    )


def _written_earlier(
    record: Record, commit: OnnxCommit, wanted: dict[str, str], load: Callable[[str], DataTree]
) -> dict[str, str]:
    """A record without a list of files stands for all the data of its commit."""
    if record.files is not None or record.commit is None:
        return record.files or {}
    if record.commit == commit.commit:
        return wanted
    try:
        tree = load(record.commit)
    except UsageError as error:
        log.warning("It is not known what the last sync wrote, so all that differs is kept. %s", error.cause)
        return {}
    return digests(tree.read(tree.files))


def _parents(paths: Collection[str]) -> set[str]:
    return {str(parent) for path in paths for parent in PurePosixPath(path).parents[:-1]}


@contextmanager
def syncing_alone(folder: Path) -> Iterator[None]:
    """For the plan and its application together."""
    with holding(cache_folder() / "locks" / f"{hashlib.sha256(bytes(folder)).hexdigest()[:16]}.lock"):
        _undo_half_a_swap(folder)
        yield


def apply_sync(plan: SyncPlan, *, take_over: bool) -> None:
    """A reader finds the old copy or the new one, and for a moment none, but never a mixture."""
    folder = plan.folder
    draft, retired = _beside(folder, "new"), _beside(folder, "old")
    remove_folder(draft)
    remove_folder(retired)
    try:
        write_files(draft, plan.files)
        _carry_over(plan.kept, folder, draft)
        require_replaceable(folder, take_over=take_over)
        if folder.exists():
            shutil.copymode(folder, draft)
            replace_path(folder, retired)
        if list_folder(retired) != plan.found:
            raise UsageError(f"{folder} changed during the sync, and is left as it is.", "Run it again.")
        replace_path(draft, folder)
    finally:
        _undo_half_a_swap(folder)
        remove_folder(draft)
    try:
        remove_folder(retired)
    except OSError as error:
        log.warning("The new copy is in place, but %s must be deleted by hand: %s", retired, error)


def _beside(folder: Path, state: str) -> Path:
    return folder.with_name(f".{folder.name}.integrate-{state}")


def _undo_half_a_swap(folder: Path) -> None:
    retired = _beside(folder, "old")
    if retired.is_dir():
        with suppress(OSError):
            folder.rmdir()  # a script may have made an empty one since
        if not folder.exists():
            replace_path(retired, folder)


def _carry_over(paths: Collection[str], folder: Path, draft: Path) -> None:
    """Nothing is moved, so the old folder is whole whenever the run stops."""
    for path in paths:
        try:
            _duplicate(folder / path, draft / path)
        except OSError as error:
            raise UsageError(
                f"Cannot keep {folder / path} in the new copy: {error.strerror or error}.",
                "Move it out of the folder for the sync.",
            ) from error
    for parent in _parents(paths):
        shutil.copymode(folder / parent, draft / parent)


def _duplicate(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not is_link(source):
        target.mkdir(exist_ok=True)
        return
    # A hard link takes no room. But deleting the old folder would make a read-only file writable.
    if not source.is_symlink() and source.stat().st_mode & stat.S_IWUSR:
        with suppress(OSError):
            target.hardlink_to(source)
            return
    shutil.copy2(source, target, follow_symlinks=False)
