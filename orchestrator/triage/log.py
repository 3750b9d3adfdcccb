"""A log of any size, in which a reader can look around a line without holding the rest in memory."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from io import SEEK_END, BytesIO
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import re2

from orchestrator.files import MEGABYTE, UTF_8, encoding_of
from orchestrator.redaction import redact_part
from orchestrator.triage.prefixes import strip_prefixes

MAX_LINE = 4096
"""Bytes. A longer line is read as several."""
REACH = 3000
"""How many lines a reader sees on each side."""

_BLOCK = MEGABYTE
_WORDS_NEAR_A_CUT = 6  # masking whole parts would be slow
_LINE_END = re.compile(rb"\r*\n|\r")
# The bullet, crosses, ticks and arrow by which test runners show an outcome: from UTF-16 to UTF-8.
_SYMBOLS = {
    f"{symbol} ".encode(encoding): f"{symbol} ".encode()
    for symbol in "\u25cf\u2716\u2717\u2713\u2714\u203a"
    for encoding in ("utf-16-le", "utf-16-be")
}


@dataclass(slots=True)
class Line:
    log: "Log"
    start: int
    end: int
    text: str
    """Without timestamp, colours and prefixes."""
    stream: str
    """Which of several interleaved processes wrote it, where a prefix tells."""
    flagged: bool
    """The service marked it as an error."""

    @property
    def is_debug(self) -> bool:
        """The service's own debug logging. A log must read the same with it and without it."""
        return self.text.startswith("##[debug]")

    def after(self, limit: int = REACH) -> Iterator["Line"]:
        return self._in_stream(self.log.lines_from(self.end), limit)

    def before(self, limit: int = REACH) -> Iterator["Line"]:
        """Nearest first."""
        return self._in_stream(self.log.lines_before(self.start), limit)

    def _in_stream(self, lines: Iterator["Line"], limit: int) -> Iterator["Line"]:
        return (line for line in islice(lines, limit) if not self.stream or line.stream in ("", self.stream))


