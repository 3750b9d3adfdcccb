"""The op report in a terminal: a row for each op, and then the details, with what ops share said once."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence

from orchestrator.cli import output
from orchestrator.cli.views.given import GivenOptions
from orchestrator.cli.views.ops_table import grouped, short_label, show_limitations, show_work_list
from orchestrator.cli.views.text import heading, paragraph
from orchestrator.ops import wording
from orchestrator.ops.catalogue import Catalogue, describe_row
from orchestrator.ops.model import Action, OpEntry, OpsReport
from orchestrator.ops.model_report import ModelReport
from orchestrator.values import Location
from orchestrator.words import counted

_NODES_SHOWN = 5


def show_report(report: OpsReport, *, brief: bool = False) -> None:
    """`brief` is for a command that also writes the full report somewhere else."""
    start = "" if report.old.commit == report.new.commit else f"{report.old.label} -> "
    output.say(f"onnx {start}{report.new.label}", "bold")
    paragraph(" ".join(wording.release_facts(report)))
    _warnings(report)
    show_work_list(report)
    if brief:
        _totals(report)
    else:
        _details(report)


def _totals(report: OpsReport) -> None:
    for number, title in (
        (len(report.optimizers), "Optimizer lists that stop matching"),
        (len(report.backlog), "Gaps older than this bump"),
        (len(report.unknown_ops), "Misspelt op names"),
    ):
        if number:
            output.say(f"{title}: {number}.")
    output.say()


def _details(report: OpsReport) -> None:
    changes = [(op.summary, op) for op in report.ops if op.change != "new"]
    functions = [("a function body is in the spec", op) for op in report.ops if op.function]
    _shared("What changed", changes + functions)
    _shared("Types that the kernels lack", _lacking_types(report))
    _registrations(report)
    _located(
        "Optimizer lists that stop matching, silently",
        [(stale.location, wording.stale_list(stale)) for stale in report.optimizers],
    )
    _backlog(report)
    _closing(report)


def show_catalogue(report: OpsReport, catalogue: Catalogue) -> None:
    output.say(f"Supported ops with onnx {report.new.label}, by model opset", "bold")
    _warnings(report)
    for provider, rows in catalogue.items():
        heading(provider)
        unserved = []
        for row in rows:
            name, opsets = short_label(f"{row.domain}.{row.name}"), describe_row(row)
            if opsets == "none":
                unserved.append(name)
            else:
                paragraph(opsets, f"  {name:<27} ")
                show_limitations(provider, row.coverage)
        if unserved:
            paragraph(", ".join(unserved), "  At no opset: ")
    _closing(report)


def show_model(report: OpsReport, model: ModelReport) -> None:
    paragraph(f"{model.file} with onnx {report.new.label}", style="bold")
    paragraph(model.verdict)
    for problem in model.problems:
        paragraph(problem, style="red")
    _warnings(report)
    for finding in model.findings:
        heading(f"{finding.title} on {finding.provider} ({counted(len(finding.nodes), 'node')})")
        paragraph(finding.explanation, "  ", style="red" if finding.support == "missing" else None)
        for node in finding.nodes[:_NODES_SHOWN]:
            paragraph(node, "    ")
        if len(finding.nodes) > _NODES_SHOWN:
            paragraph(
                f"and {len(finding.nodes) - _NODES_SHOWN} more, which --json and --markdown list", "    "
            )
    _closing(report)


def next_step(
    report: OpsReport, given: GivenOptions, compared: Sequence[str], *, has_kernel_tables: bool
) -> str:
    """`compared` are the command's own REF and --from."""
    if report.old.commit == report.new.commit:
        return f"name the release to compare with: `{given.command('ops', 'REF')}`."
    if report.ops and not report.providers:
        return "no provider was scanned, so check these ops by hand."
    to_do = [op for op in report.ops if op.action is not Action.NONE]
    # Without --provider, `kernels` edits the fallback provider alone.
    widened = (op.coverage[name] for op in to_do if op.types_only for name in report.primary)
    if has_kernel_tables and any(found.before == "kernel" != found.support for found in widened):
        return f"`{given.command('kernels', *compared)}` re-registers widened ops."
    if to_do or report.optimizers:
        return "work through the list from the top, then run this again."
    return f"nothing here holds up the bump. `{given.command('REF')}` does the whole job."


def _lacking_types(report: OpsReport) -> Iterator[tuple[str, OpEntry]]:
    for name in report.primary:
        for op in report.ops:
            if lacking := op.coverage[name].lacking_types:
                yield f"{name} lacks {wording.types_by_variable(lacking)}", op


def _shared(title: str, facts: Iterable[tuple[str, OpEntry]]) -> None:
    if groups := grouped((fact, short_label(op.label)) for fact, op in facts):
        heading(title)
    for fact, labels in groups.items():
        paragraph(", ".join(labels), "  ")
        paragraph(fact, "      ", style="dim")


def _registrations(report: OpsReport) -> None:
    by_file = grouped(
        (found.location.path, f"{op.name}:{found.location.line}")
        for name in report.providers
        for op in report.ops
        if (found := op.coverage[name]).location and found.action is not Action.NONE
    )
    if by_file:
        heading("The newest registrations, as op:line")
    for path, places in by_file.items():
        output.say(f"  {path}")
        paragraph(" ".join(dict.fromkeys(places)), "    ", style="dim")


def _located(title: str, notes: list[tuple[Location, str]]) -> None:
    if notes:
        heading(f"{title} ({len(notes)})")
    by_folder = grouped(
        (posixpath.dirname(place.path), f"{posixpath.basename(place.path)}:{place.line}  {note}")
        for place, note in notes
    )
    for folder, lines in by_folder.items():
        output.say(f"  {folder or '.'}/")
        for line in lines:
            paragraph(line, "    ")


def _backlog(report: OpsReport) -> None:
    if report.backlog or report.optimizer_backlog:
        heading(f"Backlog: gaps older than this bump ({len(report.backlog)})")
    gaps = {
        name: [op for op in report.backlog if op.coverage[name].action is not Action.NONE]
        for name in report.providers
    }
    for name in report.primary:
        standings = grouped((wording.standing(op.coverage[name]), short_label(op.label)) for op in gaps[name])
        for standing, labels in sorted(standings.items()):
            output.say(f"  {name}, {standing}")
            paragraph(", ".join(sorted(labels)), "    ")
        for op in gaps[name]:
            if not any(op.name == changed.name for changed in report.ops):  # or they stand above
                show_limitations(short_label(op.label), op.coverage[name])
    if others := [f"{name} {len(ops)}" for name, ops in gaps.items() if ops and name not in report.primary]:
        paragraph(f"Others: {', '.join(others)}. --provider NAME lists them.", "  ")
    if lagging := len(report.optimizer_backlog):
        paragraph(f"{counted(lagging, 'optimizer list')} lagged before: --markdown names each.", "  ")


def _warnings(report: OpsReport) -> None:
    for warning in report.warnings:
        paragraph(f"Warning: {warning}", style="yellow")


def _closing(report: OpsReport) -> None:
    _located("Misspelt op names", [(each.location, wording.unknown_op(each)) for each in report.unknown_ops])
    if report.not_scanned:
        heading("Not scanned")
    for reason in wording.not_scanned(report.not_scanned):
        paragraph(reason, "  - ")
    output.say()
