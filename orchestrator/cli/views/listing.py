"""Wrapped paragraphs, and lists that stop before they fill the screen."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence
from typing import TypeVar

from orchestrator.cli import output
from orchestrator.redaction import printable

Item = TypeVar("Item")

_WIDEST = 120


def paragraph(text: str, indent: int = 0, hanging: int = 0, style: str | None = None) -> None:
    """Names and paths are never broken, so that they can be copied."""
    lines = textwrap.wrap(
        printable(text), min(shutil.get_terminal_size().columns, _WIDEST),
        initial_indent=" " * indent, subsequent_indent=" " * (indent + hanging),
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip
    output.say("\n".join(lines), style)


def heading(text: str) -> None:
    output.say()
    paragraph(text, style="bold")


def first(items: Sequence[Item], limit: int | None) -> Iterator[Item]:
    """Once the caller has printed these, says how many were left out."""
    yield from items[:limit]
    if limit is not None and len(items) > limit:
        output.say(f"  ... and {len(items) - limit} more (--all lists them)", "dim")
