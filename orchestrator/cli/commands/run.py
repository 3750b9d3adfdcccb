"""`integrate REF`: the whole job."""

import sys
from typing import Annotated

import typer

from orchestrator.cli import options, output, streams
from orchestrator.cli.runner import Result
from orchestrator.cli.session import Session
from orchestrator.errors import ExitCode, UsageError, did_you_mean
from orchestrator.terminal import has_terminal


def _refuse_a_misspelt_command(context: typer.Context, ref: str) -> str:
    commands = getattr(context.find_root().command, "commands", ())
    # A word of letters alone that is nearly a command is more likely a typo than an onnx branch.
    if ref.isalpha() and ref not in ("main", "master") and (hint := did_you_mean(ref, commands, 1)):
        raise UsageError(
            f"'{ref}' is no command.", f"{hint} For an onnx branch of that name, write refs/heads/{ref}."
        )
    return ref


Ref = Annotated[
    str,
    typer.Argument(
        metavar="REF", help=options.REF_HELP, show_default=False, callback=_refuse_a_misspelt_command
    ),
]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Queue what is due, report, and return.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before the first remote write.")]
NoKernels = Annotated[bool, typer.Option("--no-kernels", help="Do not re-register kernels.")]
Everything = Annotated[bool, typer.Option("--all", help="Show every detail of the plan and the result.")]


def run(
    session: Session,
    ref: Ref,
    dry_run: options.DryRun = False,
    no_wait: NoWait = False,
    no_kernels: NoKernels = False,
    allow_downgrade: options.AllowDowngrade = False,
    issue: options.Issue = None,
    onnx_python: options.OnnxPython = None,
    yes: Yes = False,
    everything: Everything = False,
) -> Result:
    """The whole job: bump, op diff, push, draft PR, queue, watch, triage, report.

    `integrate REF` is short for it. Run again, it resumes.
    """
    from orchestrator.cli.views.plan import Terminal, preview_result
    from orchestrator.cli.views.status import status_result
    from orchestrator.integration.job import run_job
    from orchestrator.integration.plan import Plan, Request

    request = Request(
        ref,
        issue=issue,
        dry_run=dry_run,
        wait=not no_wait,
        allow_downgrade=allow_downgrade,
        skipped={"kernels"} if no_kernels else set(),
        unattended=yes,
        onnx_pythons=onnx_python or (),
    )
    user = Terminal(confirm=(lambda: None) if yes else _confirm, everything=everything)
    outcome = run_job(session.project(ref), request, user)
    if isinstance(outcome, Plan):
        return preview_result(session, outcome)
    return status_result(session, outcome, brief=not everything)


def _can_ask() -> bool:
    if not has_terminal():
        return False
    output.say(stderr=True)  # shows whether the question would go into a closed pipe
    return not streams.is_lost(sys.stderr)


def _confirm() -> None:
    if not _can_ask():
        raise UsageError(
            "The plan needs your consent, and there is no terminal to ask on.",
            "Pass --yes to go ahead, or --dry-run to only see the plan.",
        )
    try:
        agreed = typer.confirm("Go ahead?", err=True)
    except typer.Abort:
        raise KeyboardInterrupt from None
    if not agreed:
        output.fail("Nothing was changed.", "Run the command again when you are ready.", ExitCode.INTERRUPTED)
