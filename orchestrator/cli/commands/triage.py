from typing import Annotated

import typer

from orchestrator.cli import output
from orchestrator.cli.shared import Shared, add_command


def register(app: typer.Typer) -> None:
    add_command(app, triage, without=("upstream", "config"))


def triage(
    shared: Shared,
    logs: Annotated[
        list[str],
        typer.Argument(
            metavar="LOG...",
            help="Logs, JUnit XML files, folders of them, or - for standard input.",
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
    from orchestrator.cli.views.triage import show
    from orchestrator.pipelines.model import RunState
    from orchestrator.playbook import load_playbook
    from orchestrator.project import find_project
    from orchestrator.redaction import printable
    from orchestrator.triage.grouping import group_failures
    from orchestrator.triage.model import AttemptFindings, PipelineFindings
    from orchestrator.triage.sources import find_logs, read_source

    if shared.playbook:
        known = load_playbook(shared.playbook).known_failures
    else:
        project = find_project(shared.repo)
        known = project.playbook.known_failures if project else ()
    by_log = {log: tuple(read_source(log, known)) for log in find_logs(logs)}
    failures = [failure for found in by_log.values() for failure in found]
    groups = group_failures(
        [
            PipelineFindings(
                name=printable(log), attempts=(AttemptFindings(state=RunState.FAILED, failures=found),)
            )
            for log, found in by_log.items()
        ]
    )
    if shared.as_json:
        output.print_json(
            {
                "failures": [failure.model_dump(mode="json") for failure in failures],
                "groups": [group.model_dump(mode="json") for group in groups],
            }
        )
    else:
        show(groups, failures, len(by_log), in_full=full)
    output.finish(failed=bool(failures))
