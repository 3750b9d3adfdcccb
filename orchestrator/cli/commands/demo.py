"""`integrate demo`: a release on a sample, from the first command to `finish`."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import Annotated, Any

import typer

from orchestrator.blocks.model import GAP, Block, Line, Paragraph, Section
from orchestrator.cli import output
from orchestrator.cli.commands.conformance import conformance
from orchestrator.cli.commands.decide import decide
from orchestrator.cli.commands.finish import finish
from orchestrator.cli.commands.refresh import refresh
from orchestrator.cli.commands.run import run
from orchestrator.cli.runner import Result, print_result
from orchestrator.cli.session import Session, SharedOptions
from orchestrator.shell import change_folder, command_line

_WHY = "Chosen for the demo"

Folder = Annotated[
    Path | None, typer.Option("--dir", metavar="DIR", help="A new or empty folder. Default: a temporary one.")
]


def demo(session: Session, folder: Folder = None) -> Result:
    """Walk through a release on a sample made from the installed onnx and onnxruntime. Needs no account."""
    from orchestrator.demo.sample import SIGNAL_TESTS, make_sample

    sample = make_sample(folder)
    ref = sample.ref
    introduction = (
        f"This is a sample, made from the schemas, node tests and kernel registry of {sample.made_from}. "
        "Its C++ is never compiled: the pipelines run the tests on the installed onnxruntime."
    )
    output.show([introduction])

    with chdir(sample.checkout):
        _narrate("1. Start: bump onnx, and run the pipelines.")
        status = _play([ref], run, ref=ref)

        _narrate("2. Decide. The demo takes each suggestion, and defers the ops that have none.")
        _decide(status)
        if any("tolerance" in group["causes"] for group in status["groups"]):
            _narrate("Some tests failed only by rounding, so they get a tolerance.")
            words = ["conformance", "--match", SIGNAL_TESTS, "--write"]
            _play(words, conformance, match=SIGNAL_TESTS, write=True)
            _echo("git", "commit", "-am", "Set tolerances")
            sample.commit_edits("Set tolerances")

        _narrate("3. Test again.")
        _play([ref], run, ref=ref)

        _narrate("4. A colleague has changed the line beside a pin on main. Merge that in, and test it.")
        sample.move_the_base()
        _play(["refresh"], refresh)
        status = _play([ref], run, ref=ref)

    _narrate(
        "5. Merge and finish. A real release waits for 'Ready to merge', which takes the branch's own build. "
        "The demo merges without that, in a copy of the sample."
    )
    with chdir(sample.merged_copy()):
        _play(["finish"], finish)

    return Result(
        json=lambda: {**status, "sample": True, "checkout": str(sample.checkout)},
        blocks=_things_to_try(sample.checkout, status["report"]),
    )


def _narrate(text: str) -> None:
    output.show([GAP, Paragraph(text, "strong")])


def _echo(*words: str) -> None:
    output.show([GAP, Line(f"$ {command_line(*words)}", "command")])


def _play(words: list[str], command: Callable[..., Result], **arguments: Any) -> dict[str, Any]:
    """Runs a command in the current folder as if it were typed, and returns its JSON."""
    _echo("integrate", *words)
    session = Session(SharedOptions(), (), words, dry_run=False, everything=False)
    result = command(session, **arguments)
    if result.errors:
        raise result.errors[0]
    print_result(result, session, "--json")
    return dict(result.json())


def _decide(status: dict[str, Any]) -> None:
    choices = [
        f"{decision['id']}=defer"
        for decision in status["decide"]["decisions"]
        if decision["suggested"] is None and "defer" in decision["choices"]
    ]
    words = ["decide", *choices, "--suggested", "--why", _WHY]
    _play(words, decide, choices=choices, suggested=True, why=_WHY)


def _things_to_try(checkout: Path, report: str) -> Iterator[Block]:
    commands = [change_folder(checkout), "git log --stat", "integrate status", "integrate ops"]
    yield Section(
        "The sample stays as it was before the merge. Try these in it:",
        [Line(f"  {command}", "command") for command in commands],
    )
    yield Line(f"Its report, which would be the tracking issue: {report}")
    if not shutil.which("integrate"):
        yield Line(f"`integrate` is not on your PATH. It is in {Path(sys.executable).parent}")
