"""Opens a file in git's editor."""

from pathlib import Path

from orchestrator.git.process import run_on_the_terminal
from orchestrator.git.repository import Repository


def editor_of(repository: Repository) -> str | None:
    """A shell command. None if git has no editor that this terminal can show."""
    found = repository.attempt("var", "GIT_EDITOR")
    return None if found.status else found.text


def edit(repository: Repository, editor: str, path: Path) -> bool:
    """Whether the editor ended well. git starts it as an alias, so it gets git's shell, also on Windows."""
    alias = "integrate-edit"
    return (
        run_on_the_terminal(repository.path, ["-c", f"alias.{alias}=!{editor}", alias, path.as_posix()]) == 0
    )
