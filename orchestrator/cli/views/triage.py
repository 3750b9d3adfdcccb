"""Groups of failures, for a terminal."""

import textwrap
from collections.abc import Sequence

from orchestrator.cli import output
from orchestrator.triage.model import Failure, Group, Owner

OWNERS = {
    Owner.ONNX: "ONNX",
    Owner.RUNTIME: "the runtime",
    Owner.INFRASTRUCTURE: "infrastructure",
    Owner.BOTH: "ONNX or the runtime",
}
_LISTED = 6


def show(groups: Sequence[Group], failures: Sequence[Failure], logs: int, *, in_full: bool) -> None:
    if not groups:
        output.say(f"No failures in {_count(logs, 'log')}.", "green")
        output.say_next("if the step did fail, give its whole log, or its JUnit file.")
        return
    output.say(
        f"{_count(len(failures), 'failure')} in {_count(logs, 'log')}, with {_count(len(groups), 'cause')}."
    )
    for number, group in enumerate(groups, 1):
        output.say()
        output.say(f"{number}. {group.title}", "bold red")
        _field("kind", group.category + (", transient" if group.transient else ""))
        _field("owner", OWNERS[group.owner])
        _field("tests", _listing(group.tests, in_full))
        _field("in", _listing(group.pipelines, in_full))
        _field("says", group.message)
        _field("numbers", ", ".join(f"{name}={_number(value)}" for name, value in group.numbers.items()))
        _field("to do", group.next_step)
        if in_full or not group.tests:
            for line in group.excerpt.splitlines() if "\n" in group.excerpt else ():
                output.say(f"   | {line if in_full else _shortened(line)}", "dim")
    output.say()
    if all(group.transient for group in groups):
        output.say_next("run it again. Every failure is transient.")
    else:
        output.say_next(
            "start with cause 1." + ("" if in_full else " Add --full for every test and excerpt.")
        )


def _field(label: str, text: str) -> None:
    width = max(40, output.console().width)
    start = f"   {label:<8} "
    if text:
        output.say(
            textwrap.fill(
                text,
                width,
                initial_indent=start,
                subsequent_indent=" " * len(start),
                break_long_words=False,
                break_on_hyphens=False,
            )
        )


def _shortened(line: str) -> str:
    room = max(40, output.console().width) - 5
    return line if len(line) <= room else f"{line[: room - 3]}..."


def _listing(names: Sequence[str], in_full: bool) -> str:
    if in_full or len(names) <= _LISTED:
        return ", ".join(names)
    return f"{', '.join(names[:_LISTED])} and {len(names) - _LISTED} more"


def _number(value: float | str) -> str:
    return (
        value
        if isinstance(value, str)
        else str(int(value))
        if value.is_integer() and abs(value) < 1e12
        else f"{value:.4g}"
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
