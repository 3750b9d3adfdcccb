"""`integrate demo`: the whole job on a sample."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli import output
from orchestrator.cli.shared import Shared, add_command
from orchestrator.shell import change_folder, command_line

if TYPE_CHECKING:
    from orchestrator.report.model import Report

Folder = Annotated[
    Path | None, typer.Option("--dir", metavar="DIR", help="A new or empty folder. Default: a temporary one.")
]


def register(app: typer.Typer) -> None:
    add_command(app, demo, without=("repo", "upstream", "playbook", "config"))


def demo(shared: Shared, folder: Folder = None) -> None:
    """Run the whole job on a sample made from the installed onnx and onnxruntime. Needs no account."""
    from orchestrator.cli.views.plan import Terminal
    from orchestrator.cli.views.status import show_state, status_json
    from orchestrator.cli.views.text import heading, paragraph
    from orchestrator.demo.sample import SIGNAL_TESTS, make_sample
    from orchestrator.integration.job import run_job
    from orchestrator.integration.plan import Request
    from orchestrator.integration.poll import Status
    from orchestrator.project import open_project

    sample = make_sample(folder)
    paragraph(
        f"This is a sample, made from the schemas, node tests and kernel registry of {sample.made_from}. "
        "Its C++ is never compiled: the pipelines run the tests on the installed onnxruntime."
    )
    heading(f"$ integrate {sample.ref}", "cyan")
    status = run_job(open_project(sample.checkout), Request(sample.ref), Terminal(confirm=lambda: None))
    assert isinstance(status, Status)  # the sample pins an older onnx
    show_state(status)
    heading("Next: the sample stays, so try these in it.")
    commands = [change_folder(sample.checkout), "git log --stat -3", *_decisions(status.report)]
    if any("tolerance" in group.causes for group in status.report.failing_groups):
        commands += [
            command_line("integrate", "conformance", "--match", SIGNAL_TESTS, "--write"),
            'git commit -am "Set tolerances"',
        ]
    commands += [f"integrate {sample.ref}"]
    for command in commands:
        output.say(f"  {command}", "cyan")
    paragraph(
        "Later, `integrate refresh` merges in what main has gained. "
        "Once the branch is merged into main, `integrate finish` closes out the report."
    )
    if not shutil.which("integrate"):
        output.say(f"`integrate` is not on your PATH. It is in {Path(sys.executable).parent}")
    if shared.as_json:
        output.print_json({**status_json(status), "sample": True, "checkout": str(sample.checkout)})


def _decisions(report: "Report") -> Iterator[str]:
    """One of each kind that the installed onnx's newest ops call for."""
    from orchestrator.kernels.model import KernelsSummary
    from orchestrator.predict.model import Prediction

    if isinstance(edits := report.summaries.get("kernels"), KernelsSummary):
        yield from (op.command for op in edits.left_alone[:1])
    if isinstance(prediction := report.summaries.get("predict"), Prediction):
        new = [kernel.label for kernel in prediction.kernels if not kernel.command]
        yield from (f'integrate defer {label} --why "No kernel yet"' for label in new[:1])
