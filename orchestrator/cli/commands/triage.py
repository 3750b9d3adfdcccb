from typing import Annotated

import typer

from orchestrator.cli import output
from orchestrator.cli.shared import Shared, add_command
from orchestrator.errors import ExitCode
from orchestrator.shell import expand_paths


def register(app: typer.Typer) -> None:
    add_command(app, triage, without=("upstream", "config"))


def triage(
    shared: Shared,
    logs: Annotated[
        list[str],
        typer.Argument(
            metavar="LOG...",
            help="Logs, JUnit XML files, folders, gzip or zip files of them, or - for standard input.",
            show_default=False,
        ),
    ],
    full: Annotated[
        bool, typer.Option("--full", help="List every test, and show each group's excerpt.")
    ] = False,
) -> None:
    """Find the failures in log files, and group them by cause.

    Needs no checkout. In one, or with --playbook, the playbook's known failures apply.
    """
    from orchestrator.cli.views.triage import show, unread_input
    from orchestrator.pipelines.model import RunState
    from orchestrator.playbook import load_playbook
    from orchestrator.project import find_project
    from orchestrator.redaction import printable
    from orchestrator.triage.grouping import group_failures
    from orchestrator.triage.model import AttemptFindings, PipelineFindings
    from orchestrator.triage.sources import read_sources

    if shared.playbook:
        known = load_playbook(shared.playbook).known_failures
    else:
        project = find_project(shared.repo)
        known = project.playbook.known_failures if project else ()
    reading = read_sources([path for log in logs for path in expand_paths(log)], known)
    by_log = reading.by_log
    failures = [failure for found in by_log.values() for failure in found]
    groups = group_failures(
        [
            PipelineFindings(
                name=printable(log), attempts=(AttemptFindings(state=RunState.FAILED, failures=found),)
            )
            for log, found in by_log.items()
        ]
    )
    # What was not read may hold the failure, so finding none elsewhere is no pass.
    error = unread_input(reading) if reading.not_read and not failures else None
    if shared.as_json:
        output.print_json(
            {
                "failures": failures,
                "groups": groups,
                "not_read": reading.not_read,
                **({"error": {**error._asdict(), "exit_code": ExitCode.BAD_INPUT}} if error else {}),
            }
        )
    else:
        show(groups, len(failures), reading, in_full=full)
        if error:
            output.complain(*error, ExitCode.BAD_INPUT)
    if error:
        raise typer.Exit(ExitCode.BAD_INPUT)
    output.finish(failed=bool(failures))
