"""A group of failures as blocks. The report, `status` and `triage` each choose from the same facts."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import StrEnum

from orchestrator.blocks.model import Block, Excerpt, Fields, Section
from orchestrator.blocks.text import Text, is_linkable, joined, link, names, phrase, prose
from orchestrator.blocks.view import Priority, View
from orchestrator.triage.model import Group, Verdict
from orchestrator.triage.titles import LONGEST_TITLE

VERDICTS = {
    Verdict.NEW: "new",
    Verdict.UNKNOWN: "unknown whether new",
    Verdict.INFRASTRUCTURE: "infrastructure",
    Verdict.FLAKY: "flaky",
    Verdict.ALSO_ON_BASE: "also failing on the base branch",
}
_MOST_NUMBERS = 12


class Fact(StrEnum):
    """The labels, in the order in which they are shown."""

    CAUTION = "Caution"
    KIND = "Kind"
    OWNER = "Owner"
    LAST_CHANGE = "Last change in onnx"
    NEXT_STEP = "Next step"
    CHECKLIST_ITEM = "Checklist item"
    VERDICT = "Verdict"
    TESTS = "Tests"
    PIPELINES = "Pipelines"
    LOGS = "Logs"
    OPS = "Ops"
    MESSAGE = "Says"
    NUMBERS = "Numbers"


def facts_of(group: Group, most_names: int | None) -> dict[Fact, str]:
    """What the group alone can tell. A report knows more, and adds it."""
    places = names(group.pipelines, most_names)
    return {
        Fact.KIND: f"{group.category}, transient" if group.transient else group.category,
        Fact.OWNER: group.owner.title_for(),
        Fact.NEXT_STEP: group.next_step,
        Fact.VERDICT: _verdict(group),
        Fact.TESTS: names(group.tests, most_names),
        Fact.PIPELINES: places,
        Fact.LOGS: places,
        Fact.MESSAGE: group.message,
        Fact.NUMBERS: numbers_of(group),
    }


def each_step_once(causes: Iterable[dict[Fact, str]]) -> Iterator[dict[Fact, str]]:
    """A next step that an earlier cause has too is only referred to."""
    first_with: dict[str, int] = {}
    for number, facts in enumerate(causes, 1):
        first = first_with.setdefault(facts[Fact.NEXT_STEP], number)
        yield facts if first == number else {**facts, Fact.NEXT_STEP: f"As for cause {first}."}


def describe(
    number: int, group: Group, facts: Mapping[Fact, str], shown: Collection[Fact], *details: Block
) -> Section:
    fields = Fields({fact: facts.get(fact, "") for fact in Fact if fact in shown})
    return Section(phrase(f"{number}. {{}}", title_of(group)), [fields, *details], tone="bad")


def title_of(group: Group, limit: int = LONGEST_TITLE) -> Text:
    return prose(group.title, limit)


def sample_of(group: Group, view: View) -> list[Block]:
    """The numbers and the log lines of one of the group's failures."""
    text = group.excerpt or group.message
    if text:
        view.take(text.strip("\n").split("\n"), Priority.LOG_LINES, "log line")  # counts what is cut
    return [numbers_of(group), Excerpt(text, most_lines=view.limits.get(Priority.LOG_LINES))]


def numbers_of(group: Group) -> Text:
    pairs = [f"{name} = {_number(value)}" for name, value in sorted(group.numbers.items())]
    return names(pairs, _MOST_NUMBERS)


def _number(value: float | str) -> str:
    if isinstance(value, str):
        return value
    if value.is_integer() and abs(value) < 1e12:
        return str(int(value))
    return f"{value:g}"


def _verdict(group: Group) -> Text:
    parts = [f"{VERDICTS[group.verdict]}.", group.evidence]
    if is_linkable(group.evidence_url):
        parts.append(phrase("({})", link("evidence", group.evidence_url)))
    return joined(" ", parts)
