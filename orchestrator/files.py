"""Text as people save it, atomic writes, and where the tool's own files are."""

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

from charset_normalizer import from_bytes
from platformdirs import user_cache_path

from orchestrator.errors import UsageError

Result = TypeVar("Result")

MEGABYTE = 1024 * 1024

BUSY_SECONDS = 10.0 if os.name == "nt" else 0.0
"""How long to wait for a reader or a virus scanner. Only on Windows does an open file stand in the way."""

UTF_8 = "utf_8"
ANSI = "cp1252"
"""What Windows editors save when they do not save Unicode."""

_UNICODE = [UTF_8, "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]


def encoding_of(data: bytes, default: str = UTF_8) -> str:
    """The Unicode encoding of these bytes, with its byte order, or `default` if they have none."""
    # A few bytes such as "1.9.1\n" also pass for Chinese in UTF-16, but not when they are repeated.
    sample = data * (512 // max(len(data), 1) | 1)
    # A looser threshold takes coloured logs for UTF-16. As a candidate, ANSI would win over valid UTF-8.
    found = from_bytes(sample, steps=1, threshold=0.001, cp_isolation=_UNICODE, preemptive_behaviour=False)
    name = found[0].encoding if found else default
    return f"{name}_{'le' if data[0] == 0xFF else 'be'}" if name in ("utf_16", "utf_32") else name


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
    def decode(cls, data: bytes, default: str = UTF_8) -> "Document":
        """Never fails: bytes that fit no character become lone surrogates, which `encode` restores."""
        encoding = encoding_of(data, default)
        text = data.decode(encoding, "surrogateescape")
        mark = "\ufeff" if text.startswith("\ufeff") else ""
        return cls(text.removeprefix(mark), encoding, mark)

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
    return Document.decode(data, default)


def write_atomically(path: Path, data: bytes | Iterator[bytes]) -> None:
    """A reader sees the old content or the new, also after a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        dir=path.parent, prefix=".writing-", ignore_cleanup_errors=True
    ) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        replace_path(draft, path)


def replace_path(source: Path, target: Path) -> None:
    """Replaces a file, or renames a folder."""
    patiently(lambda: source.replace(target))


def remove_folder(path: Path) -> None:
    """Deletes it if it is there, with what is read-only in it. Links are not followed."""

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
        for child in path.iterdir() if path.is_dir() else ():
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
