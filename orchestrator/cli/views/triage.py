"""Groups of failures, for a terminal."""

from collections.abc import Sequence

from orchestrator.blocks.terminal import width
from orchestrator.cli import output
from orchestrator.cli.views.text import fields, heading
from orchestrator.triage.model import Failure, Group
from orchestrator.words import clip, counted, listing


def show(groups: Sequence[Group], failures: Sequence[Failure], logs: int, *, in_full: bool) -> None:
    if not groups:
        output.say(f"No failures in {counted(logs, 'log')}.", "green")
        output.say_next("if the step did fail, give its whole log, or its JUnit file.")
        return
    causes = counted(len(groups), "cause")
    output.say(f"{counted(len(failures), 'failure')} in {counted(logs, 'log')}, with {causes}.")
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
    if all(group.transient for group in groups):
        output.say_next("run it again. Every failure is transient.")
    else:
        output.say_next(
            "start with cause 1." + ("" if in_full else " Add --full for every test and excerpt.")
        )


def _number(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return str(int(value)) if value.is_integer() and abs(value) < 1e12 else f"{value:.4g}"
