"""The blocks that a result is described with. A string is a paragraph, and an empty block is not shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["plain", "strong", "good", "bad", "added", "error", "caution", "aside", "command"]
"""Only a terminal shows it, as a colour or weight."""


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Tone


@dataclass(frozen=True)
class Line:
    """Never wrapped, so that a path or command in it can be copied."""

    text: str
    tone: Tone = "plain"
    link: tuple[str, str] | None = None
    """Words in the text, and the address that a click on them opens in a terminal."""


GAP = Line("")
"""An empty line on a terminal. Markdown has one between any two blocks."""


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    numbered: bool = False


@dataclass(frozen=True)
class Entry:
    """One bullet, with lesser lines below it."""

    text: str
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Fields:
    """Texts by label. A label is the tool's own words, and one without a text is not shown."""

    texts: Mapping[str, str]

    def used(self) -> dict[str, str]:
        return {label: text for label, text in self.texts.items() if text}


@dataclass(frozen=True)
class Excerpt:
    """Lines that are shown as they are."""

    text: str
    language: Literal["text", "diff"] = "text"
    most_lines: int | None = None


@dataclass(frozen=True)
class Column:
    """A terminal is too narrow for a column of sentences, so it shows them in other ways."""

    header: str
    shown: Literal["aligned", "below", "beside", "grouped"] = "aligned"
    """`below` is under each row, and so is `beside` if the table would be too wide.

    `grouped` is after the table, once for all rows that say the same.
    """
    lead: str = ""
    """Takes the header's place in front of a `below` or `grouped` cell."""


@dataclass(frozen=True)
class Table:
    """The first column names the row. Columns that are empty throughout are dropped."""

    columns: Sequence[str | Column]
    rows: Sequence[Sequence[str]]
    tones: Sequence[Tone] = ()
    """One for each row, if any."""
    urls: Sequence[str] = ()
    """Likewise. A terminal links the row's name to it."""

    def used(self) -> list[tuple[Column, Sequence[str]]]:
        """Each column that holds something, with its cells."""
        used: list[tuple[Column, Sequence[str]]] = []
        for column, cells in zip(self.columns, zip(*self.rows, strict=True), strict=False):
            if any(cells):
                used.append((Column(column) if isinstance(column, str) else column, cells))
        return used


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    count: int | None = None
    folded: bool = False
    tone: Tone = "strong"

    @property
    def heading(self) -> str:
        return self.title if self.count is None else f"{self.title} ({self.count:,})"


@dataclass(frozen=True)
class Copyable:
    """Markdown shows the source of these blocks, for pasting into another issue."""

    blocks: Sequence["Block"]


Block = str | Paragraph | Line | Bullets | Entry | Fields | Excerpt | Table | Section | Copyable
