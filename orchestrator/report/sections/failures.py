"""Failures, one entry per cause, and those that people have accepted."""

from collections import Counter
from collections.abc import Iterator, Sequence

from orchestrator.blocks.model import Block, Bullets, Section, Table
from orchestrator.blocks.text import Text, code, is_linkable, joined, link, names, phrase, prose, series_of
from orchestrator.blocks.view import Priority
from orchestrator.decide.history import Acceptance
from orchestrator.report.page import Page
from orchestrator.triage.description import VERDICTS, Fact, describe, facts_of, sample_of, title_of
from orchestrator.triage.grouping import in_order
from orchestrator.triage.model import Group
from orchestrator.words import counted

ACCEPTED_TITLE = "Accepted failures"
_UNFOLDED_CAUSES = 4
_UNFOLDED_NAMES = 5
_MOST_NAMES = 6000
"""Even in a file. The JSON has them all."""
_UNFOLDED_FACTS = frozenset(Fact) - {Fact.KIND, Fact.LOGS, Fact.MESSAGE, Fact.NUMBERS}


def section(page: Page) -> Section:
    past = in_order(group for group in page.report.groups if not group.still_failing)
    past_table = _table(page, page.view.take(past, Priority.BACKGROUND, "earlier failure"))
    return Section(
        "Failures",
        [
            *_still_failing(page),
            Section(
                f"{counted(len(past), 'cause')} that a later attempt got past", [past_table], folded=True
            ),
            Section("Since the previous commit", [Bullets([*_changes(page)])], folded=True),
        ],
    )


def facts_in_report(page: Page, group: Group) -> dict[Fact, str]:
    report = page.report
    return {
        **facts_of(group, _UNFOLDED_NAMES),
        Fact.CAUTION: report.caution_for(group),
        Fact.OWNER: group.owner.title_for(report.project),
        Fact.LAST_CHANGE: series_of([commit.text for commit in report.last_changes(group)], 3),
        Fact.CHECKLIST_ITEM: _checklist_item(page, group),
        Fact.OPS: _ops(page, group, _UNFOLDED_NAMES),
    }


def reach(groups: Sequence[Group]) -> Text:
    """Such as `3 tests in 2 pipelines · new`."""
    counts = {
        "test": len({test for group in groups for test in group.tests}),
        "pipeline": len({name for group in groups for name in group.pipelines}),
    }
    extent = " in ".join(counted(number, noun) for noun, number in counts.items() if number)
    tally = Counter(VERDICTS[group.verdict] for group in groups)
    verdicts = list(tally)
    if len(tally) > 1:
        verdicts = [f"{number} {verdict}" for verdict, number in tally.items()]
    return joined(" · ", [extent, ", ".join(verdicts)])


def _still_failing(page: Page) -> list[Block]:
    """The first causes in full. The others are folded, and where room is short they are rows of a table."""
    groups = page.report.failing_groups
    in_full = groups[: page.view.limits.get(Priority.CAUSES_IN_FULL)]
    entries = [_entry(page, number, group) for number, group in enumerate(in_full, 1)]
    as_rows = page.view.take(groups[len(in_full) :], Priority.CAUSES, "cause")
    page.view.left_out.update("log excerpt" for group in as_rows if group.excerpt or group.message)
    unfolded = entries
    if len(groups) > _UNFOLDED_CAUSES + 1:  # folding a single entry would save nothing
        unfolded = entries[:_UNFOLDED_CAUSES]
    more = counted(len(groups) - len(unfolded), "more cause")
    folded: list[Block] = [*entries[len(unfolded) :], _table(page, as_rows)]
    return [*unfolded, Section(Text(f"<b>{more}</b>", more), folded, folded=True)]


def _entry(page: Page, number: int, group: Group) -> Section:
    source = ""
    if group.step or is_linkable(group.url):
        source = link(code(group.step) or "log", group.url)
    category, group_id = phrase("category {}", code(group.category)), phrase("id {}", code(group.id))
    details = [
        joined(" · ", [source, category, names(group.causes), group_id]),
        *sample_of(group, page.view),
        _folded_names(page, group.tests, "test"),
        _folded_names(page, group.pipelines, "affected pipeline"),
        _folded_names(page, group.ops, "affected op"),
    ]
    fold = Section("Log and details", details, folded=True)
    facts = facts_in_report(page, group) | {Fact.OWNER: page.owner_name(group.owner)}  # as in the tables
    return describe(number, group, facts, _UNFOLDED_FACTS, fold)


def _checklist_item(page: Page, group: Group) -> str:
    if not group.todo:
        return ""
    for todo in page.report.work.checklist:
        # The id of an item that is due for each commit of onnx ends with that commit.
        if todo.id == group.todo or todo.id.startswith(f"{group.todo}-"):
            return todo.title if todo in page.open_todos else phrase("{} (ticked)", todo.title)
    return ""


def _ops(page: Page, group: Group, most: int) -> Text:
    def linked(name: str) -> Text:
        links = (summary.link_to_op(name, page.view) for summary in page.report.summaries.values())
        return next(filter(None, links), code(name))

    return series_of(group.ops, most, linked)


def _folded_names(page: Page, items: Sequence[str], noun: str) -> str:
    rest = items[_UNFOLDED_NAMES:]
    shown = page.view.take(rest, Priority.TESTS, noun)
    if not shown:
        return ""
    return phrase(f"Other {noun}s: {{}}", names(rest, min(len(shown), _MOST_NAMES)))


def _table(page: Page, groups: Sequence[Group]) -> Table:
    rows, step_above = [], ""
    for group in groups:
        tests = page.view.take(group.tests, Priority.TESTS, "test")
        is_repeat = step_above and group.next_step == step_above
        rows.append(
            [
                title_of(group),
                page.owner_name(group.owner),
                link(VERDICTS[group.verdict], group.evidence_url),
                names(group.tests, len(tests)),
                names(group.pipelines, 3),
                _ops(page, group, 3),
                "As above." if is_repeat else prose(group.next_step, 240),
            ]
        )
        step_above = group.next_step
    return Table(("Cause", "Owner", "Verdict", "Tests", "Pipelines", "Ops", "Next step"), rows)


def _changes(page: Page) -> Iterator[Text]:
    for kind, groups in page.report.changed_causes.items():
        for group in page.view.take(groups, Priority.BACKGROUND, "change"):
            yield phrase("**{}:** {}", kind.capitalize(), title_of(group))


def accepted_section(page: Page) -> Section:
    acceptances = page.view.take(page.report.accepted, Priority.WORK, "accepted failure")
    return Section(ACCEPTED_TITLE, [Bullets([*map(accepted_sentence, acceptances)])])


def accepted_sentence(acceptance: Acceptance) -> Text:
    return phrase(
        "{} in {}: {} ({}, {})",
        prose(acceptance.title, 160),
        code(acceptance.pipeline),
        acceptance.why,
        code(acceptance.by, 60),
        code(acceptance.id),
    )
