"""`integrate ops`: new and updated ops against registered kernels."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.cli import options, output
from orchestrator.cli.shared import Shared, add_command

if TYPE_CHECKING:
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
    add_command(app, ops)


def ops(
    shared: Shared,
    ref: options.OptionalRef = None,
    from_ref: options.From = None,
    providers: Providers = None,
    model_file: Model = None,
    markdown: Markdown = False,
    whole_table: All = False,
) -> None:
    """List new and updated ops against the registered kernels. Changes nothing."""
    from orchestrator.blocks.markdown import render
    from orchestrator.blocks.model import Bullets, Section
    from orchestrator.blocks.view import View
    from orchestrator.cli.other_steps import summary_if_committed
    from orchestrator.cli.views.text import show
    from orchestrator.errors import UsageError
    from orchestrator.git import Snapshot
    from orchestrator.ops.analysis import report_on, take_survey
    from orchestrator.ops.blocks import scan_notes
    from orchestrator.ops.catalogue import catalogue, catalogue_blocks
    from orchestrator.playbook.ops import OpsRules
    from orchestrator.runtime.excerpt import from_work_tree
    from orchestrator.upstream.refs import describe

    if model_file and whole_table:
        raise UsageError("--model and --all ask for different reports.", "Pass one of them.")
    project = shared.project()
    model = None
    if model_file:
        from orchestrator.ops.model_file import read_model

        model = read_model(model_file)
    new = project.onnx_at(ref)
    before = None if from_ref else Snapshot(project.repository, project.fork_point())
    old = (
        describe(project.upstream, project.pinned_commit(before.commit))
        if before
        else project.onnx_at(from_ref)
    )
    rules = project.playbook.table(OpsRules)
    checkout = from_work_tree(project.repository, rules.globs)
    survey = take_survey(project.playbook, checkout, project.upstream, old, new, providers or ())
    report = report_on(survey, before)
    view, more = View(every_detail=markdown), dict[str, Any]()
    if model_file and model:
        from orchestrator.ops.model_check import check_model

        checked = check_model(survey, model, model_file)
        title, more["model"] = f"{checked.file} with onnx {new.label}", checked.model_dump(mode="json")
        blocks = [Bullets(report.warnings), *checked.blocks(view), *scan_notes(report, view)]
        step = checked.next_step
    elif whole_table:
        table = catalogue(survey)
        title = f"Supported ops with onnx {new.label}, by model opset"
        more["supported"] = {
            name: [it.model_dump(mode="json") for it in rows] for name, rows in table.items()
        }
        blocks = [Bullets(report.warnings), *catalogue_blocks(table, view), *scan_notes(report, view)]
        step = "`integrate ops --model FILE` checks one model against this table."
    else:
        title = f"onnx {'' if old.commit == new.commit else f'{old.label} -> '}{new.label}"
        deferrals = summary_if_committed("defer", project, project.current_integration())
        report = report.with_other_steps({"defer": deferrals}) if deferrals else report
        blocks = report.describe(view)
        if deferrals:
            blocks.append(Section(deferrals.title, deferrals.describe(view)))
        compared = [*([ref] if ref else []), *(["--from", from_ref] if from_ref else [])]
        step = _next_step(shared, report, compared, has_tables=rules.has_kernel_tables)
    if shared.as_json:
        output.print_json({**report.as_json(), **more})
    elif markdown:
        output.print_document(render([Section(title, blocks)], level=1) + "\n")
    else:
        output.say(title, "bold")
        show(blocks)
        output.say()
    if markdown:  # it is redirected into a file, where the next step does not belong
        logging.getLogger(__name__).info("Next: %s", step)
    else:
        output.say_next(step)


def _next_step(shared: Shared, report: "OpsReport", compared: list[str], *, has_tables: bool) -> str:
    """`compared` are the command's own REF and --from."""
    from orchestrator.ops.model import Action

    if report.stale_docs:
        return "have onnx regenerate its docs, then run this again with that commit."
    if report.old.commit == report.new.commit:
        return f"name the release to compare with: `{shared.command('ops', 'REF')}`."
    if report.ops and not report.providers:
        return "no provider was scanned, so check these ops by hand."
    to_do = [op for op in report.ops if op.action is not Action.NONE]
    # Without --provider, `kernels` edits the fallback provider alone.
    widened = (op.coverage[name] for op in to_do if op.types_only for name in report.primary)
    if has_tables and any(found.before == "kernel" != found.support for found in widened):
        return f"`{shared.command('kernels', *compared)}` re-registers widened ops."
    if (
        to_do
        or report.broken_functions
        or report.optimizers
        or (report.enabled_tests and report.enabled_tests.changed)
    ):
        return "work through the list from the top, then run this again."
    if report.warnings:
        return f"read the warnings above. `{shared.command('REF')}` does the whole job."
    return f"nothing here holds up the bump. `{shared.command('REF')}` does the whole job."
