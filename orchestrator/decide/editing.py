"""The sheet in a person's editor. What they wrote is kept until it is committed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.decide.answers import Answer, from_sheet, is_emptied, offered_again, sheet_text
from orchestrator.decide.model import COMMAND, Decision
from orchestrator.errors import ExitCode, IntegrateError
from orchestrator.files import ANSI, patiently, read_document, write_atomically
from orchestrator.git import Repository
from orchestrator.git.editor import edit

FILE_NAME = "decisions.txt"


class AbortedError(IntegrateError):
    exit_code = ExitCode.INTERRUPTED


@dataclass(frozen=True)
class SheetFile:
    repository: Repository
    editor: str
    path: Path
    release: str

    def ask(self, decisions: Sequence[Decision], why: str) -> list[Answer]:
        """`why` is for the lines that give no reason. Call `discard` once the answers are committed."""
        fresh = sheet_text(self.release, decisions, why)
        kept = self._read()
        text = fresh if is_emptied(kept) else offered_again(kept, decisions)
        write_atomically(self.path, text.encode("utf-8", "replace"))
        try:
            has_ended_well = edit(self.repository, self.editor, self.path)
        finally:
            saved = self._read()
            if saved == fresh or is_emptied(saved):  # nothing of the person's is in it
                self.discard()
        if not has_ended_well:
            raise AbortedError(
                "The editor failed, so nothing was changed.",
                f"Run `{COMMAND}` again. `git config core.editor` names another editor.",
            )
        if is_emptied(saved):
            raise AbortedError("The sheet is empty, so nothing was changed.")
        return from_sheet(saved, decisions, why)

    def discard(self) -> None:
        patiently(lambda: self.path.unlink(missing_ok=True))

    def _read(self) -> str:
        return read_document(self.path, default=ANSI).text if self.path.exists() else ""
