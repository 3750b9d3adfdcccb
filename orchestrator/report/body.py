"""The tool's block within a text that people also edit: an issue, a comment or a file."""

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from functools import lru_cache

from orchestrator.blocks.markdown import join
from orchestrator.files import Document
from orchestrator.report.boxes import read_boxes
from orchestrator.report.line_notes import LineNote, put_line_notes, take_line_notes
from orchestrator.report.markers import find_marker, marker
from orchestrator.report.notes import (
    end_of_own_lines,
    first_own_line,
    hashes_in,
    notes_in,
    record_of,
    set_aside,
)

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
    line_notes: Mapping[str, LineNote] = field(default_factory=dict)
    without_line_notes: str = ""
    """What the block held when it was read, without the line notes."""
    has_record: bool = True
    """Without the record of the tool's lines, `notes` also hold what is outdated in the report."""
    preflight: str = ""
    """The record of preflight's results, which every clone passes on."""
    gist: str = ""
    """While pipelines or checks are moving, a digest of the report without their progress."""
    is_intact: bool = False
    """The block was read with all its markers and lines, and nobody else's."""

    @classmethod
    @lru_cache(maxsize=8)  # a poll asks several things of the same text
    def parse(cls, text: str, release: str) -> "Body":
        newline = Document(text).newline
        opening = find_marker(text, "report", release)
        start = opening.end if opening else 0
        copy, closing = find_marker(text, "lines", release, start), find_marker(text, "end", release, start)
        record = (copy and copy.fields.get("hashes")) or (closing and closing.fields.get("lines")) or ""
        first = opening or copy
        # Where a marker was deleted, the report reaches as far as its own lines do.
        if first:
            first.require_known_format()
            start, inside_start = first.start, first.end
        elif closing and record:
            start = inside_start = first_own_line(text[: closing.start], record)
        else:
            return cls(release, before=text, newline=newline)
        inside_end = closing.start if closing else end_of_own_lines(text, inside_start, record)
        end = closing.end if closing else inside_end
        inside = _plain(
            text[inside_start:inside_end].replace(text[copy.start : copy.end] if copy else "", "")
        )
        hidden = closing.fields.get("ticked", "").split(",") if closing else []
        boxes = dict.fromkeys(filter(None, hidden), True) | read_boxes(inside)
        inside, line_notes = take_line_notes(inside, record)
        return cls(
            release,
            line_notes=line_notes,
            without_line_notes=inside,
            before=text[:start],
            block=_plain(text[start:end]),
            after=text[end:],
            newline=newline,
            ticks=frozenset(box_id for box_id, ticked in boxes.items() if ticked),
            notes=notes_in(inside, record),
            has_record=bool(record),
            preflight=closing.fields.get("preflight", "") if closing else "",
            gist=closing.fields.get("gist", "") if closing else "",
            is_intact=bool(opening and copy and closing)
            and hashes_in(record_of(inside)) == hashes_in(record),
        )

    @property
    def is_only_block(self) -> bool:
        return not (self.before.strip() or self.after.strip() or self.notes or self.line_notes)

    def with_report(self, markdown: str, ticks: Set[str] = frozenset()) -> "Body":
        """The closing marker records each line, and the ticks whose boxes are not shown."""
        inside = f"{_OPENING_NOTE}\n\n{markdown}"
        record = record_of(inside)
        inside, orphans = put_line_notes(inside, self.line_notes)
        hidden = ",".join(sorted(ticks - read_boxes(markdown).keys()))
        closing = marker(
            "end", self.release, ticked=hidden, lines=record, preflight=self.preflight, gist=self.gist
        )
        copy = marker("lines", self.release, hashes=record)  # in case the closing marker is deleted
        block = f"{marker('report', self.release)}\n{copy}\n{inside}\n\n{closing}"
        # Where the old record is damaged, the tool's own lines have passed for notes.
        notes = notes_in(self.notes, record)
        notes = join([notes if self.has_record else set_aside(notes), orphans])
        return replace(self, block=block, notes=notes, has_record=True)

    def with_block(self, block: str) -> "Body":
        orphans = put_line_notes("", self.line_notes)[1]
        return replace(self, block=block, notes=join([self.notes, orphans]))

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
