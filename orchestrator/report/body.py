"""The tool's block within a text that people also edit: an issue, a comment or a file."""

import re
from collections.abc import Set
from dataclasses import dataclass, replace

from orchestrator.files import Document
from orchestrator.report.boxes import read_boxes
from orchestrator.report.markers import find_marker, find_markers, marker
from orchestrator.report.notes import notes_in, record_of

_OPENING_NOTE = "<!-- integrate rewrites what follows. Tick its boxes, and write above or below it. -->"


@dataclass(frozen=True)
class Body:
    """`before` and `after` are people's, byte for byte."""

    release: str
    before: str = ""
    block: str = ""
    """With its markers, and with plain newlines. Empty if there is none yet."""
    after: str = ""
    newline: str = "\n"
    ticks: frozenset[str] = frozenset()
    notes: str = ""
    """Lines that people wrote or changed inside the block."""

    @classmethod
    def parse(cls, text: str, release: str) -> "Body":
        newline = Document(text).newline
        if (opening := find_marker(text, "report", release)) is None:
            return cls(release, before=text, newline=newline)
        opening.require_known_format()
        closing = next((it for it in find_markers(text, "end", release) if it.start > opening.start), None)
        # Without its end, nobody can tell where the block stops, so all that follows counts as people's.
        end = (closing or opening).end
        inside = _plain(text[opening.end : closing.start if closing else None])
        hidden = closing.fields.get("ticked", "").split(",") if closing else []
        boxes = dict.fromkeys(filter(None, hidden), True) | read_boxes(inside)
        return cls(
            release,
            before=text[: opening.start],
            block=_plain(text[opening.start : end]),
            after=text[end:],
            newline=newline,
            ticks=frozenset(box_id for box_id, ticked in boxes.items() if ticked),
            notes=notes_in(inside, closing.fields.get("lines", "")) if closing else "",
        )

    @property
    def is_only_block(self) -> bool:
        return not (self.before.strip() or self.after.strip() or self.notes)

    def with_report(self, markdown: str, ticks: Set[str]) -> "Body":
        """The closing marker records each line, and the ticks whose boxes are not shown."""
        inside = f"{_OPENING_NOTE}\n\n{markdown}"
        record = record_of(inside)
        hidden = ",".join(sorted(ticks - read_boxes(markdown).keys()))
        closing = marker("end", self.release, ticked=hidden, lines=record)
        block = f"{marker('report', self.release)}\n{inside}\n\n{closing}"
        # Where the old record is damaged, the tool's own lines have passed for notes.
        return replace(self, block=block, notes=notes_in(self.notes, record))

    def with_block(self, block: str) -> "Body":
        return replace(self, block=block)

    @property
    def text(self) -> str:
        """People's notes move to just below the block, where they are safe."""
        gap = self.newline * 2
        ours = self.block + (f"\n\n{self.notes}" if self.notes else "")
        lead = gap if self.before and not self.before.endswith("\n") else ""
        needs_gap = not self.after.startswith(gap if self.notes else ("\r", "\n"))
        tail = gap if self.after and needs_gap else ""
        return self.before + lead + ours.replace("\n", self.newline) + tail + self.after

    def says_the_same_as(self, other: "Body") -> bool:
        return self.block.replace("- [X]", "- [x]") == other.block.replace("- [X]", "- [x]")


def _plain(text: str) -> str:
    return re.sub(r"(?<!\r)\r+\n", "\n", text)
