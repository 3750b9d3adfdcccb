"""The folder through which a local run and those who watch it talk."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def job_file(self) -> Path:
        return self.path / "job.json"

    @property
    def outcome_file(self) -> Path:
        return self.path / "outcome.json"

    @property
    def log(self) -> Path:
        return self.path / "output.log"

    @property
    def results(self) -> Path:
        return self.path / "results.json"

    @property
    def junit(self) -> Path:
        return self.path / "junit"

    @property
    def cancel_request(self) -> Path:
        return self.path / "cancel"

    def job(self) -> Job:
        return Job.model_validate_json(self.job_file.read_bytes())

    def outcome(self) -> Outcome | None:
        return (
            Outcome.model_validate_json(self.outcome_file.read_bytes())
            if self.outcome_file.exists()
            else None
        )

    def lock(self) -> BaseFileLock:
        """Held by the run's process for as long as it lives."""
        return FileLock(self.path / "lock")

    def is_alive(self) -> bool:
        try:
            with self.lock().acquire(blocking=False):
                return False
        except Timeout:
            return True
