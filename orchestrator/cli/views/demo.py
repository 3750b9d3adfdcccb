"""The words before and after the demo's ordinary output."""

import shutil
import sys
from pathlib import Path

from orchestrator.cli import output
from orchestrator.cli.views.text import heading, paragraph
from orchestrator.demo.sample import SIGNAL_TESTS, Sample
from orchestrator.report.model import Report


def introduce(sample: Sample) -> None:
    paragraph(
        f"This is a sample, made from the schemas, node tests and kernel registry of {sample.made_from}. "
        "Its C++ is never compiled: the pipelines run the tests on the installed onnxruntime."
    )
    heading(f"$ integrate {sample.ref}", "cyan")


def suggest(sample: Sample, report: Report) -> None:
    heading("Next: the sample stays, so try these in it.")
    commands = [f'cd "{sample.checkout}"', "git log --stat -2", "integrate ops"]
    if any("tolerance" in group.causes for group in report.failing_groups):
        commands += [
            f'integrate conformance --match "{SIGNAL_TESTS}" --write',
            'git commit -am "Set tolerances"',
            f"integrate {sample.ref}",
        ]
    else:
        commands += ["integrate conformance --changed", "integrate status"]
    for command in commands:
        output.say(f"  {command}", "cyan")
    if not shutil.which("integrate"):
        output.say(f"`integrate` is not on your PATH. It is in {Path(sys.executable).parent}")
