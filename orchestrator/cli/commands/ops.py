"""`integrate ops`: new and updated ops against registered kernels."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.blocks.model import Block, Bullets, Line, Section
from orchestrator.cli import options
from orchestrator.cli.runner import Result
from orchestrator.cli.session import Session
from orchestrator.errors import UsageError

if TYPE_CHECKING:
    from orchestrator.ops.model import OpsReport
    from orchestrator.project import Project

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


def ops(
    session: Session,
    ref: options.OptionalRef = None,
    from_ref: options.From = None,
    providers: Providers = None,
    model_file: Model = None,
    markdown: Markdown = False,
    whole_table: All = False,
) -> Result:
    """List new and updated ops against the registered kernels. Changes nothing."""
    from orchestrator.blocks.markdown import render
    from orchestrator.blocks.view import View
    from orchestrator.cli.views.steps import onnx_range
    from orchestrator.ops.blocks import scan_notes
    from orchestrator.ops.catalogue import catalogue, catalogue_blocks
    from orchestrator.ops.request import compare
    from orchestrator.steps.protocol import summary_if_committed

    if model_file and whole_table:
        raise UsageError("--model and --all ask for different reports.", "Pass one of them.")
    project = session.project_to_read(ref)
    model = None
    if model_file:  # before the slow part
        from orchestrator.ops.model_file import read_model

        model = read_model(model_file)
    survey, report = compare(project, ref, from_ref, providers or ())
    view = View(every_detail=markdown)
    more_json: dict[str, Any] = {}
    if model_file and model:
        from orchestrator.ops.model_check import check_model

        checked = check_model(survey, model, model_file)
        more_json["model"] = checked
        title = f"{checked.file} with onnx {report.new.label}"
        blocks = [Bullets(report.warnings), *checked.blocks(view), *scan_notes(report, view)]
        next_step = checked.next_step
    elif whole_table:
        table = more_json["supported"] = catalogue(survey)
        title = f"Supported ops with onnx {report.new.label}, by model opset"
        blocks = [Bullets(report.warnings), *catalogue_blocks(table, view), *scan_notes(report, view)]
        next_step = f"`{session.command('ops', '--model', 'FILE')}` checks one model against this table."
    else:
        title = onnx_range(report.old, report.new)
        deferred: list[Block] = []
        if deferrals := summary_if_committed("defer", project, project.current_integration()):
            report = report.with_other_steps({"defer": deferrals})
            deferred.append(Section(deferrals.title, deferrals.describe(view)))
        blocks = [*report.describe(view), *deferred]
        next_step = _next_step(session, project, report, options.words_for(ref, from_ref))
    if session.given.as_json:
        return Result(json=lambda: {**report.as_json(), **more_json}, next_step=next_step)
    if markdown:
        return Result(document=render([Section(title, blocks)], level=1) + "\n", next_step=next_step)
    return Result(blocks=[Line(title, "strong"), *blocks], next_step=next_step)


def _next_step(session: Session, project: "Project", report: "OpsReport", compared: list[str]) -> str:
    """`compared` are the command's own REF and --from."""
    from orchestrator.ops.request import has_kernels_to_register_again, has_work

    if report.stale_docs:
        return "have onnx regenerate its docs, then run this again with that commit."
    if report.old.commit == report.new.commit:
        return f"name the release to compare with: `{session.command('ops', 'REF')}`."
    if report.ops and not report.providers:
        return "no provider was scanned, so check these ops by hand."
    if has_kernels_to_register_again(project, report):
        return f"`{session.command('kernels', *compared)}` re-registers widened ops."
    if has_work(report):
        return "work through the list from the top, then run this again."
    if report.warnings:
        return f"read the warnings above. `{session.command('REF')}` does the whole job."
    return f"nothing here holds up the bump. `{session.command('REF')}` does the whole job."
