"""`integrate demo`: the whole job on a sample."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.blocks.model import GAP, Block, Line, Section
from orchestrator.cli import output
from orchestrator.cli.runner import Result, add_command
from orchestrator.cli.session import Session
from orchestrator.shell import change_folder, command_line

if TYPE_CHECKING:
    from orchestrator.demo.sample import Sample
    from orchestrator.report.model import Report

Folder = Annotated[
    Path | None, typer.Option("--dir", metavar="DIR", help="A new or empty folder. Default: a temporary one.")
]


def register(app: typer.Typer) -> None:
    add_command(app, demo, without=("repo", "upstream", "playbook", "config"))


def demo(session: Session, folder: Folder = None) -> Result:
    """Run the whole job on a sample made from the installed onnx and onnxruntime. Needs no account."""
    from orchestrator.cli.views.plan import Terminal
    from orchestrator.cli.views.status import status_blocks, status_json
    from orchestrator.demo.sample import make_sample
    from orchestrator.integration.job import run_job
    from orchestrator.integration.plan import Request
    from orchestrator.integration.poll import Status
    from orchestrator.project import open_project

    sample = make_sample(folder)
    introduction = (
        f"This is a sample, made from the schemas, node tests and kernel registry of {sample.made_from}. "
        "Its C++ is never compiled: the pipelines run the tests on the installed onnxruntime."
    )
    output.show([introduction, GAP, Line(f"$ integrate {sample.ref}", "command")])
    status = run_job(open_project(sample.checkout), Request(sample.ref), Terminal(confirm=lambda: None))
    assert isinstance(status, Status)  # the sample pins an older onnx
    return Result(
        json=lambda: {**status_json(status), "sample": True, "checkout": str(sample.checkout)},
        blocks=[*status_blocks(status), *_things_to_try(sample, status.report)],
    )


def _things_to_try(sample: "Sample", report: "Report") -> Iterator[Block]:
    from orchestrator.demo.sample import SIGNAL_TESTS

    commands = [change_folder(sample.checkout), "git log --stat -3"]
    if report.decisions:
        commands.append("integrate decide")
    if any("tolerance" in group.causes for group in report.failing_groups):
        commands.append(command_line("integrate", "conformance", "--match", SIGNAL_TESTS, "--write"))
        commands.append('git commit -am "Set tolerances"')
    commands.append(f"integrate {sample.ref}")
    yield Section(
        "Next: the sample stays, so try these in it.",
        [Line(f"  {command}", "command") for command in commands],
    )
    yield (
        "Later, `integrate refresh` merges in what main has gained. "
        "Once the branch is merged into main, `integrate finish` closes out the report."
    )
    if not shutil.which("integrate"):
        yield Line(f"`integrate` is not on your PATH. It is in {Path(sys.executable).parent}")
