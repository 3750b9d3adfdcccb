"""The report as Markdown, whole or with as much detail as fits. Rendered text is never cut."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from orchestrator.blocks import markdown
from orchestrator.blocks.markdown import open_words
from orchestrator.blocks.model import Block, Bullets, Section
from orchestrator.blocks.text import Text, names, phrase
from orchestrator.blocks.view import Limits, View, most_that_fits
from orchestrator.branch.commits import DEFER
from orchestrator.preflight.results import from_record, merged, to_record
from orchestrator.preflight.summary import STEP as PREFLIGHT
from orchestrator.preflight.summary import preflight_in
from orchestrator.redaction import secrets_looked_up_once
from orchestrator.report.body import Body
from orchestrator.report.boxes import lasting_ticks, op_id
from orchestrator.report.model import Report
from orchestrator.report.page import Page
from orchestrator.report.sections import evidence, failures, pipelines, summary, upstream
from orchestrator.steps.summary import what_changes

MOST_WORDS = 700
"""Outside the folds."""
HEADROOM = 2500
"""For people to write in."""


@secrets_looked_up_once()
def render(report: Report, ticks: Set[str] = frozenset(), limits: Limits | None = None) -> str:
    def who(label: str) -> str:
        owners = names(
            [
                assignment.owner
                for assignment in report.owners
                if (assignment.kind, assignment.name) == ("op", label)
            ]
        )
        return Text(f"{owners} {op_id(label)}".lstrip(), "")

    linked = frozenset(name for group in report.groups for name in group.ops)
    view = View(limits or {}, linked=linked, who=who)
    return markdown.render(_parts(Page(report, frozenset(ticks), view)))


def _parts(page: Page) -> Iterator[Block]:
    summaries, view = page.report.summaries, page.view
    steps = {name: Section(step.title, step.describe(view)) for name, step in reversed(summaries.items())}
    parts = [
        Part(failures.section(page), rank=5),
        Part(upstream.section(page), rank=3, lead=1),
        Part(failures.accepted_section(page), rank=4),
        Part(evidence.checklist(page), rank=1),
        Part(pipelines.section(page), rank=2),
        Part(evidence.checks(page), rank=7),
        Part(Section("What changes", [Bullets(what_changes(summaries))]), rank=6),
    ]
    if DEFER in steps:  # under its own heading, from where `finish` reads it back
        parts.insert(3, Part(steps.pop(DEFER), rank=4))
    details = [replace(section, folded=True) for section in (*steps.values(), evidence.section(page))]
    first = summary.section(page)
    last: list[Block] = [Section("Details", details)]
    if view.left_out:
        last.append(
            phrase(
                "> **Left out to fit GitHub's size limit:** {}. "
                "`integrate report` writes the full report to a file.",
                view.omissions,
            )
        )
    yield first
    yield from _within(MOST_WORDS - open_words([first, *last]), parts)
    yield from last


def fill(body: Body, report: Report, limits: Limits | None = None) -> Body:
    """Puts the report in the place of the body's block, with the ticks and preflight results that it has."""
    if preflight := preflight_in(report.summaries):
        preflight = preflight.knowing(from_record(body.preflight))
        report = report.model_copy(update={"summaries": {**report.summaries, PREFLIGHT: preflight}})
        body = replace(body, preflight=to_record(merged(preflight.results, from_record(body.preflight))))
    ticks = lasting_ticks(report, body.ticks)
    return body.with_report(render(report, ticks, limits), ticks)


def fit(body: Body, report: Report, limit: int) -> Body | None:
    """None when people's own text leaves no room even for the verdict."""
    tried: dict[frozenset[object], Body] = {}

    def filled(limits: Limits) -> Body:
        key = frozenset(limits.items())
        if key not in tried:
            tried[key] = fill(body, report, limits)
        return tried[key]

    def has_room(limits: Limits) -> bool:
        # Measured as a browser saves it, so that a tick neither overflows nor changes what is shown.
        text = filled(limits).text
        return _size(text.replace("\r\n", "\n").replace("\n", "\r\n")) + HEADROOM <= limit

    best = filled(most_that_fits(has_room))
    return best if _size(best.text) <= limit else None


def _size(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))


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


def _within(most_words: int, parts: Sequence[Part]) -> list[Section]:
    """What does not fit is folded under its heading. By rank, each is opened if its words still fit."""
    shown = [part.folded for part in parts]
    room = most_words - open_words(shown)
    for index, part in sorted(enumerate(parts), key=lambda pair: pair[1].rank):
        more = open_words([part.section]) - open_words([shown[index]])
        if more <= room:
            shown[index] = part.section
            room -= more
    return shown
