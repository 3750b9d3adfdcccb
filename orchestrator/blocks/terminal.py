"""Blocks as lines for a terminal, each with its style."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from orchestrator.blocks.model import Block, Bullets, Column, Excerpt, Section, Table
from orchestrator.blocks.text import Text

_NARROWEST, _WIDEST = 40, 110

Line = tuple[str, str | None]


def width() -> int:
    return min(max(shutil.get_terminal_size().columns, _NARROWEST), _WIDEST)


def wrapped(text: str, lead: str = "") -> str:
    """Under the end of `lead`. Paths and names are never broken."""
    indent = " " * len(lead)
    wrapper = textwrap.TextWrapper(width(), indent, indent, break_long_words=False, break_on_hyphens=False)
    filled = "\n".join(map(wrapper.fill, _plain(text).split("\n")))
    return lead + filled[len(lead) :]


def render(blocks: Iterable[Block], *, brief: bool = False) -> Iterator[Line]:
    for block in blocks:
        match block:
            case Bullets():
                yield from ((wrapped(item, "  - "), None) for item in block.items)
            case Excerpt():
                yield from map(_diff_line if block.language == "diff" else _verbatim, block.text.splitlines())
            case Table():
                yield from _table(block.used())
            case Section() if brief and block.background:
                if block.count:
                    yield f"{block.title}: {block.count:,}.", "dim"
            case Section():
                if body := list(render(block.blocks, brief=brief)):
                    yield from (("", None), (wrapped(block.heading), "bold"), *body)
            case str() if block:
                yield wrapped(block), None


def _plain(text: str) -> str:
    return text.plain if isinstance(text, Text) else text


def _verbatim(line: str) -> Line:
    return f"    {line}", "cyan"


def _diff_line(line: str) -> Line:
    return wrapped(line[2:], f"    {line[:2]}"), "green" if line.startswith("+") else "red"


def _table(used: Sequence[tuple[Column, Sequence[str]]]) -> Iterator[Line]:
    if not used:
        return
    columns = [(column, [*map(_plain, cells)]) for column, cells in used]
    labels = columns[0][1]
    aligned = [[column.header, *cells] for column, cells in columns if column.shown == "aligned"]
    widths = [max(map(len, cells)) for cells in aligned]
    fitting = max(2, sum(end <= width() + 2 for end in accumulate(room + 2 for room in widths)))
    is_grid = len(aligned) > 1

    def line(cells: Sequence[str]) -> str:
        """Only a second column can be too wide, and is then wrapped."""
        rest = "  ".join(map(str.ljust, cells[1:], widths[1:]))
        return wrapped(rest, f"{cells[0]:{widths[0]}}  ").rstrip() if is_grid else f"  {cells[0]}"

    header, *rows = map(line, zip(*aligned[:fitting], strict=True))

    def notes(shown: str, row: int) -> str:
        return "\n".join(it.lead + cells[row] for it, cells in columns if it.shown == shown and cells[row])

    if is_grid:
        yield header, "dim"
    for index, row in enumerate(rows):
        below = notes("below", index)
        if is_grid or below or not notes("grouped", index):
            yield row, None
        if below:
            yield wrapped(below, "    "), "dim"
    for title, *cells in aligned[fitting:]:
        for cell, names in _grouped(labels, cells).items():
            yield wrapped(names, f"{title}, {cell}: "), None
    for note, names in _grouped(labels, [notes("grouped", index) for index in range(len(rows))]).items():
        yield from ((wrapped(names, "  "), None), (wrapped(note, "    "), "dim"))


def _grouped(labels: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    groups: dict[str, list[str]] = {}
    for label, cell in zip(labels, cells, strict=True):
        groups.setdefault(cell, []).append(label)
    return {cell: ", ".join(names) for cell, names in groups.items() if cell}
