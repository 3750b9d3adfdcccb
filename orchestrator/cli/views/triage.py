"""Groups of failures, for a terminal."""

from collections.abc import Iterator, Sequence

from orchestrator.blocks.model import GAP, Block, Excerpt, Line
from orchestrator.blocks.terminal import width
from orchestrator.errors import UsageError
from orchestrator.triage.description import Fact, describe, each_step_once, facts_of
from orchestrator.triage.model import Group
from orchestrator.triage.sources import STANDARD_INPUT, Reading
from orchestrator.words import clip, counted

_FACTS = (Fact.KIND, Fact.OWNER, Fact.NEXT_STEP, Fact.TESTS, Fact.LOGS, Fact.MESSAGE, Fact.NUMBERS)
_MOST_NAMES = 6


def unread_input(reading: Reading) -> UsageError:
    first, *others = reading.not_read
    cause = f"{_name(first.log)} was not read: {first.reason}."
    if others:
        cause = f"{len(reading.not_read):,} files were not read."
    if reading.by_log:
        cause += f" What was read, in {counted(len(reading.by_log), 'log')}, shows no failure."
    return UsageError(cause, "Download or unpack it again, or name only the logs.")


def blocks(groups: Sequence[Group], failures: int, reading: Reading, *, everything: bool) -> Iterator[Block]:
    logs = counted(len(reading.by_log), "log")
    unread = [Line(f"Not read: {_name(file.log)}: {file.reason}.", "caution") for file in reading.not_read]
    if not groups:
        if not unread:
            yield Line(f"No failures in {logs}.", "good")
        elif len(unread) > 1:  # the error names a single one
            yield from unread
        return
    yield Line(f"{counted(failures, 'failure')} in {logs}, with {counted(len(groups), 'cause')}.")
    all_facts = each_step_once(facts_of(group, None if everything else _MOST_NAMES) for group in groups)
    for number, (group, facts) in enumerate(zip(groups, all_facts, strict=True), 1):
        yield describe(number, group, facts, _FACTS, _excerpt(group, everything=everything))
    if unread:
        yield from (GAP, *unread)


def _excerpt(group: Group, *, everything: bool) -> Excerpt:
    if "\n" not in group.excerpt:  # the message is that one line
        return Excerpt("")
    if everything:
        return Excerpt(group.excerpt)
    if group.tests:
        return Excerpt("")
    return Excerpt("\n".join(clip(line, width() - 4) for line in group.excerpt.splitlines()))


def next_step(groups: Sequence[Group], reading: Reading, *, everything: bool) -> str:
    if not groups:
        return "" if reading.not_read else "if the step did fail, give its whole log, or its JUnit file."
    if all(group.transient for group in groups):
        if reading.not_read:
            return "look at what was not read. The failures in the rest are transient."
        return "run it again. Every failure is transient."
    return (
        "start with cause 1." if everything else "start with cause 1. Add --full for every test and excerpt."
    )


def _name(log: str) -> str:
    return "Standard input" if log == STANDARD_INPUT else log
