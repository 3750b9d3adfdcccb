"""Pins and caps that a playbook describes with a regular expression."""

import re
import time
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

import regex

from orchestrator.bump.pins.model import MAX_PINS, Pin, Role, Slot, Source
from orchestrator.bump.rules import HASH_GROUPS
from orchestrator.errors import UsageError

PATTERN_SECONDS = 2


class _WithoutReturns:
    """A file as if saved with LF, so that `$`, `.` and `\\n` in a pattern mean the same on Windows."""

    def __init__(self, text: str) -> None:
        self.text = text.replace("\r\n", "\n")
        self._gaps = [found.start() - count for count, found in enumerate(re.finditer("\r\n", text))]

    def offset_in_file(self, offset: int) -> int:
        return offset + bisect_left(self._gaps, offset)


def find_by_pattern(name: str, pattern: str, sources: list[Source]) -> Iterator[Pin]:
    compiled = regex.compile(pattern, regex.MULTILINE)
    # CPU time, as in the engine's own limit, so that a busy machine does not trip it.
    deadline = time.process_time() + PATTERN_SECONDS
    for source in sources:
        lines = _WithoutReturns(source.text)
        try:
            seconds = max(deadline - time.process_time(), 0.001)
            matches = list(islice(compiled.finditer(lines.text, timeout=seconds), MAX_PINS + 1))
        except (TimeoutError, MemoryError):
            raise UsageError(
                f"The pattern of {name} took more than {PATTERN_SECONDS} s, at {source.path}.",
                "Simplify it: avoid a repeat inside a repeat.",
            ) from None
        for found in matches:
            slots = [
                _slot_of(source, group, *map(lines.offset_in_file, span))
                for group in compiled.groupindex
                for span in found.spans(group)
                if span[0] < span[1]
            ]
            slots.sort(key=lambda slot: (slot.role is Role.HASH, slot.start))
            _require_sound(name, slots)
            if slots and slots[0].role is not Role.HASH:
                yield Pin(tuple(slots))


def _require_sound(name: str, slots: list[Slot]) -> None:
    for index, slot in enumerate(slots):
        where = slot.source.path
        if slot.role is Role.OPSET and not re.fullmatch(r"[0-9]{1,9}", slot.text):
            raise UsageError(f"The pattern of {name} finds no number in {where}.", r"Use (?P<opset>\d+).")
        if any(slot.overlaps(other) for other in slots[:index]):
            raise UsageError(
                f"The groups of {name} overlap in {where}.", "Put no named group inside another."
            )


def _slot_of(source: Source, group: str, start: int, end: int) -> Slot:
    if group not in HASH_GROUPS:
        return Slot(source, start, end, Role(group))
    form, _, algorithm = group.partition("_")
    return Slot(source, start, end, Role.HASH, ("zip" if form == "zip" else "tar.gz", algorithm))
