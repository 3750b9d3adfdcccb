"""Headings, paragraphs and counts, the same in every view."""

import shutil
import textwrap
from collections.abc import Sequence

from orchestrator.cli import output

_NARROWEST, _WIDEST = 40, 110


def width() -> int:
    return min(max(shutil.get_terminal_size().columns, _NARROWEST), _WIDEST)


def heading(text: str, style: str = "bold") -> None:
    output.say()
    output.say(text, style)


def paragraph(text: str, lead: str = "", style: str | None = None) -> None:
    """Wrapped under the end of `lead`. Paths and names are never broken."""
    filled = textwrap.fill(
        text,
        width(),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
    output.say(filled, style)


def listing(names: Sequence[str], most: int = 6) -> str:
    return (
        ", ".join(names) if len(names) <= most else f"{', '.join(names[:most])} and {len(names) - most} more"
    )
