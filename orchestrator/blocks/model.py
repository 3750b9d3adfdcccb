"""The blocks that a result is described with. A string is a paragraph, and an empty block is not shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Excerpt:
    """Lines that are shown as they are."""

    text: str
    language: Literal["text", "diff"] = "text"
    most_lines: int | None = None


@dataclass(frozen=True)
class Column:
    """A terminal is too narrow for a column of sentences, so it shows them in one of two other ways."""

    header: str
    shown: Literal["aligned", "below", "grouped"] = "aligned"
    """`below` is under each row. `grouped` is after the table, once for all rows that say the same."""
    lead: str = ""
    """Stands for the header in those two ways."""


@dataclass(frozen=True)
class Table:
    """The first column names the row. Columns that are empty throughout are dropped."""

    columns: Sequence[str | Column]
    rows: Sequence[Sequence[str]]

    def used(self) -> list[tuple[Column, Sequence[str]]]:
        columns = [Column(it) if isinstance(it, str) else it for it in self.columns]
        return [pair for pair in zip(columns, zip(*self.rows, strict=True), strict=False) if any(pair[1])]


@dataclass(frozen=True)
class Section:
    title: str
    """The tool's own words."""
    blocks: Sequence["Block"]
    count: int | None = None
    folded: bool = False
    background: bool = False
    """Nobody has to act on it, so it is folded, and a brief view gives only its count."""

    @property
    def heading(self) -> str:
        return self.title if self.count is None else f"{self.title} ({self.count:,})"


Block = str | Bullets | Excerpt | Table | Section
