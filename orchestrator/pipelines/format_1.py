"""Opens the runs and outcomes of format 1, which held a note as English and a result as two keys."""

import re
from typing import Any

from orchestrator.pipelines.notes import NoteKind, Notes, noted

# The words that those releases wrote. They stay as they are when today's words change.
_PATTERNS = {
    "awaiting approval": NoteKind.AWAITING_APPROVAL,
    "cancelling": NoteKind.CANCELLING,
    "postponed": NoteKind.POSTPONED,
    "pipeline is (.*)": NoteKind.PIPELINE_STOPPED,
    "never started": NoteKind.NEVER_STARTED,
    "never started: its command has changed": NoteKind.COMMAND_CHANGED,
    "never started: (.*)": NoteKind.CHECKOUT_DIFFERS,
    "never approved": NoteKind.NEVER_APPROVED,
    "skipped": NoteKind.SKIPPED,
    "timed out": NoteKind.TIMED_OUT,
    "partly succeeded": NoteKind.PARTLY_SUCCEEDED,
    "ended without a result": NoteKind.NO_RESULT,
    "ended (.*)": NoteKind.OTHER_CONCLUSION,
    "built (.*) in place of (.*)": NoteKind.OTHER_COMMIT,
    "deleted before it finished": NoteKind.DELETED,
    "retried before its result was seen": NoteKind.RETRIED_UNSEEN,
    "its retry never started": NoteKind.RETRY_NEVER_STARTED,
    "((?:the checkout|the submodule|tracked files) .*)": NoteKind.CHECKOUT_CHANGED,
    "wrote no JUnit file": NoteKind.NO_JUNIT_FILE,
    "exited with code 0, but failed according to its JUnit files": NoteKind.JUNIT_FAILED,
    "ran with untracked files: (.*)": NoteKind.UNTRACKED_FILES,
    "its log is cut short: (.*)": NoteKind.LOG_CUT_SHORT,
    r"its outcome\.json is damaged": NoteKind.OUTCOME_DAMAGED,
    "its process is gone": NoteKind.PROCESS_GONE,
}
_TWO_NOTES = re.compile("(its log is cut short: .*?); (ran with untracked files: .*)", re.DOTALL)


def upgraded(saved: Any) -> Any:
    """The fields of a run or an outcome in today's format. Anything else is returned as it is."""
    if not isinstance(saved, dict) or not isinstance(saved.get("note"), str):
        return saved
    fields = dict(saved)
    fields["notes"] = _notes_in(fields.pop("note"))
    result = {key: fields.pop(key, None) for key in ("tested", "findings")}
    if result["tested"]:
        fields["result"] = result
    return fields


def _notes_in(text: str) -> Notes:
    if not text:
        return ()
    if both := _TWO_NOTES.fullmatch(text):
        return _notes_in(both[1]) + _notes_in(both[2])
    for pattern, kind in _PATTERNS.items():
        if found := re.fullmatch(pattern, text, re.DOTALL):
            return noted(kind, *found.groups())
    return noted(NoteKind.TEXT, text)
