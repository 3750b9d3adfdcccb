"""Every kind of block reaches both the terminal and Markdown, and foreign text in it stays text."""

import pytest

from orchestrator.blocks import markdown, terminal
from orchestrator.blocks.model import (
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
from orchestrator.blocks.text import joined, series_of
from tests.report.rendered import Rendered

FOREIGN = "@someone"
BLOCKS = [
    FOREIGN,
    Paragraph(FOREIGN, "strong"),
    Line(FOREIGN),
    Bullets([FOREIGN]),
    Bullets([FOREIGN], numbered=True),
    Entry("An entry", [FOREIGN]),
    Fields({"Owner": FOREIGN}),
    Excerpt(FOREIGN),
    Table(("Who", "What"), [(FOREIGN, "work")]),
    Section(FOREIGN, ["A body"]),
    Copyable([FOREIGN]),
    joined(" · ", ["first", "", FOREIGN]),
    series_of([FOREIGN, "second", "third"], 1),
]


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: type(block).__name__)
def test_foreign_text_is_shown_and_mentions_nobody(block):
    page = Rendered(markdown.render([block]))
    assert FOREIGN in page.unfolded
    assert FOREIGN not in page.live

    shown = "\n".join(line.text for line in terminal.render([block]))
    assert FOREIGN in shown
    assert "`" not in shown


def test_a_section_of_empty_blocks_is_not_shown():
    empty = ["", Paragraph("", "aside"), Bullets([]), Fields({"Owner": ""}), Excerpt(""), Table(("Who",), [])]
    section = Section("Title", empty)
    assert (markdown.render([section]), list(terminal.render([section]))) == ("", [])


def test_a_range_is_one_code_span():
    assert markdown.render(["It serves [10, 27], and [a](b)."]).startswith("It serves `[10, 27]`, and `[a]")


def test_a_command_is_not_broken_at_the_end_of_a_line(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")

    [line] = terminal.render(["word " * 5 + "`integrate bump rel-1.23.0` now"])

    assert line.text.splitlines()[1] == "`integrate bump rel-1.23.0` now"
