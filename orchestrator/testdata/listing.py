"""All that a folder holds, so that a sync can tell its own files from a person's."""

import hashlib
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from orchestrator.errors import UsageError
from orchestrator.files import is_link, patiently
from orchestrator.upstream.cases.tree import MAX_FILES


@dataclass(frozen=True)
class Entry:
    kind: Literal["file", "empty folder", "other"]
    size: int = 0
    modified: int = 0


def digest_of(path: Path) -> str:
    with patiently(lambda: path.open("rb")) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def list_folder(folder: Path) -> dict[str, Entry]:
    """Files, links and empty folders, hidden ones too, by path from the folder. Links are not followed."""
    entries = list(islice(_walk(folder), MAX_FILES + 1)) if folder.is_dir() else []
    if len(entries) > MAX_FILES:
        raise UsageError(
            f"{folder} holds more than the limit of {MAX_FILES} files.", "Check that it is the right one."
        )
    return {path.relative_to(folder).as_posix(): entry for path, entry in entries}


def _walk(top: Path) -> Iterator[tuple[Path, Entry]]:
    waiting = list(top.iterdir())
    while waiting:
        path = waiting.pop()
        if path.name == ".git" or (path.name == "HEAD" and (path.parent / "objects").is_dir()):
            raise UsageError(
                f"{path.parent} is a git repository, which is never replaced.",
                "Give a folder that holds nothing but the test data.",
            )
        status = path.lstat()
        if not stat.S_ISDIR(status.st_mode) or is_link(path):
            is_file = stat.S_ISREG(status.st_mode)
            yield path, Entry("file" if is_file else "other", status.st_size, status.st_mtime_ns)
        elif children := list(path.iterdir()):
            waiting += children
        else:
            yield path, Entry("empty folder")
