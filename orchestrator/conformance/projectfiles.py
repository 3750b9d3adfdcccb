"""The project's lists of skips and tolerances, as they are saved in the checkout."""

import logging
from dataclasses import dataclass
from pathlib import Path

from orchestrator.conformance.jsonc import Jsonc
from orchestrator.files import ANSI, UTF_8, Document, read_document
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
    committed = Snapshot.of_work_tree(repository).read(path)
    return None if committed is None else SavedFile(path, Document.decode(committed, encoding), location)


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
    text = document.text if "\n" in document.text else document.text.replace("\r", "\n")
    return ProjectFile(path, document, file.location, Jsonc(path, text))
