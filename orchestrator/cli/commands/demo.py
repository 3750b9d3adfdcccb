"""`integrate demo`: the whole job on a sample."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli import output
from orchestrator.cli.shared import Shared, add_command

Folder = Annotated[
    Path | None, typer.Option("--dir", metavar="DIR", help="A new or empty folder. Default: a temporary one.")
]


def register(app: typer.Typer) -> None:
    add_command(app, demo, without=("repo", "upstream", "playbook", "config"))


def demo(
    shared: Shared,
    folder: Folder = None,
) -> None:
    """Run the whole job on a sample made from the installed onnx and onnxruntime. Needs no account."""
    from orchestrator.cli.views import demo as view
    from orchestrator.cli.views.plan import Terminal
    from orchestrator.cli.views.status import show_state, status_json
    from orchestrator.demo.sample import make_sample
    from orchestrator.integration.job import Request, run_job
    from orchestrator.integration.poll import Status
    from orchestrator.project import open_project

    sample = make_sample(folder)
    view.introduce(sample)
    status = run_job(open_project(sample.checkout), Request(sample.ref), Terminal(confirm=lambda: None))
    assert isinstance(status, Status)  # the sample pins an older onnx
    show_state(status)
    view.suggest(sample, status.report)
    if shared.as_json:
        output.print_json({**status_json(status), "sample": True, "checkout": str(sample.checkout)})
