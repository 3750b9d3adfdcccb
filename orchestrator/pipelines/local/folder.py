"""The folder that a local run shares with the commands that watch it."""

from pathlib import Path
from typing import TypeVar

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import AwareDatetime, JsonValue, model_validator

from orchestrator.files import patiently, write_atomically
from orchestrator.pipelines import format_1
from orchestrator.pipelines.model import Result, RunState
from orchestrator.pipelines.notes import Notes
from orchestrator.values import Value

V = TypeVar("V", bound=Value)

JOB_VARIABLE = "INTEGRATE_JOB"
"""Gives a run's process the real job, when the stored command has a secret masked."""


class Job(Value):
    name: str
    key: str
    branch: str
    commit: str
    checkout: Path
    command: str | tuple[str, ...]
    """A string is the user's own text for the shell."""
    masked_settings: str = ""
    """If `command` has a secret masked: the digest of the real settings. Such a job cannot run as it is."""
    prints_results: bool = False
    junit: tuple[str, ...] = ()
    rewrites: tuple[str, ...] = ()
    """Globs of tracked files that this or a parallel run writes. Only their content is compared."""
    timeout_minutes: float | None = None
    config_file: str | None = None
    """From the checkout's root, if it is there. It is never reported as an untracked file."""
    runs_foreign_code: bool = False
    """The commit pins a pull request or fork of onnx, so the command gets no secret."""


class Outcome(Value):
    state: RunState
    notes: Notes = ()
    error: str = ""
    """What a CI service would put on its timeline."""
    finished_at: AwareDatetime
    junit_read: bool = False
    """The exit code was 0, and the JUnit files have since been read to confirm or correct `state`."""
    result: Result | None = None

    _upgrade = model_validator(mode="before")(format_1.upgraded)


class _Printed(Value):
    """The keys of a command's JSON that are kept as its result. The rest can take megabytes."""

    tested: JsonValue
    findings: JsonValue = None


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.job_file = path / "job.json"
        self.outcome_file = path / "outcome.json"
        self.log = path / "output.log"
        self.results = path / "results.json"
        self.junit = path / "junit"
        self.cancel_request = path / "cancel"
        self.reserve = path / "reserve"
        """Keeps room for the outcome on a disk that the run fills."""

    def job(self) -> Job | None:
        """None if its file is missing or damaged, as for `outcome`."""
        return _load(Job, self.job_file)

    def outcome(self) -> Outcome | None:
        return _load(Outcome, self.outcome_file)

    def result(self) -> Result | None:
        printed = _load(_Printed, self.results)
        return printed.model_dump() if printed else None

    def save(self, outcome: Outcome) -> None:
        write_atomically(self.outcome_file, outcome.model_dump_json().encode())

    def junit_files(self) -> tuple[Path, ...]:
        return tuple(sorted(self.junit.glob("*")))

    def lock(self) -> BaseFileLock:
        """Held by the run's process for as long as it lives."""
        return FileLock(self.path / "lock")

    def is_alive(self) -> bool:
        try:
            with self.lock().acquire(blocking=False):
                return False
        except Timeout:
            return True


def _load(kind: type[V], file: Path) -> V | None:
    try:
        return kind.model_validate_json(patiently(file.read_bytes))
    except (OSError, ValueError):
        return None
