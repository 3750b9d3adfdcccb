"""Blocks as lines for a terminal."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from orchestrator.blocks.model import (
    GAP,
    Block,
    Bullets,
    Copyable,
    Entry,
    Excerpt,
    Fields,
    Line,
    Paragraph,
    Section,
    Table,
)
from orchestrator.blocks.text import Text, is_linkable

_NARROWEST, _WIDEST = 40, 110
_COLUMN_GAP = "  "
_COMMAND = re.compile(r"`(?:integrate|git) [^`\n]{1,50}`")
_GLUE = "\0"
"""Stands for a space at which no line may end."""


def width() -> int:
    return min(max(shutil.get_terminal_size().columns, _NARROWEST), _WIDEST)


def render(blocks: Iterable[Block]) -> Iterator[Line]:
    """The text of each line is wrapped already, and may hold line ends."""
    for block in blocks:
        match block:
            case Line():
                yield Line(_plain(block.text), block.tone)
            case Paragraph() if block.text:
                yield Line(_wrapped(block.text), block.tone)
            case str() if block:
                yield Line(_wrapped(block))
            case Bullets():
                yield from _bullets(block)
            case Entry():
                yield Line(_wrapped(block.text, "  - "))
                yield from (_note(note) for note in block.notes if note)
            case Fields():
                yield from _fields(block)
            case Excerpt():
                yield from _excerpt(block)
            case Table():
                yield from _table(block)
            case Section():
                yield from _section(block)
            case Copyable():
                yield from render(block.blocks)


def height(blocks: Iterable[Block]) -> int:
    return sum(line.text.count("\n") + 1 for line in render(blocks))


def _wrapped(text: str, lead: str = "") -> str:
    """Later lines start where `lead` ends. Paths, names and short commands are never broken."""
    indent = " " * len(lead)
    wrapper = textwrap.TextWrapper(width(), indent, indent, break_long_words=False, break_on_hyphens=False)
    glued = _COMMAND.sub(lambda command: command[0].replace(" ", _GLUE), _plain(text))
    filled = "\n".join(map(wrapper.fill, glued.split("\n"))).replace(_GLUE, " ")
    return lead + filled[len(lead) :]


def _plain(text: str) -> str:
    return text.plain if isinstance(text, Text) else text


def _note(text: str) -> Line:
    return Line(_wrapped(text, "    "), "aside")


def _section(section: Section) -> list[Line]:
    body = list(render(section.blocks))
    return [GAP, Line(_wrapped(section.heading), section.tone), *body] if body else []


def _bullets(bullets: Bullets) -> Iterator[Line]:
    for number, item in enumerate(bullets.items, 1):
        yield Line(_wrapped(item, f"  {number}. " if bullets.numbered else "  - "))


def _fields(fields: Fields) -> Iterator[Line]:
    texts = fields.used()
    longest = max(map(len, texts), default=0)
    for label, text in texts.items():
        yield Line(_wrapped(text, f"   {label.lower():{longest}}{_COLUMN_GAP}"))


def _excerpt(excerpt: Excerpt) -> Iterator[Line]:
    for line in excerpt.text.splitlines():
        if excerpt.language == "diff":
            sign, text = line[:2], line[2:]
            yield Line(_wrapped(text, f"    {sign}"), "added" if sign.startswith("+") else "error")
        else:
            yield Line(f"    {line}", "command")


def _table(table: Table) -> Iterator[Line]:
    columns = [(column, [*map(_plain, cells)]) for column, cells in table.used()]
    if not columns:
        return
    labels = columns[0][1]

    def grid_of(*shown: str) -> list[list[str]]:
        return [[column.header, *cells] for column, cells in columns if column.shown in shown]

    def notes_of_rows(*shown: str) -> list[str]:
        chosen = [(column.lead, cells) for column, cells in columns if column.shown in shown]
        return [
            "\n".join(lead + cells[row] for lead, cells in chosen if cells[row]) for row in range(len(labels))
        ]

    aligned, notes = grid_of("aligned", "beside"), notes_of_rows("below")
    if _columns_that_fit(aligned) < len(aligned):
        aligned, notes = grid_of("aligned"), notes_of_rows("below", "beside")
    in_grid = aligned[: _columns_that_fit(aligned)]
    has_header = len(in_grid) > 1
    header, *rows = _grid(in_grid)
    grouped_notes = notes_of_rows("grouped")
    if has_header:
        yield Line(header, "aside")
    for index, (row, below, grouped) in enumerate(zip(rows, notes, grouped_notes, strict=True)):
        tone = table.tones[index] if table.tones else "plain"
        url = table.urls[index] if table.urls else ""
        if has_header or below or not grouped:  # otherwise its group names it, and there is no more to say
            yield Line(row, tone, (labels[index], url) if is_linkable(url) else None)
        if below:
            yield _note(below)
    for title, *cells in aligned[len(in_grid) :]:
        for cell, names in _labels_by_cell(labels, cells).items():
            yield Line(_wrapped(names, f"{title}, {cell}: "))
    for note, names in _labels_by_cell(labels, grouped_notes).items():
        yield Line(_wrapped(names, "  "))
        yield _note(note)


def _columns_that_fit(columns: Sequence[Sequence[str]]) -> int:
    """At least two: a second column that is too wide is wrapped."""
    ends = accumulate(max(map(len, cells)) + len(_COLUMN_GAP) for cells in columns)
    return max(2, sum(end <= width() + len(_COLUMN_GAP) for end in ends))


def _grid(columns: Sequence[Sequence[str]]) -> Iterator[str]:
    first_width, *other_widths = (max(map(len, cells)) for cells in columns)
    for first, *others in zip(*columns, strict=True):
        if others:
            rest = _COLUMN_GAP.join(map(str.ljust, others, other_widths))
            yield _wrapped(rest, first.ljust(first_width) + _COLUMN_GAP).rstrip()
        else:
            yield f"  {first}"


def _labels_by_cell(labels: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    """For each text, the rows that hold it."""
    groups: dict[str, list[str]] = {}
    for label, cell in zip(labels, cells, strict=True):
        groups.setdefault(cell, []).append(label)
    return {cell: ", ".join(names) for cell, names in groups.items() if cell}
