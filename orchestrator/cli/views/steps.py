"""What the commands of single steps have in common."""

from collections.abc import Sequence

from orchestrator.blocks.model import Block, Bullets, Excerpt, Line, Section
from orchestrator.blocks.text import lines
from orchestrator.blocks.view import Priority
from orchestrator.branch import IntegrationBranch
from orchestrator.cli.session import Session
from orchestrator.git.changeset import Changeset
from orchestrator.project import Project
from orchestrator.steps.summary import Summary
from orchestrator.steps.work import Todo, Work
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.words import counted

_LIMITS = {Priority.BACKGROUND: 30}


def onnx_range(old: OnnxCommit, new: OnnxCommit) -> str:
    return f"onnx {new.label}" if old.commit == new.commit else f"onnx {old.label} -> {new.label}"


def commit_headline(session: Session, branch: IntegrationBranch, changeset: Changeset) -> Line:
    if not changeset.paths:
        return Line("Nothing to commit.", "strong")
    verb = "Would commit" if session.dry_run else "Committed"
    return Line(f"{verb} {counted(len(changeset.paths), 'file')} on {branch.name}.", "strong")


def summary_blocks(
    session: Session, project: Project, branch: IntegrationBranch, summary: Summary
) -> list[Block]:
    todos = open_todos(session, project, branch, summary)
    return [*summary.describe(session.view(_LIMITS)), checklist_section(todos)]


def open_todos(session: Session, project: Project, branch: IntegrationBranch, summary: Summary) -> list[Todo]:
    """Those that are neither done on the branch nor ticked in the report."""
    todos = [todo for todo in Work.of([summary.work()]).checklist if not todo.done]
    if todos and (ticks := session.ticks(project, branch.release)):
        from orchestrator.report.boxes import is_done  # slow to import

        return [todo for todo in todos if not is_done(todo, ticks)]
    return todos


def checklist_section(todos: Sequence[Todo]) -> Section:
    blocks: list[Block] = []
    for todo in todos:
        blocks += [Bullets([lines([todo.title, todo.detail or ""])]), Excerpt(todo.command or "")]
    return Section("Checklist", blocks, len(todos))
