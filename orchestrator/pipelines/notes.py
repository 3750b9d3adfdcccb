"""What a pipeline's state alone does not say. Code decides on a note's kind, and `words` is for people."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto


class NoteKind(StrEnum):
    """The values are stored, so a member is never renamed or removed."""

    # A run that has not finished
    AWAITING_APPROVAL = auto()
    CANCELLING = auto()
    POSTPONED = auto()
    PIPELINE_STOPPED = auto()
    # How a run ended
    NEVER_STARTED = auto()
    NEVER_APPROVED = auto()
    SKIPPED = auto()
    TIMED_OUT = auto()
    PARTLY_SUCCEEDED = auto()
    NO_RESULT = auto()
    OTHER_CONCLUSION = auto()
    OTHER_COMMIT = auto()
    DELETED = auto()
    RETRIED_UNSEEN = auto()
    RETRY_NEVER_STARTED = auto()
    # A pass, checked against its jobs
    JOBS_UNREAD = auto()
    JOBS_SKIPPED = auto()
    JOBS_LEFT_OUT = auto()
    NOTHING_RAN = auto()
    # A run on this machine
    COMMAND_CHANGED = auto()
    CHECKOUT_DIFFERS = auto()
    CHECKOUT_CHANGED = auto()
    NO_JUNIT_FILE = auto()
    JUNIT_FAILED = auto()
    UNTRACKED_FILES = auto()
    LOG_CUT_SHORT = auto()
    OUTCOME_DAMAGED = auto()
    PROCESS_GONE = auto()
    # What a pipeline waits for
    FOR_CONFIRMATION = auto()
    FOR_PUSH = auto()
    FOR_TRIGGER = auto()
    FOR_PIPELINE = auto()
    FOR_APPROVAL_OF_PIPELINE = auto()
    FOR_FAILED_PIPELINE = auto()
    FOR_CANCELLED_PIPELINE = auto()
    FOR_PACKAGE_SOURCE = auto()
    UNKNOWN_PACKAGE_SOURCE = auto()
    ALL_RUNS_LACK_STAGES = auto()
    # A workflow that this commit has not started
    FOR_EARLIER_RUN = auto()
    FAILED_EARLIER = auto()
    NO_RESULT_EARLIER = auto()
    SHOULD_HAVE_STARTED = auto()
    # A pipeline as a whole
    TO_BE_REQUEUED = auto()
    NOT_QUEUED = auto()
    NOT_CANCELLED = auto()
    RUN_IGNORED = auto()
    RUNS_IGNORED = auto()
    RUNTIME_NOT_RECORDED = auto()
    SAME_FILES = auto()
    TEXT = auto()
    """Words from elsewhere, on which nothing is decided."""


_WORDS = {
    NoteKind.AWAITING_APPROVAL: "awaiting approval",
    NoteKind.CANCELLING: "cancelling",
    NoteKind.POSTPONED: "postponed",
    NoteKind.PIPELINE_STOPPED: "pipeline is {}",
    NoteKind.NEVER_STARTED: "never started",
    NoteKind.NEVER_APPROVED: "never approved",
    NoteKind.SKIPPED: "skipped",
    NoteKind.TIMED_OUT: "timed out",
    NoteKind.PARTLY_SUCCEEDED: "partly succeeded",
    NoteKind.NO_RESULT: "ended without a result",
    NoteKind.OTHER_CONCLUSION: "ended {}",
    NoteKind.OTHER_COMMIT: "built {} in place of {}",
    NoteKind.DELETED: "deleted before it finished",
    NoteKind.RETRIED_UNSEEN: "retried before its result was seen",
    NoteKind.RETRY_NEVER_STARTED: "its retry never started",
    NoteKind.JOBS_UNREAD: "has ended, but its jobs could not be read yet",
    NoteKind.JOBS_SKIPPED: "skipped by their own conditions: {}",
    NoteKind.JOBS_LEFT_OUT: "left out {}, which did not pass in run {}",
    NoteKind.NOTHING_RAN: "skipped all its jobs",
    NoteKind.COMMAND_CHANGED: "never started: its command has changed",
    NoteKind.CHECKOUT_DIFFERS: "never started: {}",
    NoteKind.CHECKOUT_CHANGED: "{}",
    NoteKind.NO_JUNIT_FILE: "wrote no JUnit file",
    NoteKind.JUNIT_FAILED: "exited with code 0, but failed according to its JUnit files",
    NoteKind.UNTRACKED_FILES: "ran with untracked files: {}",
    NoteKind.LOG_CUT_SHORT: "its log is cut short: {}",
    NoteKind.OUTCOME_DAMAGED: "its outcome.json is damaged",
    NoteKind.PROCESS_GONE: "its process is gone",
    NoteKind.FOR_CONFIRMATION: "checking whether it was queued",
    NoteKind.FOR_PUSH: "for the push to start it",
    NoteKind.FOR_TRIGGER: "for the run that {} triggers",
    NoteKind.FOR_PIPELINE: "for {}",
    NoteKind.FOR_APPROVAL_OF_PIPELINE: "for {}, which awaits approval",
    NoteKind.FOR_FAILED_PIPELINE: "for {}, which failed",
    NoteKind.FOR_CANCELLED_PIPELINE: "for {}, which was cancelled",
    NoteKind.FOR_PACKAGE_SOURCE: "for run {} to say whose packages it takes",
    NoteKind.UNKNOWN_PACKAGE_SOURCE: (
        "run {} does not say whose packages it tested; `requeue` queues a pinned one"
    ),
    NoteKind.ALL_RUNS_LACK_STAGES: "each run so far has skipped stages; `requeue` queues a whole one",
    NoteKind.FOR_EARLIER_RUN: "for its run at {}, since this commit has not started it",
    NoteKind.FAILED_EARLIER: "it failed at {}, and has not passed since",
    NoteKind.NO_RESULT_EARLIER: "it ended without a result at {}, and has not passed since",
    NoteKind.SHOULD_HAVE_STARTED: "its file says that every commit starts it",
    NoteKind.TO_BE_REQUEUED: "to be re-queued",
    NoteKind.NOT_QUEUED: "could not be queued",
    NoteKind.NOT_CANCELLED: "run {} could not be cancelled",
    NoteKind.RUN_IGNORED: "not counting run {}: it {}",
    NoteKind.RUNS_IGNORED: "not counting run {} (nor {}): it {}",
    NoteKind.RUNTIME_NOT_RECORDED: "advice only: the run does not say which runtime it tested",
    NoteKind.SAME_FILES: "ran at {}, which has the same files",
    NoteKind.TEXT: "{}",
}


@dataclass(frozen=True)
class Note:
    kind: NoteKind
    details: tuple[str, ...] = ()
    """One for each `{}` in the words of its kind."""

    def __post_init__(self) -> None:
        if len(self.details) != _WORDS[self.kind].count("{}"):
            raise ValueError(f"A note of the kind {self.kind} cannot have the details {self.details}")


Notes = tuple[Note, ...]


def noted(kind: NoteKind, *details: str) -> Notes:
    """One note, in the form in which runs hold theirs."""
    return (Note(kind, details),)


def has_note(notes: Iterable[Note], kind: NoteKind) -> bool:
    return any(note.kind is kind for note in notes)


def words(notes: Iterable[Note]) -> str:
    return "; ".join(_WORDS[note.kind].format(*note.details) for note in notes)
