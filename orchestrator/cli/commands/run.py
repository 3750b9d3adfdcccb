"""`integrate REF`: the whole job."""

import sys
from typing import Annotated

import typer

from orchestrator.cli import options, output, streams
from orchestrator.cli.shared import Shared, add_command
from orchestrator.errors import ExitCode, UsageError, did_you_mean
from orchestrator.terminal import has_terminal

NoKernels = Annotated[bool, typer.Option("--no-kernels", help="Do not re-register kernels.")]


def register(app: typer.Typer) -> None:
    add_command(app, run, hidden=())


def run(
    shared: Shared,
    context: typer.Context,
    ref: options.Ref,
    dry_run: options.DryRun = False,
    no_wait: options.NoWait = False,
    no_kernels: NoKernels = False,
    allow_downgrade: options.AllowDowngrade = False,
    issue: options.Issue = None,
) -> None:
    """The whole job: bump, op diff, push, draft PR, queue, watch, triage, report.

    `integrate REF` is short for it. Run again, it resumes.
    """
    from orchestrator.cli.views.plan import Terminal, show_preview
    from orchestrator.cli.views.status import conclude
    from orchestrator.integration.job import run_job
    from orchestrator.integration.plan import Plan, Request

    _refuse_a_misspelt_command(context, ref)
    request = Request(
        ref, issue, dry_run, not no_wait, allow_downgrade, {"kernels"} if no_kernels else set(), shared.yes
    )
    outcome = run_job(shared.project(), request, Terminal(confirm=(lambda: None) if shared.yes else _confirm))
    if not isinstance(outcome, Plan):
        conclude(outcome, as_json=shared.as_json)
    flags = {"--no-kernels": no_kernels, "--allow-downgrade": allow_downgrade, f"--issue={issue}": issue}
    show_preview(outcome, shared, [ref, *(flag for flag, is_set in flags.items() if is_set)])
    output.finish(failed=bool(outcome.blocked_reason) and not outcome.merged)


def _refuse_a_misspelt_command(context: typer.Context, ref: str) -> None:
    commands = getattr(context.find_root().command, "commands", ())
    # An onnx branch can be named anything, but not with letters alone and nearly like a command.
    if ref.isalpha() and ref not in ("main", "master") and (hint := did_you_mean(ref, commands, 1)):
        raise UsageError(
            f"'{ref}' is no command.", f"{hint} For an onnx branch of that name, write refs/heads/{ref}."
        )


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
