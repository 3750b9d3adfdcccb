"""`integrate demo`: a release on a sample, from the first command to `finish`."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from orchestrator.blocks.model import GAP, Block, Line, Section
from orchestrator.cli import output
from orchestrator.cli.commands.conformance import conformance
from orchestrator.cli.commands.decide import decide
from orchestrator.cli.commands.finish import finish
from orchestrator.cli.commands.refresh import refresh
from orchestrator.cli.commands.run import run
from orchestrator.cli.runner import Result, print_result
from orchestrator.cli.session import Session, SharedOptions
from orchestrator.shell import change_folder, command_line

Folder = Annotated[
    Path | None, typer.Option("--dir", metavar="DIR", help="A new or empty folder. Default: a temporary one.")
]


def demo(session: Session, folder: Folder = None) -> Result:
    """Walk through a release on a sample made from the installed onnx and onnxruntime. Needs no account."""
    from orchestrator.demo.sample import TESTS, make_sample

    sample = make_sample(folder)
    ref = sample.ref
    introduction = (
        f"This is a sample of ONNX Runtime, made from {sample.made_from}. Its C++ is never compiled: "
        "its one pipeline runs some of ONNX's tests on that runtime, which the tool calls 'advice only'."
    )
    output.show([introduction])

    with chdir(sample.checkout):
        _narrate("1. Start", "One command plans the release, commits the bump and runs the pipelines.")
        first_round = _play([ref], run, ref=ref)

        _narrate("2. Decide", "You would get a sheet in your editor. The demo takes its suggestions.")
        _decide(first_round["decide"]["decisions"])
        if any("tolerance" in group["causes"] for group in first_round["groups"]):
            output.show([GAP, "The pipeline failed only by rounding, so its tests get a tolerance."])
            _play(["conformance", "--match", TESTS, "--write"], conformance, match=TESTS, write=True, jobs=1)
            _echo("git", "commit", "-am", "Set tolerances")
            sample.commit_edits("Set tolerances")

        _narrate("3. Keep up with main", "A colleague has changed the line beside an onnx pin: a conflict.")
        sample.move_the_base()
        _play(["refresh"], refresh)

        _narrate("4. Test again", "The first command continues where it stopped.")
        status = _play([ref], run, ref=ref)

    _narrate("5. Merge and finish", "You would wait for 'Ready to merge'. The demo merges now, in a copy.")
    with chdir(sample.merged_copy()):
        _play(["finish"], finish)

    return Result(
        json=lambda: {**status, "sample": True, "checkout": str(sample.checkout)},
        blocks=_things_to_try(sample.checkout, status["report"]),
    )


def _narrate(heading: str, text: str) -> None:
    output.show([GAP, Line(f"=== {heading} ===", "strong"), text])


def _echo(*words: str) -> None:
    output.show([GAP, Line(f"$ {command_line(*words)}", "command")])


def _play(words: list[str], command: Callable[..., Result], **arguments: Any) -> dict[str, Any]:
    """Runs a command in the current folder as if it were typed, and returns its JSON."""
    _echo("integrate", *words)
    session = Session(SharedOptions(), (), words, dry_run=False, everything=False)
    result = command(session, **arguments)
    if result.errors:
        raise result.errors[0]
    print_result(replace(result, next_step=""), session, "--json")  # the demo tells what comes next
    return dict(result.json())


def _decide(decisions: list[dict[str, Any]]) -> None:
    """Defers the ops that have no suggestion."""
    choices = [
        f"{decision['id']}=defer"
        for decision in decisions
        if decision["suggested"] is None and "defer" in decision["choices"]
    ]
    _play(["decide", "--suggested", *choices], decide, choices=choices, suggested=True)


def _things_to_try(checkout: Path, report: str) -> Iterator[Block]:
    commands = [change_folder(checkout), "git log --stat", "integrate status", "integrate ops"]
    yield Section(
        "The sample stays as it was before the merge. Try these in it:",
        [Line(f"  {command}", "command") for command in commands],
    )
    yield Line(f"Its report, which would be the tracking issue: {report}")
    if not shutil.which("integrate"):
        yield Line(f"`integrate` is not on your PATH. It is in {Path(sys.executable).parent}")
