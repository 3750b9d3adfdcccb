"""A huge log is mostly a loop that prints the same errors again. Reading them twice tells nothing new."""

from collections.abc import Iterator

from orchestrator.triage.log import MAX_LINE, Log

CHUNK = 128 * 1024
"""Bytes."""

_ERRORS_WORTH_A_COMPARISON = 10
_MAX_REMEMBERED = 200_000
_STAMP = len("2026-06-03T17:21:40.1184205Z ")
_ZONE = slice(_STAMP - 2, _STAMP)


class Chunks:
    """The parts of a log to read: all but those in which every line has been seen before."""

    def __init__(self, log: Log) -> None:
        self.error_lines = 0
        """Counted by the caller. Where there are few, reading is quicker than comparing."""
        self.skipped = False
        self._log = log
        self._seen: set[int] = set()

    def __iter__(self) -> Iterator[tuple[int, int]]:
        size, read, read_up_to, is_new = self._log.size, 0, 0, True
        for start in range(0, size, CHUNK):
            end = min(start + CHUNK, size)
            is_dense = self.error_lines > _ERRORS_WORTH_A_COMPARISON * read
            was_new, is_new = is_new, not (is_dense and end < size and self._is_a_repeat(start, end))
            # A failure takes several lines, so the chunks on both sides of a new line are read as well.
            if is_new or was_new:
                yield max(read_up_to, start - CHUNK), end
                read, read_up_to = read + 1, end
            else:
                self.skipped = True

    def _is_a_repeat(self, start: int, end: int) -> bool:
        text = self._log.read(max(0, start - MAX_LINE), end)
        # The first and the last piece are cut. Their neighbours' chunks hold them whole.
        lines = text.split(b"\n")
        if max(len(lines[0]), len(lines[-1])) > MAX_LINE:  # an endless line is compared by its words
            lines = text.split()
        distinct = {line[_STAMP:] if line[_ZONE] == b"Z " else line for line in set(lines[1:-1])}
        hashes = set(map(hash, distinct))
        if hashes and hashes <= self._seen:
            return True
        if len(self._seen) > _MAX_REMEMBERED:
            self._seen.clear()
        self._seen |= hashes
        return False
