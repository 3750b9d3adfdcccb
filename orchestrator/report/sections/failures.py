"""Failures, one entry per cause."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from orchestrator.blocks.markdown import bullets, excerpt, folded, table
from orchestrator.blocks.text import code, is_linkable, link, names, prose
from orchestrator.blocks.view import Priority
from orchestrator.ops.blocks import link_to_row
from orchestrator.ops.model import OpsReport
from orchestrator.report.page import Page
from orchestrator.triage.grouping import in_order
from orchestrator.triage.model import Group, Verdict
from orchestrator.words import counted, series

VERDICTS = {
    Verdict.NEW: "new",
    Verdict.UNKNOWN: "unknown whether new",
    Verdict.INFRASTRUCTURE: "infrastructure",
    Verdict.FLAKY: "flaky",
    Verdict.ALSO_ON_BASE: "also failing on the base branch",
}
_CAUSES_IN_THE_OPEN = 4
_NAMED_IN_THE_OPEN = 5
_MOST_NAMED = 6000
"""Even in a file. The JSON has them all."""


def render(page: Page) -> Iterator[str]:
    report = page.report
    groups = report.failing_groups
    past = in_order(group for group in report.groups if not group.still_failing)
    changes = list(_changes(page))
    if groups or past or changes:
        yield "## Failures"
    entries = [
        list(_explain(page, *entry))
        for entry in enumerate(groups[: page.view.limits.get(Priority.CAUSES_IN_FULL)], 1)
    ]
    # Folding a single entry would save nothing.
    in_the_open = len(entries) if len(groups) <= _CAUSES_IN_THE_OPEN + 1 else _CAUSES_IN_THE_OPEN
    yield from chain.from_iterable(entries[:in_the_open])
    listed = page.view.take(groups[len(entries) :], Priority.CAUSES, "cause")
    page.view.left_out.update("log excerpt" for group in listed if group.excerpt or group.message)
    yield folded(
        f"<b>{counted(len(groups) - len(entries[:in_the_open]), 'more cause')}</b>",
        *chain.from_iterable(entries[in_the_open:]),
        _rows(page, listed),
    )
    shown = page.view.take(past, Priority.BACKGROUND, "earlier failure")
    yield folded(f"{counted(len(past), 'cause')} that a later attempt got past", _rows(page, shown))
    yield folded("Since the previous commit", bullets(changes))


def reach(groups: Sequence[Group]) -> str:
    """Such as `3 tests in 2 pipelines · new`."""
    counts = {
        "test": len({test for group in groups for test in group.tests}),
        "pipeline": len({name for group in groups for name in group.pipelines}),
    }
    extent = " in ".join(counted(number, noun) for noun, number in counts.items() if number)
    tally = Counter(VERDICTS[group.verdict] for group in groups)
    verdicts = ", ".join(
        f"{number} {verdict}" if len(tally) > 1 else verdict for verdict, number in tally.items()
    )
    return " · ".join(filter(None, (extent, verdicts)))


def sample(page: Page, group: Group) -> Iterator[str]:
    """The numbers and the lines of one of a cause's failures."""
    numbers = [
        f"{name} = {it:g}" if isinstance(it, float) else f"{name} = {it}"
        for name, it in sorted(group.numbers.items())
    ]
    yield names(numbers, 12)
    if text := group.excerpt or group.message:
        page.view.take(text.strip("\n").split("\n"), Priority.LOG_LINES, "log line")
        yield excerpt(text, page.view.limits.get(Priority.LOG_LINES))


def _explain(page: Page, number: int, group: Group) -> Iterator[str]:
    yield f"### {number}. {prose(group.title, 200)}"
    evidence = f" ({link('evidence', group.evidence_url)})" if is_linkable(group.evidence_url) else ""
    facts = {
        "Caution": prose(page.report.caution_for(group)),
        "Owner": page.owner_name(group.owner),
        "Last change in onnx": series([it.text for it in page.report.last_changes(group)], 3),
        "Next step": prose(group.next_step),
        "Checklist item": _checklist_item(page, group),
        "Verdict": f"{VERDICTS[group.verdict]}. {prose(group.evidence)}".rstrip() + evidence,
        "Tests": names(group.tests, _NAMED_IN_THE_OPEN),
        "Pipelines": names(group.pipelines, _NAMED_IN_THE_OPEN),
        "Ops": _ops(page, group, _NAMED_IN_THE_OPEN),
    }
    yield bullets(f"**{label}:** {text}" for label, text in facts.items() if text)
    source = link(code(group.step) or "log", group.url) if group.step or is_linkable(group.url) else ""
    origin = [source, f"category {code(group.category)}", names(group.causes), f"id {code(group.id)}"]
    yield folded(
        "Log and details",
        " · ".join(filter(None, origin)),
        *sample(page, group),
        _remaining(page, group.tests, "test"),
        _remaining(page, group.pipelines, "affected pipeline"),
        _remaining(page, group.ops, "affected op"),
    )


def _checklist_item(page: Page, group: Group) -> str:
    # The id of an item that is due for each commit of onnx ends with that commit.
    items = (
        it for it in page.report.work.checklist if group.todo and f"{it.id}-".startswith(f"{group.todo}-")
    )
    return next((prose(it.title) + ("" if it in page.open_todos else " (ticked)") for it in items), "")


def _ops(page: Page, group: Group, most: int) -> str:
    ops = page.report.summaries["ops"]
    assert isinstance(ops, OpsReport)
    linked = [link_to_row(ops, page.view, op) for op in group.ops[:most]]
    return series([*linked, *group.ops[most:]], most)


def _remaining(page: Page, items: Sequence[str], noun: str) -> str:
    rest = items[_NAMED_IN_THE_OPEN:]
    shown = page.view.take(rest, Priority.TESTS, noun)
    return f"Other {noun}s: {names(rest, min(len(shown), _MOST_NAMED))}" if shown else ""


def _rows(page: Page, groups: Sequence[Group]) -> str:
    def row(above: Group | None, group: Group) -> list[str]:
        is_repeat = above is not None and group.next_step != "" and above.next_step == group.next_step
        tests = page.view.take(group.tests, Priority.TESTS, "test")
        return [
            prose(group.title, 200),
            page.owner_name(group.owner),
            link(VERDICTS[group.verdict], group.evidence_url),
            names(group.tests, len(tests)),
            names(group.pipelines, 3),
            _ops(page, group, 3),
            "As above." if is_repeat else prose(group.next_step, 240),
        ]

    header = ("Cause", "Owner", "Verdict", "Tests", "Pipelines", "Ops", "Next step")
    return table(header, map(row, [None, *groups], groups))


def _changes(page: Page) -> Iterator[str]:
    for kind, groups in page.report.changed_causes.items():
        for group in page.view.take(groups, Priority.BACKGROUND, "change"):
            yield f"**{kind.capitalize()}:** {prose(group.title, 200)}"
