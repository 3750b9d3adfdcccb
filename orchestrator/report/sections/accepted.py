"""The failures that people have accepted."""

from orchestrator.blocks.model import Bullets, Section
from orchestrator.blocks.text import Text, code, phrase, prose
from orchestrator.blocks.view import Priority
from orchestrator.decide.history import Acceptance
from orchestrator.report.page import Page

TITLE = "Accepted failures"


def section(page: Page) -> Section:
    acceptances = page.view.take(page.report.accepted, Priority.WORK, "accepted failure")
    return Section(TITLE, [Bullets([*map(sentence, acceptances)])])


def sentence(acceptance: Acceptance) -> Text:
    return phrase(
        "{} in {}: {} ({}, {})",
        prose(acceptance.title, 160),
        code(acceptance.pipeline),
        acceptance.why,
        code(acceptance.by, 60),
        code(acceptance.id),
    )
