"""The file in a synced folder that says what the tool wrote there. Runners look only at folders."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from orchestrator.files import MEGABYTE, read_document

MARKER = ".integrate-testdata.json"
_LARGEST_MARKER = 64 * MEGABYTE


class Record(BaseModel):
    commit: str | None = None
    version: str | None = None
    source: str | None = None
    built_with: str | None = None
    caveat: str | None = None
    files: dict[str, str] | None = None
    """The SHA-256 of each file that was written, by path. Release 0.2 recorded only the commit."""

    def encode(self) -> bytes:
        return f"{json.dumps(self.model_dump(), indent=2)}\n".encode()


def read_record(folder: Path) -> Record:
    """One that is missing or damaged vouches for no file."""
    if not (folder / MARKER).is_file():
        return Record()
    try:
        return Record.model_validate_json(read_document(folder / MARKER, _LARGEST_MARKER).text)
    except ValidationError:
        return Record()


def digests(files: Mapping[str, bytes]) -> dict[str, str]:
    return {path: hashlib.sha256(files[path]).hexdigest() for path in sorted(files)}
