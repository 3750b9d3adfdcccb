"""`integrate conformance`: runs onnx's node tests, and says who must fix each failure."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli import options
from orchestrator.cli.runner import Result
from orchestrator.cli.session import Session
from orchestrator.errors import UsageError


def conformance(
    session: Session,
    ref: options.OptionalRef = None,
    match: Annotated[
        str | None, typer.Option("--match", metavar="REGEX", help="Only tests whose name holds a match.")
    ] = None,
    changed: Annotated[
        bool, typer.Option("--changed", help="Only tests that this bump added or changed.")
    ] = False,
    from_ref: options.From = None,
    python: Annotated[
        str | None,
        typer.Option("--python", metavar="PATH", help="The interpreter that has your onnxruntime build."),
    ] = None,
    provider: Annotated[
        str, typer.Option("--provider", metavar="NAME", help="The execution provider to run on.")
    ] = "cpu",
    onnx_python: options.OnnxPython = None,
    no_filters: Annotated[
        bool, typer.Option("--no-filters", help="Ignore the project's skips and tolerances.")
    ] = False,
    write: Annotated[
        bool,
        typer.Option("--write", help="Add a tolerance or a skip for each failure to the project's files."),
    ] = False,
    dry_run: options.DryRun = False,
    audit: Annotated[bool, typer.Option("--audit", help="List skips that may no longer be needed.")] = False,
    trace: Annotated[
        bool, typer.Option("--trace", help="Find the onnx commits that caused and that fix each failure.")
    ] = False,
    repro: Annotated[
        Path | None, typer.Option("--repro", metavar="DIR", help="Write a reproduction of each failure.")
    ] = None,
    since: Annotated[
        Path | None,
        typer.Option("--since", metavar="FILE", help="Say what is new since the run that printed this JSON."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every failure and finding.")] = False,
    timeout: Annotated[
        float, typer.Option("--timeout", metavar="SECONDS", max=86400, help="The limit per test.")
    ] = 60,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs",
            metavar="N",
            min=1,
            max=64,
            help="Worker processes. Default: at most one per core, and 8.",
        ),
    ] = None,
) -> Result:
    """Run onnx's node tests on a runtime, and say who must fix each failure."""
    from orchestrator.conformance.pool import Workers
    from orchestrator.upstream.cases.interpreter import Interpreter

    builders = Interpreter.all_named(onnx_python)
    with Workers(Interpreter.named(python, "--python"), jobs, timeout, provider) as workers:
        from orchestrator.cli.views import conformance as view
        from orchestrator.cli.views.tracing import ForOnnx
        from orchestrator.conformance.job import run_conformance
        from orchestrator.conformance.request import Request, onnx_before_the_bump, onnx_to_test
        from orchestrator.project import find_project
        from orchestrator.tracing.job import trace_failures
        from orchestrator.tracing.repro import require_folder, write_reproductions
        from orchestrator.tracing.since import news_since, read_earlier_run
        from orchestrator.upstream.cases.loading import CaseLoader
        from orchestrator.upstream.refs import resolve
        from orchestrator.upstream.source import ONNX_URL, Upstream

        earlier = read_earlier_run(since) if since else None
        if repro:
            require_folder(repro)
        shared = session.options_to_read(ref)
        project = find_project(shared.repo, shared.playbook, shared.upstream)
        upstream = project.upstream if project else Upstream(shared.upstream or ONNX_URL)
        baseline = None
        if from_ref:
            baseline = resolve(upstream, from_ref).bare
        elif changed:
            baseline = onnx_before_the_bump(project, shared.config)
        request = Request(onnx_to_test(project, upstream, ref), baseline, match, not no_filters, write, audit)
        if project and baseline is None:
            with suppress(UsageError):  # the tests can run without knowing which ops changed
                request = replace(request, before_bump=onnx_before_the_bump(project, shared.config))
        loader = CaseLoader(upstream, builders, workers.python, asked=bool(trace or builders) and not dry_run)
        report = run_conformance(request, project, loader, workers)
        traced = trace_failures(report, loader, project, asked=not dry_run) if trace else None

    # The run may have taken long, so its results are shown even if something cannot be written.
    errors: list[UsageError] = []
    reproductions = None
    if repro:
        with _noting(errors, "Not all reproductions were written"):
            hidden = traced.hidden if traced else ()
            reproductions = write_reproductions(report, repro, timeout, dry_run=dry_run, hidden=hidden)
    if project and report.plan and not dry_run:
        plan, report = report.plan, replace(report, plan=None)  # it is shown only once it is written
        with _noting(errors, "Not all of the project's files were written"), project.locked():
            plan.apply()
            report = replace(report, plan=plan)
    news = news_since(earlier, report.results) if since else None
    for_onnx, lists = ForOnnx(report, traced, reproductions, news), session.view(view.LIMITS)
    return Result(
        json=lambda: for_onnx.added_to(view.report_json(report, dry_run=dry_run)),
        blocks=[*view.blocks(report, lists, dry_run=dry_run), *for_onnx.blocks(lists, dry_run=dry_run)],
        would_change=bool(report.plan and report.plan.files),
        next_step=for_onnx.next_step or view.next_step(report, project),
        errors=errors,
        needs_a_person=bool(news.new) if news else report.failed,
    )


@contextmanager
def _noting(errors: list[UsageError], loss: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        errors.append(error)
    except OSError as error:
        errors.append(UsageError(f"{loss}: {error}.", "Check the path, its permissions and the free space."))
