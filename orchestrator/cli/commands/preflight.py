"""`integrate preflight`."""

import logging
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli import options
from orchestrator.cli.runner import Result
from orchestrator.cli.session import Session

if TYPE_CHECKING:
    from orchestrator.preflight.summary import PreflightSummary
    from orchestrator.project import Project

log = logging.getLogger(__name__)

Again = Annotated[bool, typer.Option("--again", help="Build even what has a result, and replace that.")]


def preflight(session: Session, again: Again = False, release: options.Release = None) -> Result:
    """Build and link onnx as the project does, and check the edits of kernels. It needs no pipeline."""
    from orchestrator.blocks.view import View

    project = session.project(release)
    is_integration = bool(release or project.current_integration())
    if project.repository.modified_paths():
        log.warning("The work tree has edits. Only what is committed is checked.")
    summary = _of_integration(project, release, again) if is_integration else _of_head(project, again)
    return Result(
        json=summary.as_json,
        blocks=summary.describe(View()) if summary.checks else ["There is nothing to check."],
        next_step=_next_step(session, summary, release, is_integration=is_integration),
        needs_a_person=bool(summary.failed),
    )


def _of_integration(project: "Project", release: str | None, again: bool) -> "PreflightSummary":
    from orchestrator.integration.parts import find_integration
    from orchestrator.preflight.checking import new_to_these_tools

    integration = find_integration(project, release)
    subject = integration.preflight.subject_at(integration.sync.existing_tip())
    with project.locked():
        saved = integration.store.load()
    summary = integration.preflight.known_here(subject.summary(), saved)
    integration.preflight.agreed_to = summary.onnx_commit
    return integration.preflight.run(
        subject, summary, summary.builds if again else new_to_these_tools(summary), afresh=again
    )


def _of_head(project: "Project", again: bool) -> "PreflightSummary":
    """Outside an integration, such as on a branch that moves onnx by hand."""
    from orchestrator.git import Snapshot
    from orchestrator.preflight.checking import cached, run_builds
    from orchestrator.preflight.subject import Subject

    head, base = (
        Snapshot(project.repository, commit) for commit in (project.repository.head(), project.fork_point())
    )
    subject = Subject.of(project, head, base, project.onnx_before(), project.onnx_at(None))
    summary = subject.summary()
    summary = summary.knowing(cached(summary))
    builds = summary.builds if again else summary.undecided
    return summary.knowing(run_builds(subject, summary, builds, asked=True, afresh=again))


def _next_step(
    session: Session, summary: "PreflightSummary", release: str | None, *, is_integration: bool
) -> str:
    which = ("--release", release) if release else ()
    again = f"`{session.command('preflight', *which)}`"
    if summary.failed:
        step = f"commit a fix, and run {again} again."
        if any(check.is_onnx_bug for check in summary.failed):
            step = f"report the error to ONNX. To go on meanwhile, fix it in the patches and run {again}."
        if any(check.inputs for check in summary.failed):
            step += " If the machine was at fault, add `--again`."
        return step
    if summary.undecided:
        return f"nothing has to be done. {again} tries the skipped builds again."
    if is_integration:
        return f"`{session.command('status', *which)}` shows where the integration stands."
    return "nothing to do."
