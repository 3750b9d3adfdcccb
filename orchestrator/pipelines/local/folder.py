"""The folder that a local run shares with the commands that watch it."""

from datetime import datetime
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from orchestrator.pipelines.model import RunState
from orchestrator.values import Value


class Job(Value):
    name: str
    key: str
    branch: str
    commit: str
    checkout: Path
    command: str | tuple[str, ...]
    """A string is the user's own line for the shell."""
    prints_results: bool = False
    junit: tuple[str, ...] = ()
    timeout_minutes: float | None = None


class Outcome(Value):
    state: RunState
    note: str = ""
    error: str = ""
    """What a CI service would put on its timeline."""
    finished_at: datetime


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.job_file = path / "job.json"
        self.outcome_file = path / "outcome.json"
        self.log = path / "output.log"
        self.results = path / "results.json"
        self.junit = path / "junit"
        self.cancel_request = path / "cancel"

    def job(self) -> Job:
        return Job.model_validate_json(self.job_file.read_bytes())

    def outcome(self) -> Outcome | None:
        file = self.outcome_file
        return Outcome.model_validate_json(file.read_bytes()) if file.exists() else None

    def lock(self) -> BaseFileLock:
        """Held by the run's process for as long as it lives."""
        return FileLock(self.path / "lock")

    def is_alive(self) -> bool:
        try:
            with self.lock().acquire(blocking=False):
                return False
        except Timeout:
            return True
