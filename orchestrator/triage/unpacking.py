"""The logs in a file: itself, or what its gzip or zip holds. Whatever is not read gets a reason."""

import gzip
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from io import SEEK_END
from tempfile import TemporaryFile
from typing import IO, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from orchestrator.files import MEGABYTE, encoding_of
from orchestrator.redaction import printable
from orchestrator.values import Value

MAX_FILES = 10_000
MAX_UNPACKED = 2048 * MEGABYTE
MAX_RATIO = 500
ANY_RATIO_UP_TO = 16 * MEGABYTE
MAX_NESTING = 3

_HEAD = 8192
_GZIP = b"\x1f\x8b"
_ZIP_END = b"PK\x05\x06"
_OTHER_ARCHIVE = re.compile(
    rb"(?s)(?P<xz>\xfd7zXZ)|(?P<_7z>7z\xbc\xaf)|(?P<zstd>\x28\xb5\x2f\xfd)|(?P<bzip2>BZh\d1AY)"
    rb"|(?P<rar>Rar!\x1a)|(?P<lz4>\x04\x22\x4d\x18)|(?P<tar>.{257}ustar[ \0])"
)
# A service answers a download without a valid token with its sign-in page.
_WEB_PAGE = re.compile(r"(?i)\W*<(?:!doctype html|html\b)")
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f\x7f]")
_DAMAGE = (BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, ValueError, NotImplementedError, struct.error)


class NotRead(Value):
    log: str
    reason: str


class OpenLog(NamedTuple):
    name: str
    file: IO[bytes]
    """Open until the next log is asked for."""


class _PastALimitError(Exception):
    pass


class _Allowance:
    """What one file may unpack to, over all its levels."""

    def __init__(self, packed: int) -> None:
        self._bytes = min(MAX_UNPACKED, max(ANY_RATIO_UP_TO, packed * MAX_RATIO))
        self._limit = (
            f"{MAX_UNPACKED // MEGABYTE:,} MB"
            if self._bytes == MAX_UNPACKED
            else f"{MAX_RATIO} times its size"
        )
        self._files = MAX_FILES

    def spend(self, size: int = 0, files: int = 0) -> None:
        self._bytes, self._files = self._bytes - size, self._files - files
        if self._bytes < 0:
            raise _PastALimitError(f"it unpacks to more than the limit of {self._limit}")
        if self._files < 0:
            raise _PastALimitError(f"it holds more than the limit of {MAX_FILES:,} files")


def not_read(name: str, reason: str) -> NotRead:
    return NotRead(log=printable(name), reason=printable(reason))


def logs_in(name: str, file: IO[bytes]) -> Iterator[OpenLog | NotRead]:
    """`file` must be seekable."""
    try:
        yield from _opened(name, file, _Allowance(file.seek(0, SEEK_END)), 0)
    except _PastALimitError as error:
        yield not_read(name, str(error))


def _opened(name: str, file: IO[bytes], allowance: _Allowance, depth: int) -> Iterator[OpenLog | NotRead]:
    file.seek(0)
    head = file.read(_HEAD)
    file.seek(0)
    if not head.startswith((_GZIP, b"PK\x03\x04", _ZIP_END)):
        reason = _why_no_log(head)
        yield not_read(name, reason) if reason else OpenLog(name, file)
    elif depth == MAX_NESTING:
        raise _PastALimitError(f"its archives are nested deeper than the limit of {MAX_NESTING}")
    elif head.startswith(_GZIP):
        yield from _unpacked(name, gzip.GzipFile(fileobj=file, mode="rb"), allowance, depth, is_paid=False)
    else:
        yield from _members(name, file, allowance, depth)


def _why_no_log(head: bytes) -> str:
    if archive := _OTHER_ARCHIVE.match(head):
        return f"only gzip and zip are unpacked, and this is {str(archive.lastgroup).lstrip('_')}"
    text = head.decode(encoding_of(head, is_log=True), "replace").replace("\0", "")
    if not text.strip("\ufeff \t\r\n") and len(head) < _HEAD:
        return "it is empty"
    # A tenth of random bytes are such characters.
    if not text or len(_CONTROL.findall(text)) > len(text) / 25:
        return "it is binary"
    return "it is a web page" if _WEB_PAGE.match(text) else ""


def _members(name: str, file: IO[bytes], allowance: _Allowance, depth: int) -> Iterator[OpenLog | NotRead]:
    with ExitStack() as stack:
        try:
            allowance.spend(files=(stated := _stated_members(file)))
            archive = stack.enter_context(ZipFile(file))
        except _DAMAGE:
            yield not_read(name, "it is a damaged or incomplete zip")
            return
        members = [member for member in archive.infolist() if not member.is_dir()]
        members.sort(key=lambda member: member.filename)
        # zipfile gives no more of a member than its stated size.
        allowance.spend(sum(member.file_size for member in members), max(0, len(members) - stated))
        if not members:
            yield not_read(name, "it is empty")
        for member in members:
            yield from _member(f"{name}/{member.filename}", archive, member, allowance, depth)


def _stated_members(file: IO[bytes]) -> int:
    """From the zip's last record, since listing a million members takes seconds."""
    file.seek(max(0, file.seek(0, SEEK_END) - 65_557))
    return int(struct.unpack_from("<H", file.read().rpartition(_ZIP_END)[2], 6)[0])


def _member(
    name: str, archive: ZipFile, member: ZipInfo, allowance: _Allowance, depth: int
) -> Iterator[OpenLog | NotRead]:
    if member.flag_bits & 1:
        yield not_read(name, "it is encrypted")
    elif member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # zipfile unpacks the others without a bound
        yield not_read(name, "it is compressed by another method than deflate")
    else:
        try:
            packed = archive.open(member)
        except (*_DAMAGE, OSError):
            yield not_read(name, "it is damaged")
            return
        yield from _unpacked(name, packed, allowance, depth, is_paid=True)


def _unpacked(
    name: str, packed: gzip.GzipFile | IO[bytes], allowance: _Allowance, depth: int, *, is_paid: bool
) -> Iterator[OpenLog | NotRead]:
    """Of a download that broke off, the part that arrived is still read."""
    with packed, TemporaryFile() as copy:
        try:
            while block := packed.read1(MEGABYTE):  # type: ignore[union-attr]
                allowance.spend(0 if is_paid else len(block))
                copy.write(block)
        except _DAMAGE:
            yield not_read(name, f"it is damaged or incomplete, after {copy.tell():,} bytes")
            if not copy.tell():
                return
        yield from _opened(name, copy, allowance, depth + 1)
