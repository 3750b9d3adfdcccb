"""The project's filter and override files as they are saved in the checkout."""

import logging
from dataclasses import dataclass
from pathlib import Path

from orchestrator.conformance.jsonc import Jsonc
from orchestrator.files import ANSI, UTF_8, Document, read_document
from orchestrator.git import Repository, Snapshot

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ProjectFile:
    content: Jsonc
    saved: Document
    location: Path
    """A sparse checkout may have no file there."""


def read_project_file(repository: Repository, path: str | None) -> ProjectFile | None:
    """With uncommitted edits. None if the project has no such file, as in its early history."""
    if path is None:
        return None
    location = repository.path / path
    if location.exists():
        document = read_document(location, default=ANSI)
    elif (committed := Snapshot.of_work_tree(repository).read(path)) is not None:
        document = Document.decode(committed, ANSI)
    else:
        return None
    if document.mark or document.encoding != UTF_8:
        log.warning(
            "The project's own loader rejects %s as it is saved. "
            "Save it as UTF-8 without a byte order mark, as --write does.",
            path,
        )
    text = document.text if "\n" in document.text else document.text.replace("\r", "\n")
    return ProjectFile(Jsonc(path, text), document, location)
