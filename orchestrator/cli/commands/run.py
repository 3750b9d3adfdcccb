"""`integrate REF`: the whole job."""

import sys
from typing import Annotated

import typer

from orchestrator.cli import options, output
from orchestrator.errors import ExitCode, UsageError, did_you_mean

NoKernels = Annotated[bool, typer.Option("--no-kernels", help="Do not re-register kernels.")]


def register(app: typer.Typer) -> None:
    app.command()(run)


def run(
    context: typer.Context,
    ref: options.Ref,
    dry_run: options.DryRun = False,
    no_wait: options.NoWait = False,
    yes: options.Yes = False,
    no_kernels: NoKernels = False,
    allow_downgrade: options.AllowDowngrade = False,
    issue: options.Issue = None,
    repo: options.Repo = None,
    upstream: options.Upstream = None,
    playbook: options.Playbook = None,
    config: options.Config = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """The whole job: bump, op diff, push, draft PR, queue, watch, triage, report.

    `integrate REF` is short for it. Run again, it resumes.
    """
    from orchestrator.cli.views import bump as bump_view
    from orchestrator.cli.views import plan as plan_view
    from orchestrator.cli.views import status as status_view
    from orchestrator.cli.views.given import GivenOptions
    from orchestrator.integration.job import check_push, plan_job, preview_job, start_job
    from orchestrator.integration.preparation import Choices
    from orchestrator.integration.session import Session
    from orchestrator.project import open_project
    from orchestrator.upstream.refs import resolve

    _refuse_a_misspelt_command(context, ref)
    project = open_project(repo, playbook, upstream, config)
    target = resolve(project.upstream, ref)
    session = Session(project, target.release, issue=issue)
    choices = Choices(allow_downgrade, kernels=project.config.kernels and not no_kernels)
    plan = (preview_job if dry_run else plan_job)(session, target, choices)
    if dry_run or plan.is_pointless:
        flags = [
            flag
            for flag, is_set in (("--no-kernels", no_kernels), ("--allow-downgrade", allow_downgrade))
            if is_set
        ] + ([f"--issue={issue}"] if issue else [])
        given = GivenOptions(project.repository.path, repo, upstream, playbook, config)
        plan_view.show_preview(project, plan, given, [ref, *flags], as_json=as_json)
        output.finish(failed=bool(plan.bump.conflicts) and not plan.merged)
    pipeline_set = session.check()
    check_push(session, plan)
    plan_view.show_plan(project, plan, [pipeline.name for pipeline in pipeline_set])
    if project.config.pushes and not yes:
        _confirm()
    status = start_job(session, plan)
    bump_view.show_conflicts(plan.bump.conflicts)
    status_view.conclude(session, status, wait=not no_wait, as_json=as_json)


def _refuse_a_misspelt_command(context: typer.Context, ref: str) -> None:
    commands = getattr(context.find_root().command, "commands", ())
    # An onnx branch can be named anything, but not with letters alone and nearly like a command.
    if ref.isalpha() and ref not in ("main", "master") and (hint := did_you_mean(ref, commands, 1)):
        raise UsageError(
            f"'{ref}' is no command.", f"{hint} For an onnx branch of that name, write refs/heads/{ref}."
        )


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _confirm() -> None:
    if not _has_terminal():
        raise UsageError(
            "The plan writes to the remote, and there is no terminal to ask on.",
            "Pass --yes to go ahead, or --dry-run to only see the plan.",
        )
    try:
        agreed = typer.confirm("Go ahead?", err=True)
    except typer.Abort:
        raise KeyboardInterrupt from None
    if not agreed:
        output.fail("Nothing was changed.", "Run the command again when you are ready.", ExitCode.INTERRUPTED)