class Log:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.size = file.seek(0, SEEK_END)
        self._block = b""
        self._block_start = 0
        self._found: dict[str, tuple[int, Line | None]] = {}

    @classmethod
    def of_text(cls, text: str) -> "Log":
        return cls(BytesIO(text.encode("utf-8", "replace")))

    def search(self, trigger: str, start: int = 0, stop: int | None = None) -> Line | None:
        """The first line in which an RE2 pattern matches. It sees the raw bytes, colours and all."""
        if stop is not None:
            return self._search(trigger, start, min(stop, self.size))
        # Thousands of hits can ask for the same summary at the end of the log.
        since, found = self._found.get(trigger, (self.size + 1, None))
        if start < since or (found and start > found.start):
            found = self._search(trigger, start, self.size)
            self._found[trigger] = start, found
        return found

    def _search(self, trigger: str, start: int, stop: int) -> Line | None:
        while start < stop:
            self._load(start, min(start + 2 * MAX_LINE, self.size))
            base = self._block_start
            end = min(base + len(self._block), stop)
            if match := _compiled(trigger).search(self._block, start - base, end - base):
                return self._line_at(self.line_start(base + match.start(), start))
            # The overlap finds a match that the block's end cut in two.
            start = end if end == stop else end - MAX_LINE
        return None

    def triggers_in(self, line: Line, triggers: tuple[str, ...]) -> list[int]:
        """The positions of those patterns that match in a line."""
        return sorted(_compiled_set(triggers).Match(self.read(line.start, line.end)) or ())

    def lines_from(self, start: int) -> Iterator[Line]:
        while start < self.size:
            line = self._line_at(start)
            start = line.end
            if not line.is_debug:
                yield line

    def lines_before(self, end: int) -> Iterator[Line]:
        while end > 0:
            raw = self.read(max(0, end - MAX_LINE), end)
            body = raw[:-1].rstrip(b"\r") if raw.endswith(b"\n") else raw.removesuffix(b"\r")
            cut = max(body.rfind(b"\n"), body.rfind(b"\r")) + 1
            start = end - len(raw) + cut
            line = self._line(start, end, body[cut:])
            if not line.is_debug:
                yield line
            end = start

    def line_numbers(self, offsets: Iterable[int]) -> dict[int, int]:
        numbers, number, position = {}, 1, 0
        self._file.seek(0)
        for offset in sorted(offsets):
            while position < offset and (block := self._file.read(min(_BLOCK, offset - position))):
                number += block.count(b"\n")
                position += len(block)
            numbers[offset] = number
        return numbers

    def line_start(self, offset: int, earliest: int = 0) -> int:
        behind = self.read(max(earliest, offset - MAX_LINE // 2), offset)
        return offset - len(behind) + max(behind.rfind(b"\n"), behind.rfind(b"\r")) + 1

    def _line_at(self, start: int) -> Line:
        raw = self.read(start, min(start + MAX_LINE, self.size))
        length = (raw.find(b"\n") + 1) or len(raw)
        carriage_return = raw.find(b"\r", 0, length)
        ending = _LINE_END.match(raw, length - 1 if carriage_return < 0 else carriage_return)
        body, length = (raw[: ending.start()], ending.end()) if ending else (raw, len(raw))
        return self._line(start, start + max(length, 1), body)

    def _line(self, start: int, end: int, body: bytes) -> Line:
        """A part of a longer line is masked here, while the rest of a secret is still in sight."""
        stop = start + len(body)
        if start and self.read(start - 1, start) not in b"\r\n":
            before, head = self.read(max(start - MAX_LINE, 0), start), _first_words(body)
            body = _masked(_last_words(before), head, b"") + body.removeprefix(head)
        if stop == end < self.size:
            tail, after = _last_words(body), self.read(stop, min(stop + MAX_LINE, self.size))
            body = body.removesuffix(tail) + _masked(b"", tail, _first_words(after))
        return Line(self, start, end, *strip_prefixes(body))

    def read(self, start: int, end: int) -> bytes:
        self._load(start, end)
        return self._block[start - self._block_start : end - self._block_start]

    def _load(self, start: int, end: int) -> None:
        if start < self._block_start or end > self._block_start + len(self._block):
            # Readers look back as well as ahead.
            self._block_start = self._file.seek(
                max(0, start - _BLOCK // (2 if start < self._block_start else 16))
            )
            self._block = self._file.read(_BLOCK)
            if len(self._block) < _BLOCK:
                self._block = self._block.ljust(min(_BLOCK, self.size - self._block_start))  # it has shrunk


def _first_words(text: bytes) -> bytes:
    return b" ".join(text.split(b" ", _WORDS_NEAR_A_CUT)[:_WORDS_NEAR_A_CUT])


def _last_words(text: bytes) -> bytes:
    return b" ".join(text.rsplit(b" ", _WORDS_NEAR_A_CUT)[-_WORDS_NEAR_A_CUT:])


@lru_cache(maxsize=2 * REACH)
def _masked(before: bytes, part: bytes, after: bytes) -> bytes:
    texts = (text.decode("utf-8", "surrogateescape") for text in (before, part, after))
    return redact_part(*texts).encode("utf-8", "surrogateescape")


@contextmanager
def open_utf8(source: Path | IO[bytes]) -> Iterator[IO[bytes]]:
    """A file that can be read at any place. A pipe, or UTF-16, goes through a temporary copy."""
    if isinstance(source, Path):
        with source.open("rb") as file, open_utf8(file) as readable:
            yield readable
        return
    head = source.read(_BLOCK)
    encoding = encoding_of(head[:MAX_LINE], is_log=True)
    if encoding == UTF_8 and source.seekable() and b"\0" not in head:
        yield source
        return
    blocks: Iterator[bytes] = chain([head], iter(lambda: source.read(_BLOCK), b""))
    if encoding == UTF_8:
        blocks = map(_with_utf8_symbols, blocks)
    with TemporaryFile() as copy:
        for text in codecs.iterdecode(blocks, encoding, "replace"):
            # PowerShell's `>>` appends UTF-16 to a file of any encoding. Without its zeros that is ASCII.
            copy.write(text.encode().replace(b"\0", b""))
        yield copy


def _with_utf8_symbols(block: bytes) -> bytes:
    """UTF-16 that has no mark is read by dropping its zeros, which would garble these."""
    if b"\0" in block:
        for wide, narrow in _SYMBOLS.items():
            block = block.replace(wide, narrow)
    return block


@lru_cache(maxsize=32)
def _compiled(trigger: str) -> Any:
    return re2.compile(_encoded(trigger), _options())


@cache
def _compiled_set(triggers: tuple[str, ...]) -> Any:
    patterns = re2.Set.SearchSet(_options())
    for trigger in triggers:
        patterns.Add(_encoded(trigger))
    patterns.Compile()
    return patterns


def _encoded(trigger: str) -> bytes:
    """Some consoles and log viewers spell the escape character out."""
    return trigger.replace(r"\x1b", r"(?:\x1b|\^\[|\xe2\x90\x9b)").encode()


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # so that broken bytes match `.`
    options.never_capture = True
    options.max_mem = 16 * MEGABYTE
    return options
