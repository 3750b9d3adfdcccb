"""`integrate decide [ID=CHOICE]...`"""

import logging
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli import options
from orchestrator.cli.runner import Result
from orchestrator.cli.session import Session
from orchestrator.errors import UsageError
from orchestrator.terminal import has_terminal
from orchestrator.words import counted

if TYPE_CHECKING:
    from orchestrator.decide.desk import Desk
    from orchestrator.decide.editing import SheetFile
    from orchestrator.integration.parts import Integration

log = logging.getLogger(__name__)

Choices = Annotated[
    list[str] | None,
    typer.Argument(metavar="[ID=CHOICE]...", help="Such as Range-27=reuse.", show_default=False),
]
Suggested = Annotated[bool, typer.Option("--suggested", help="Take every suggestion.")]
Why = Annotated[
    str,
    typer.Option("--why", metavar="TEXT", help="The reason. Default: the evidence.", show_default=False),
]
Undo = Annotated[bool, typer.Option("--undo", help="Take back the acceptances or deferrals with these ids.")]
Python = Annotated[
    str | None,
    typer.Option("--python", metavar="PATH", help="The interpreter whose onnxruntime runs the tests."),
]


def decide(
    session: Session,
    choices: Choices = None,
    suggested: Suggested = False,
    why: Why = "",
    undo: Undo = False,
    python: Python = None,
    dry_run: options.DryRun = False,
    release: options.Release = None,
) -> Result:
    """List the open decisions with their evidence, and commit your choices.

    In a terminal it opens them in git's editor.
    """
    from orchestrator.branch import require_clean
    from orchestrator.cli.views import decide as view
    from orchestrator.decide.answers import from_arguments, reason_from
    from orchestrator.decide.desk import Desk
    from orchestrator.decide.undoing import plan_undo
    from orchestrator.integration.open_failures import open_failures
    from orchestrator.integration.parts import find_integration

    if undo and (suggested or not choices):
        raise UsageError("--undo takes ids, and not --suggested.", "Write `integrate decide --undo ID`.")
    why, project = reason_from(why), session.project(release)
    integration = find_integration(project, release)
    sheet = None if choices or suggested else _sheet_file(session, integration)
    if (choices or suggested or sheet) and not dry_run:
        require_clean(project.repository)  # before the slow part, and before anybody writes a sheet
    failures = open_failures(integration, [id_.casefold() for id_ in choices or () if undo])
    integration.sync.existing_tip()
    desk = Desk(project, integration.branch, failures, python, may_run=not dry_run)
    undone: list[str] = []
    if undo:
        undone = plan_undo(desk.context, desk.draft, choices or ())
    elif choices:
        desk.take(from_arguments(choices, why, [*desk.decisions(), *desk.failures_left_out()]))
    if suggested:
        desk.take_suggestions(why)
    if sheet:
        _edit(session, release, desk, sheet, why)
    else:
        _commit(session, release, desk)
    return view.result(session, desk, undone, is_answer=bool(choices))


def _sheet_file(session: Session, integration: "Integration") -> "SheetFile | None":
    """None where the decisions are only listed."""
    from orchestrator.decide.editing import FILE_NAME, SheetFile
    from orchestrator.git.editor import editor_of

    if session.dry_run or session.given.as_json or not _is_interactive():
        return None
    repository = integration.project.repository
    if editor := editor_of(repository):
        return SheetFile(repository, editor, integration.store.folder / FILE_NAME, integration.branch.release)
    log.warning("git has no editor. `git config core.editor` names one.")
    return None


def _is_interactive() -> bool:
    return has_terminal() and sys.stdout.isatty()


def _edit(session: Session, release: str | None, desk: "Desk", sheet: "SheetFile", why: str) -> None:
    """The sheet opens again if the choices have opened other decisions."""
    from orchestrator.decide.editing import AbortedError

    shown: set[str] = set()
    while unseen := [decision for decision in desk.decisions() if decision.id not in shown]:
        shown.update(decision.id for decision in unseen)
        log.info("Waiting for your editor to close %s", sheet.path)
        try:
            answers = sheet.ask(unseen, why)
        except AbortedError:
            if desk.applied:
                return
            raise
        desk.take(answers)
        _commit(session, release, desk)
        if answers:
            log.info("Committed %s", counted(len(answers), "choice"))
        sheet.discard()


def _commit(session: Session, release: str | None, desk: "Desk") -> None:
    if desk.draft.has_uncommitted and not session.dry_run:
        with session.changing(release):
            desk.draft.commit()
