"""Text as people save it, atomic writes, and where the tool's own files are."""

import codecs
import errno
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path

from orchestrator.errors import UsageError

Result = TypeVar("Result")

MEGABYTE = 1024 * 1024

BUSY_SECONDS = 10.0 if os.name == "nt" else 0.0
"""How long to wait for a reader or a virus scanner. Only on Windows does an open file stand in the way."""

UTF_8 = "utf-8"
ANSI = "cp1252"
"""What Windows editors save when they do not save Unicode."""

_WIDE_WITHOUT_A_MARK = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_WIDE = ("utf-16", "utf-32", *_WIDE_WITHOUT_A_MARK)
# Latin-1 fits any bytes. Without it, UTF-16 would be the only candidate left for broken UTF-8.
_CANDIDATES = ("ascii", UTF_8, *_WIDE, ANSI, "iso8859-1")
_BIG_ENDIAN_MARKS = {"utf-16": codecs.BOM_UTF16_BE, "utf-32": codecs.BOM_UTF32_BE}


def encoding_of(data: bytes, default: str = UTF_8, *, is_log: bool = False) -> str:
    """The Unicode encoding of these bytes, or else `default`. What chardet cannot name counts as UTF-8.

    A log counts as UTF-16 only with a mark: programs print zero bytes, and a few make any text look like it.
    """
    import chardet  # only now, since it is slow to import

    excluded = _WIDE_WITHOUT_A_MARK if is_log else None
    found = chardet.detect(
        data, include_encodings=_CANDIDATES, exclude_encodings=excluded, compat_names=False
    )["encoding"]
    if found in ("ascii", UTF_8, None):
        return UTF_8
    return found if found in _WIDE else default


class FileAccessError(UsageError):
    def __init__(self, verb: str, path: Path, error: OSError) -> None:
        advice = "Close any program that has it open, or check its permissions."
        super().__init__(
            f"Cannot {verb} {path}: {error.strerror}.",
            advice if isinstance(error, PermissionError) else "Check the path.",
        )


@dataclass(frozen=True)
class Document:
    """Decoded text that can be written back the way it was saved. Line ends stay in `text`."""

    text: str
    encoding: str = UTF_8
    mark: str = ""

    @classmethod
    def decode(cls, data: bytes, encoding: str = UTF_8) -> "Document":
        """Makes no guess, and never fails. `encode` restores the bytes that are not valid UTF-8."""
        if encoding in _BIG_ENDIAN_MARKS:  # these codecs read both byte orders, but write only one
            encoding += "-be" if data.startswith(_BIG_ENDIAN_MARKS[encoding]) else "-le"
        text = data.decode(encoding, "replace" if encoding in _WIDE else "surrogateescape")
        mark = "\ufeff" if text.startswith("\ufeff") else ""
        return cls(text.removeprefix(mark), encoding, mark)

    @classmethod
    def detect(cls, data: bytes, default: str = UTF_8) -> "Document":
        """For a file that a person's editor or shell may have saved in another encoding than UTF-8."""
        return cls.decode(data, encoding_of(data, default))

    def encode(self, text: str) -> bytes:
        return (self.mark + text).encode(self.encoding, "surrogateescape")

    @property
    def newline(self) -> str:
        return "\r\n" if self.text.count("\r\n") * 2 > self.text.count("\n") else "\n"


def read_document(path: Path, limit: int = MEGABYTE, default: str = UTF_8) -> Document:
    """Reads a file that a user named, refusing one of more than `limit` bytes."""
    try:
        # Windows denies access to a folder as it does to a busy file.
        with path.open("rb") if path.is_dir() else patiently(lambda: path.open("rb")) as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise FileAccessError("read", path, error) from error
    if len(data) > limit:
        raise UsageError(
            f"{path} is larger than the limit of {limit // MEGABYTE} MB.", "Check that it is the right file."
        )
    return Document.detect(data, default)


def write_atomically(path: Path, data: bytes | Iterator[bytes], *, flush: bool = True) -> None:
    """A reader sees the old content or the new. With `flush`, which is slow, also after a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        dir=path.parent, prefix=".writing-", ignore_cleanup_errors=True
    ) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            if flush:
                file.flush()
                os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        replace_path(draft, path)


def replace_path(source: Path, target: Path) -> None:
    """Replaces a file, or renames a folder."""
    patiently(lambda: source.replace(target))


def remove_folder(path: Path) -> None:
    """Deletes the folder if it exists, including read-only files. Links are not followed."""

    def remove() -> None:
        try:
            shutil.rmtree(path)
        except PermissionError:
            _allow_deleting(path)
            shutil.rmtree(path)

    if path.exists():
        patiently(remove)


def _allow_deleting(path: Path) -> None:
    if not is_link(path):
        path.chmod(path.stat().st_mode | (stat.S_IRWXU if path.is_dir() else stat.S_IWUSR))
        if path.is_dir():
            for child in path.iterdir():
                _allow_deleting(child)


def is_link(path: Path) -> bool:
    """A symbolic link, or a junction on Windows."""
    status = path.lstat()
    if sys.platform == "win32" and status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        return True
    return stat.S_ISLNK(status.st_mode)


def patiently(action: Callable[[], Result]) -> Result:
    """Tries again while another program holds a file, and after `BUSY_SECONDS` raises the last error."""
    try:
        return action()
    except OSError as error:
        if not (BUSY_SECONDS and _may_be_busy(error)):
            raise
    import tenacity  # only now, since it is slow to import

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_be_busy),
        wait=tenacity.wait_exponential(multiplier=0.01, max=0.25),
        stop=tenacity.stop_after_delay(BUSY_SECONDS),
        reraise=True,
    )
    return retrying(action)


def _may_be_busy(error: BaseException) -> bool:
    # A deleted file stays in its folder until its last reader closes it.
    return isinstance(error, OSError) and error.errno in (errno.EACCES, errno.ENOTEMPTY)


def cache_folder() -> Path:
    """Holds only what can be fetched or built again."""
    return Path(os.environ.get("INTEGRATE_CACHE_DIR") or user_cache_path("onnx-integrate", appauthor=False))


def shipped_file(name: str) -> Path:
    """A file from the top of the source tree, which the wheel carries under `_shipped`."""
    package = Path(__file__).parent
    in_wheel = package / "_shipped" / name
    return in_wheel if in_wheel.exists() else package.parent / name
