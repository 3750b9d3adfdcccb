"""Blocks as Markdown. Apart from `render` and `excerpt`, these take Markdown and escape nothing."""

from collections.abc import Iterable, Sequence

from orchestrator.blocks.model import Block, Bullets, Column, Excerpt, Section, Table
from orchestrator.blocks.text import clean, longest_backtick_run, prose
from orchestrator.words import clip, shortened

LONGEST_LOG_LINE = 400


def render(blocks: Iterable[Block], level: int = 2) -> str:
    return join(_block(block, level) for block in blocks)


def _block(block: Block, level: int) -> str:
    match block:
        case Bullets():
            return bullets(map(prose, block.items))
        case Excerpt():
            return excerpt(block.text, block.most_lines, block.language)
        case Table():
            return table(block.columns, ([*map(prose, row)] for row in block.rows))
        case Section() if block.folded or block.background:
            return folded(prose(block.heading), render(block.blocks, level + 1))
        case Section():
            body = render(block.blocks, level + 1)
            return body and f"{'#' * level} {prose(block.heading)}\n\n{body}"
    return prose(block)


def excerpt(text: str, lines: int | None, language: str = "text") -> str:
    every = [clip(line.rstrip(), LONGEST_LOG_LINE, "…") for line in clean(text).strip("\n").split("\n")]
    return text and fence("\n".join(shortened(every, lines, "…")), language)


def fence(cleaned: str, language: str) -> str:
    bar = "`" * max(3, longest_backtick_run(cleaned) + 1)
    return f"{bar}{language}\n{cleaned}\n{bar}"


def table(header: Sequence[str | Column], rows: Iterable[Sequence[str]]) -> str:
    columns = [[prose(column.header), "---", *cells] for column, cells in Table(header, list(rows)).used()]
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in zip(*columns, strict=True))
    return "\n".join(f"| {line} |" for line in lines)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def folded(summary: str, *blocks: str) -> str:
    """`summary` is HTML, so it takes only the tool's own words."""
    body = join(blocks)
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def join(blocks: Iterable[str]) -> str:
    return "\n\n".join(block for block in blocks if block)
