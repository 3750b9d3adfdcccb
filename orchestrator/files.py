"""Text as people save it, atomic writes, and where the tool's own files are."""

import codecs
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from orchestrator.errors import UsageError

MEGABYTE = 1024 * 1024

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def sniff_encoding(head: bytes) -> tuple[str, bytes]:
    """The encoding and byte order mark of a file that starts with these bytes."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding, mark
    sample = head[:256]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) // 4 and min(even, odd) == 0:
        return ("utf-16-le" if odd else "utf-16-be"), b""
    return "utf-8", b""


@dataclass(frozen=True)
class Document:
    """Decoded text that can be written back the way it was saved. Line ends stay in `text`."""

    text: str
    encoding: str = "utf-8"
    mark: bytes = b""

    @classmethod
    def decode(cls, data: bytes) -> "Document":
        """Never fails: bytes that are not UTF-8 become lone surrogates, which `encode` restores."""
        encoding, mark = sniff_encoding(data)
        try:
            return cls(data[len(mark) :].decode(encoding, _error_handler(encoding)), encoding, mark)
        except UnicodeDecodeError:
            return cls(data.decode("utf-8", "surrogateescape"))

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.encoding, _error_handler(self.encoding))

    @property
    def newline(self) -> str:
        return "\r\n" if self.text.count("\r\n") * 2 > self.text.count("\n") else "\n"


def _error_handler(encoding: str) -> str:
    return "surrogateescape" if encoding == "utf-8" else "surrogatepass"


def read_document(path: Path, limit: int = MEGABYTE) -> Document:
    """Reads a file that a user named, refusing one of more than `limit` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    if len(data) > limit:
        raise UsageError(
            f"{path} is larger than the limit of {limit // MEGABYTE} MB.", "Check that it is the right file."
        )
    return Document.decode(data)


def write_atomically(path: Path, data: bytes) -> None:
    """A reader sees the old content or the new, also after a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)


def cache_folder() -> Path:
    """Holds only what can be fetched or built again."""
    return Path(os.environ.get("INTEGRATE_CACHE_DIR") or user_cache_path("onnx-integrate", appauthor=False))


def shipped_file(name: str) -> Path:
    """A file from the top of the source tree, which the wheel carries under `_shipped`."""
    package = Path(__file__).parent
    in_wheel = package / "_shipped" / name
    return in_wheel if in_wheel.exists() else package.parent / name
