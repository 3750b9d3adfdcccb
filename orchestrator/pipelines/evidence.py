"""What a failed run leaves behind to be read."""

from dataclasses import dataclass
from pathlib import Path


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
    attempt: int | None = None
    """The attempt that this is from, where reading it told."""
    partial: bool = False
    """A log was out of reach, by a transient fault."""
    outdated: bool = False
    """Someone has retried the run since it was listed, so the failed attempt is out of reach."""
