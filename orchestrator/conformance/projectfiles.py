"""The project's filter and override files as they are saved in the checkout."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.conformance.jsonc import Jsonc
from orchestrator.files import Document, read_document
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
        document = read_document(location)
    elif (committed := Snapshot.of_work_tree(repository).read(path)) is not None:
        document = Document.decode(committed)
    else:
        return None
    text = document.text
    is_ansi = document.encoding == "utf-8" and re.search("[\udc80-\udcff]", text)
    if is_ansi:
        text = text.encode("utf-8", "surrogateescape").decode("cp1252", "replace")
    if is_ansi or document.mark or document.encoding != "utf-8":
        log.warning(
            "The project's own loader rejects %s as it is saved. "
            "Save it as UTF-8 without a byte order mark, as --write does.",
            path,
        )
    if "\n" not in text:
        text = text.replace("\r", "\n")
    return ProjectFile(Jsonc(path, text), document, location)
