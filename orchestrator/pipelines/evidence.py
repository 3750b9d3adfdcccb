"""What a failed run leaves behind to be read."""

import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.pipelines.model import Jobs

CANCELLED_BY_SOMEONE = re.compile(r"\b(?:run|build|stage|job) was cancell?ed by\b", re.I)
TIME_LIMIT = re.compile(r"ran longer than the maximum time|exceeded the maximum execution time", re.I)


@dataclass(frozen=True)
class FailedStep:
    name: str
    """The job, then ` / `, then the step: `Linux_CPU / Build and test`."""
    errors: tuple[str, ...] = ()
    """The service's own error messages. A lost agent leaves these and no log."""
    log: Path | None = None
    url: str = ""


@dataclass(frozen=True)
class FailedTest:
    """A test result that the service holds."""

    name: str
    message: str = ""
    stack: str = ""


@dataclass(frozen=True)
class Evidence:
    steps: tuple[FailedStep, ...] = ()
    tests: tuple[FailedTest, ...] = ()
    junit_files: tuple[Path, ...] = ()
    conformance_file: Path | None = None
    """The JSON output of `integrate conformance`."""
    jobs: Jobs | None = None
    attempt: int | None = None
    """The number of the attempt that was read, if the service showed it."""
    partial: bool = False
    """A log could not be downloaded, because of a transient fault."""
    called_off: bool = False
    """Someone cancelled the run, or may have. It is never re-queued unasked, and may hold no failure."""
    outdated: bool = False
    """Someone has retried the run since it was listed, so the failed attempt cannot be read."""
