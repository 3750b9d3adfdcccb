"""`integrate triage LOG...`"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.runner import Result
from orchestrator.cli.session import Session
from orchestrator.shell import expand_paths

if TYPE_CHECKING:
    from orchestrator.playbook.failures import KnownFailure
    from orchestrator.triage.model import Group
    from orchestrator.triage.sources import Reading


def triage(
    session: Session,
    logs: Annotated[
        list[str],
        typer.Argument(
            metavar="LOG...",
            help="Logs, JUnit XML files, folders, gzip or zip files of them, or - for standard input.",
            show_default=False,
        ),
    ],
    everything: Annotated[
        bool, typer.Option("--full", help="List every test, and show each group's excerpt.")
    ] = False,
) -> Result:
    """Find the failures in log files, and group them by cause.

    Needs no checkout. In one, or with --playbook, the playbook's known failures apply.
    """
    from orchestrator.cli.views import triage as view
    from orchestrator.triage.sources import read_sources

    reading = read_sources([path for log in logs for path in expand_paths(log)], _known_failures(session))
    failures = [failure for found in reading.by_log.values() for failure in found]
    groups = _groups(reading)
    # What was not read may hold the failure, so finding none elsewhere is no pass.
    errors = [view.unread_input(reading)] if reading.not_read and not failures else []
    if session.given.as_json:
        fields = {"failures": failures, "groups": groups, "not_read": reading.not_read}
        return Result(json=lambda: fields, errors=errors, needs_a_person=bool(failures))
    return Result(
        blocks=view.blocks(groups, len(failures), reading, everything=everything),
        next_step=view.next_step(groups, reading, everything=everything),
        errors=errors,
        needs_a_person=bool(failures),
    )


def _known_failures(session: Session) -> Sequence["KnownFailure"]:
    from orchestrator.playbook import load_playbook
    from orchestrator.project import find_project

    if playbook := session.options_to_read().playbook:
        return load_playbook(playbook).known_failures
    project = find_project(session.given.repo)
    return project.playbook.known_failures if project else ()


def _groups(reading: "Reading") -> Sequence["Group"]:
    """Each log counts as a pipeline that has failed once."""
    from orchestrator.pipelines.model import RunState
    from orchestrator.redaction import printable
    from orchestrator.triage.grouping import group_failures
    from orchestrator.triage.model import AttemptFindings, PipelineFindings

    findings = []
    for log, failures in reading.by_log.items():
        attempt = AttemptFindings(state=RunState.FAILED, failures=failures)
        findings.append(PipelineFindings(name=printable(log), attempts=(attempt,)))
    return group_failures(findings)
