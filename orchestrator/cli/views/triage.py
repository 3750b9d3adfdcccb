"""Groups of failures, for a terminal."""

from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.blocks.terminal import width
from orchestrator.cli import output
from orchestrator.cli.views.text import fields, heading
from orchestrator.triage.model import Group
from orchestrator.triage.sources import STANDARD_INPUT, Reading
from orchestrator.words import clip, counted, listing


class Complaint(NamedTuple):
    cause: str
    next_step: str


def unread_input(reading: Reading) -> Complaint:
    first, files = reading.not_read[0], len(reading.not_read)
    cause = (
        f"{_name(first.log)} was not read: {first.reason}."
        if files == 1
        else f"{files:,} files were not read."
    )
    if reading.by_log:
        cause += f" What was read, in {counted(len(reading.by_log), 'log')}, shows no failure."
    return Complaint(cause, "Download or unpack it again, or name only the logs.")


def show(groups: Sequence[Group], failures: int, reading: Reading, *, in_full: bool) -> None:
    logs = counted(len(reading.by_log), "log")
    if not groups:
        if not reading.not_read:
            output.say(f"No failures in {logs}.", "green")
            output.say_next("if the step did fail, give its whole log, or its JUnit file.")
        elif len(reading.not_read) > 1:
            _show_unread(reading)
        return
    output.say(f"{counted(failures, 'failure')} in {logs}, with {counted(len(groups), 'cause')}.")
    for number, group in enumerate(groups, 1):
        heading(f"{number}. {group.title}", "bold red")
        tests, places = (listing(it, len(it) if in_full else 6) for it in (group.tests, group.pipelines))
        kind = group.category + (", transient" if group.transient else "")
        numbers = ", ".join(f"{name}={_number(value)}" for name, value in group.numbers.items())
        facts = {"kind": kind, "owner": group.owner.title_for(), "tests": tests, "in": places}
        fields({**facts, "says": group.message, "numbers": numbers, "to do": group.next_step}, 3)
        if in_full or not group.tests:
            for line in group.excerpt.splitlines() if "\n" in group.excerpt else ():
                output.say(f"   | {line if in_full else clip(line, width() - 5)}", "dim")
    output.say()
    _show_unread(reading)
    if reading.not_read and all(group.transient for group in groups):
        output.say_next("look at what was not read. The failures in the rest are transient.")
    elif all(group.transient for group in groups):
        output.say_next("run it again. Every failure is transient.")
    else:
        output.say_next(
            "start with cause 1." + ("" if in_full else " Add --full for every test and excerpt.")
        )


def _show_unread(reading: Reading) -> None:
    for file in reading.not_read:
        output.say(f"Not read: {_name(file.log)}: {file.reason}.", "yellow")


def _name(log: str) -> str:
    return "Standard input" if log == STANDARD_INPUT else log


def _number(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return str(int(value)) if value.is_integer() and abs(value) < 1e12 else f"{value:.4g}"
