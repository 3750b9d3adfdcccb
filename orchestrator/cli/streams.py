"""Standard output and error where they lead to a pipe or a file."""

import errno
import io
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# Windows gives either for a pipe that was closed.
_READER_HAS_LEFT = (errno.EPIPE, errno.EINVAL)


class _Outlet(io.FileIO):
    """Drops what nobody reads any more, so that the command does all its work and keeps its exit code."""

    is_lost = False

    def write(self, data: "ReadableBuffer", /) -> int:
        if not self.is_lost:
            try:
                return super().write(data)
            except OSError as error:
                self.is_lost = True  # also for a full disk, which Python would report again at exit
                if error.errno not in _READER_HAS_LEFT:
                    raise
        return memoryview(data).nbytes


def set_up() -> None:
    sys.stdout, sys.stderr = _prepared(sys.stdout), _prepared(sys.stderr)


def _prepared(stream: TextIO) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    if stream.isatty():
        stream.reconfigure(errors="replace")
        return stream
    stream.flush()  # or what is in its buffer would come out last
    # Windows would use a legacy code page here, which lacks most characters.
    outlet = io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(outlet, encoding="utf-8", errors="replace", line_buffering=True)


def is_lost(stream: TextIO) -> bool:
    """A write has shown that nobody reads it."""
    outlet = getattr(stream.buffer, "raw", None)
    return isinstance(outlet, _Outlet) and outlet.is_lost
