"""Pins and caps that a playbook describes with a regular expression."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from orchestrator.bump.pins.model import MAX_PINS, Pin, Role, Slot, Source
from orchestrator.bump.rules import HASH_GROUPS
from orchestrator.errors import UsageError
from orchestrator.patterns import find_all


class _WithoutReturns:
    """A file as if saved with LF, so that `$`, `.` and `\\n` in a pattern mean the same on Windows."""

    def __init__(self, text: str) -> None:
        self.text = text.replace("\r\n", "\n")
        self._gaps = [found.start() - count for count, found in enumerate(re.finditer("\r\n", text))]

    def offset_in_file(self, offset: int) -> int:
        return offset + bisect_left(self._gaps, offset)


def find_by_pattern(name: str, pattern: str, sources: list[Source]) -> Iterator[Pin]:
    files = {source.path: (source, _WithoutReturns(source.text)) for source in sources}
    texts = {path: lines.text for path, (_, lines) in files.items()}
    for path, found in find_all(name, pattern, texts, MAX_PINS + 1):
        source, lines = files[path]
        slots = [
            _slot_of(source, group, *map(lines.offset_in_file, span))
            for group in found.re.groupindex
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
