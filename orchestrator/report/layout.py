"""Keeps the report short enough to read. What does not fit is folded, and never dropped."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from orchestrator.blocks.markdown import open_words
from orchestrator.blocks.model import Section

MOST_WORDS = 700
"""Outside the folds."""


class Part(NamedTuple):
    section: Section
    rank: int
    """The lowest has the first claim to stay open."""
    lead: int = 0
    """How many of its first blocks stay open in any case."""

    @property
    def folded(self) -> Section:
        lead, rest = self.section.blocks[: self.lead], self.section.blocks[self.lead :]
        return replace(self.section, blocks=[*lead, Section("Show", rest, folded=True)])


def within(most_words: int, parts: Sequence[Part]) -> list[Section]:
    """Every part keeps its heading. By rank, each is opened if its words still fit."""
    shown = [part.folded for part in parts]
    room = most_words - open_words(shown)
    for index, part in sorted(enumerate(parts), key=lambda pair: pair[1].rank):
        more = open_words([part.section]) - open_words([shown[index]])
        if more <= room:
            shown[index] = part.section
            room -= more
    return shown
