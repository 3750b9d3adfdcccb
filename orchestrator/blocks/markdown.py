"""Blocks as Markdown."""

import re
from collections.abc import Iterable

from orchestrator.blocks.model import (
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
from orchestrator.blocks.text import clean, lines, longest_backtick_run, prose
from orchestrator.words import clip, shortened

LONGEST_LOG_LINE = 400
_HIDDEN = re.compile(r"(<!--[^>]*-->)?")
_NO_WORD = re.compile(r"<!--[^>]*-->|<a name=[^>]*>|<br>|\| ---|(?<!\\)\||^- (\[[ x]\])?", re.MULTILINE)


def render(blocks: Iterable[Block], level: int = 2) -> str:
    """`level` is that of the outermost headings."""
    return join(_block(block, level) for block in blocks)


def open_words(blocks: Iterable[Block]) -> int:
    """How many words a reader meets before opening any fold."""
    count = 0
    for block in blocks:
        if not isinstance(block, Section):
            count += len(_NO_WORD.sub(" ", render([block])).split())
        elif not _is_empty(block):
            count += len(block.heading.split()) + (0 if block.folded else open_words(block.blocks))
    return count


def _is_empty(block: Block) -> bool:
    return all(map(_is_empty, block.blocks)) if isinstance(block, Section) else not render([block])


def bullets(items: Iterable[str]) -> str:
    """Takes Markdown, and escapes nothing. Likewise `join` and `folded`."""
    return "\n".join(f"- {item}" for item in items)


def join(parts: Iterable[str]) -> str:
    return "\n\n".join(part for part in parts if part)


def folded(summary: str, body: str) -> str:
    """`summary` is HTML, so it takes only the tool's own words."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def _block(block: Block, level: int) -> str:
    match block:
        case Paragraph() | Line():
            return prose(block.text)
        case Bullets() if block.numbered:
            return "\n".join(f"{number}. {prose(item)}" for number, item in enumerate(block.items, 1))
        case Bullets():
            return bullets(map(prose, block.items))
        case Entry():
            return bullets([lines([block.text, *block.notes])])
        case Fields():
            return bullets(f"**{label}:** {prose(text)}" for label, text in block.used().items())
        case Excerpt():
            return _excerpt(block)
        case Table():
            return _table(block)
        case Section():
            return _section(block, level)
        case Copyable():
            return _fenced(render(block.blocks, level + 1), "markdown")
    return prose(block)


def _section(section: Section, level: int) -> str:
    body = render(section.blocks, level if section.folded else level + 1)  # a fold is no heading
    if not body:
        return ""
    if section.folded:
        return folded(prose(section.heading), body)
    return f"{'#' * level} {prose(section.heading)}\n\n{body}"


def _excerpt(excerpt: Excerpt) -> str:
    if not excerpt.text:
        return ""
    all_lines = clean(excerpt.text).strip("\n").split("\n")
    clipped = [clip(line.rstrip(), LONGEST_LOG_LINE, "…") for line in all_lines]
    return _fenced("\n".join(shortened(clipped, excerpt.most_lines, "…")), excerpt.language)


def _fenced(cleaned: str, language: str) -> str:
    bar = "`" * max(3, longest_backtick_run(cleaned) + 1)
    return f"{bar}{language}\n{cleaned}\n{bar}"


def _table(table: Table) -> str:
    columns = [[prose(column.header), "---", *map(prose, cells)] for column, cells in table.used()]
    if len(columns) > 1 and all(map(_HIDDEN.fullmatch, columns[-1][2:])):
        hidden = columns.pop()  # it looks empty, so its comments move into the column before it
        columns[-1][2:] = [f"{a} {b}".strip() for a, b in zip(columns[-1][2:], hidden[2:], strict=True)]
    rows = []
    for cells in zip(*columns, strict=True):
        escaped = [cell.replace("|", r"\|") for cell in cells]
        rows.append(f"| {' | '.join(escaped)} |")
    return "\n".join(rows)
