"""The project's lists of skips and tolerances, as they are saved in the checkout."""

import logging
from dataclasses import dataclass
from pathlib import Path

from orchestrator.conformance.jsonc import Jsonc
from orchestrator.errors import UsageError
from orchestrator.files import ANSI, MEGABYTE, UTF_8, Document, read_document
from orchestrator.git import Repository, Snapshot

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SavedFile:
    path: str
    saved: Document
    location: Path
    """A sparse checkout may have no file there."""


@dataclass(frozen=True)
class ProjectFile(SavedFile):
    content: Jsonc


def read_saved(repository: Repository, path: str, encoding: str = UTF_8) -> SavedFile | None:
    """With uncommitted edits. None if the project has no such file, as in its early history."""
    location = repository.path / path
    if location.exists():
        return SavedFile(path, read_document(location, default=encoding), location)
    committed = read_committed(Snapshot.of_work_tree(repository), path, encoding)
    return None if committed is None else SavedFile(path, committed, location)


def read_committed(tree: Snapshot, path: str | None, encoding: str = ANSI) -> Document | None:
    """A file past the limit is refused unread, as `read_document` refuses one on disk."""
    if path is None or not tree.exists(path):
        return None
    if tree.size(path) > MEGABYTE:
        raise UsageError(f"{path} is larger than the limit of 1 MB.", "Check that it is the right file.")
    return Document.detect(tree.read(path) or b"", encoding)


def read_project_file(repository: Repository, path: str | None) -> ProjectFile | None:
    if path is None or (file := read_saved(repository, path, ANSI)) is None:
        return None
    document = file.saved
    if document.mark or document.encoding != UTF_8:
        log.warning(
            "The project's own loader rejects %s as it is saved. "
            "Save it as UTF-8 without a byte order mark, as --write does.",
            path,
        )
    return ProjectFile(path, document, file.location, Jsonc(path, document.text))
