"""`integrate ops`: new and updated ops against registered kernels."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli import options, output

if TYPE_CHECKING:
    from onnx import ModelProto

    from orchestrator.cli.views.given import GivenOptions
    from orchestrator.ops.analysis import Survey
    from orchestrator.ops.model import OpsReport

Providers = Annotated[
    list[str] | None,
    typer.Option("--provider", metavar="NAME", help="Scan only this one, such as cuda. May be repeated."),
]
Model = Annotated[
    Path | None,
    typer.Option(
        "--model", metavar="FILE", help="List the nodes of this model that the checkout cannot run."
    ),
]
Markdown = Annotated[bool, typer.Option("--markdown", help="Print Markdown, with links and every detail.")]
All = Annotated[bool, typer.Option("--all", help="List every op with its supported opsets, per provider.")]


def register(app: typer.Typer) -> None:
    app.command("ops")(ops)


def ops(
    ref: options.OptionalRef = None,
    from_ref: options.From = None,
    providers: Providers = None,
    model_file: Model = None,
    markdown: Markdown = False,
    whole_table: All = False,
    repo: options.Repo = None,
    upstream: options.Upstream = None,
    playbook: options.Playbook = None,
    config: options.Config = None,
    json: options.Json = False,
    yes: options.UnneededYes = False,
    verbose: options.Verbose = False,
) -> None:
    """List new and updated ops against the registered kernels. Changes nothing."""
    from orchestrator.cli.views.given import GivenOptions
    from orchestrator.errors import UsageError
    from orchestrator.git import Snapshot
    from orchestrator.ops.analysis import report_on, take_survey
    from orchestrator.ops.checkout import from_work_tree
    from orchestrator.ops.rules import OpsRules
    from orchestrator.project import open_project
    from orchestrator.upstream.refs import describe

    if model_file and whole_table:
        raise UsageError("--model and --all ask for different reports.", "Pass one of them.")
    project = open_project(repo, playbook, upstream, config)
    model = None
    if model_file:
        from orchestrator.ops.model_file import read_model

        model = read_model(model_file)
    new = project.onnx_at(ref)
    before = None if from_ref else Snapshot(project.repository, project.fork_point())
    old = (
        describe(project.upstream, project.pinned_commit(before.commit))
        if before
        else project.onnx_before(from_ref)
    )
    checkout = from_work_tree(project.repository, project.playbook.table(OpsRules).globs)
    survey = take_survey(project.playbook, checkout, project.upstream, old, new, providers or ())
    report = report_on(survey, before)
    if model_file and model:
        step = _model(survey, report, model, model_file, json=json, markdown=markdown)
    elif whole_table:
        step = _whole_table(survey, report, json=json, markdown=markdown)
    else:
        given = GivenOptions(project.repository.path, repo, upstream, playbook, config)
        compared = [*([ref] if ref else []), *(["--from", from_ref] if from_ref else [])]
        step = _report(survey, report, given, compared, json=json, markdown=markdown)
    if markdown:  # it is redirected into a file, where the next step does not belong
        logging.getLogger(__name__).info("Next: %s", step)
    else:
        output.say_next(step)


def _report(
    survey: "Survey",
    report: "OpsReport",
    given: "GivenOptions",
    compared: list[str],
    *,
    json: bool,
    markdown: bool,
) -> str:
    from orchestrator.cli.views import ops as view
    from orchestrator.ops.markdown import report_markdown
    from orchestrator.ops.rules import OpsRules

    if json:
        output.print_json(report.as_json())
    elif markdown:
        output.print_document(report_markdown(report))
    else:
        view.show_report(report)
    return view.next_step(
        report, given, compared, has_kernel_tables=survey.playbook.table(OpsRules).has_kernel_tables
    )


def _whole_table(survey: "Survey", report: "OpsReport", *, json: bool, markdown: bool) -> str:
    from orchestrator.cli.views.ops import show_catalogue
    from orchestrator.ops.catalogue import catalogue
    from orchestrator.ops.markdown import catalogue_markdown

    table = catalogue(survey)
    if json:
        supported = {name: [row.model_dump(mode="json") for row in rows] for name, rows in table.items()}
        output.print_json({**report.as_json(), "supported": supported})
    elif markdown:
        output.print_document(catalogue_markdown(report, table))
    else:
        show_catalogue(report, table)
    return "`integrate ops --model FILE` checks one model against this table."


def _model(
    survey: "Survey", report: "OpsReport", model: "ModelProto", file: Path, *, json: bool, markdown: bool
) -> str:
    from orchestrator.cli.views.ops import show_model
    from orchestrator.ops.markdown import model_markdown
    from orchestrator.ops.model_check import check_model

    checked = check_model(survey, model, file)
    if json:
        output.print_json({**report.as_json(), "model": checked.model_dump(mode="json")})
    elif markdown:
        output.print_document(model_markdown(report, checked))
    else:
        show_model(report, checked)
    if checked.problems:
        return "name a newer onnx as REF, to see what a bump would leave to do."
    if checked.blocked:
        return "add the kernels above, or use an opset that `integrate ops --all` lists."
    return "run the model on a build of this checkout."
