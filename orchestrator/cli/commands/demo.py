"""`integrate demo`: the whole job on a sample."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli import options, output

Folder = Annotated[
    Path | None, typer.Option("--dir", metavar="DIR", help="A new or empty folder. Default: a temporary one.")
]


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    folder: Folder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    yes: options.UnneededYes = False,
) -> None:
    """Run the whole job on a sample made from the installed onnx and onnxruntime. Needs no account."""
    from orchestrator.cli.views import demo as view
    from orchestrator.cli.views import plan as plan_view
    from orchestrator.cli.views import status as status_view
    from orchestrator.demo.sample import make_sample
    from orchestrator.integration.job import plan_job, start_job
    from orchestrator.integration.preparation import Choices
    from orchestrator.integration.session import Session
    from orchestrator.project import open_project
    from orchestrator.upstream.refs import resolve

    sample = make_sample(folder)
    view.introduce(sample)
    project = open_project(sample.checkout)
    target = resolve(project.upstream, sample.ref)
    session = Session(project, target.release)
    plan = plan_job(session, target, Choices())
    plan_view.show_plan(project, plan, [pipeline.name for pipeline in session.check()])
    status = status_view.follow(session, start_job(session, plan))
    status_view.show_standing(status)
    view.suggest(sample, status.report)
    if as_json:
        output.print_json(
            {**status_view.status_json(status), "sample": True, "checkout": str(sample.checkout)}
        )
