"""Pipelines and their runs, the same for every runner."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from orchestrator.config import PipelineConfig
from orchestrator.conformance.provenance import Provenance
from orchestrator.tracing.model import Findings
from orchestrator.values import Value

AWAITING_APPROVAL = "awaiting approval"
"""The note of an active run that a person must allow to go on."""
TO_BE_REQUEUED = "to be re-queued"
"""The note of a failed run that gets another attempt by itself."""
CANCELLING = "cancelling"
"""The note of an active run that has been told to stop."""
NEVER_STARTED = "never started"
SKIPPED = "skipped"
"""The note of a cancelled run that its own conditions left out. It is neither a failure nor a pass."""


class RunState(StrEnum):
    WAITING = "waiting"
    QUEUED = "queued"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def is_active(self) -> bool:
        return self in (RunState.QUEUED, RunState.RUNNING)

    @property
    def has_result(self) -> bool:
        return self in (RunState.PASSED, RunState.FAILED)

    @property
    def is_finished(self) -> bool:
        return self.has_result or self is RunState.CANCELLED


@dataclass(frozen=True)
class Revision:
    branch: str
    """Without `refs/heads/`."""
    commit: str


@dataclass(frozen=True)
class Pipeline:
    name: str
    key: str
    """Unique across runners and stable over renames, such as `azure:841`."""
    config: PipelineConfig | None = None
    """None for one that was discovered."""
    after: str | None = None
    """The `name` of the producer."""
    starts_itself: bool = False
    """A workflow that a push starts. The tool follows it and can re-run it, but never starts it."""
    has_trigger: bool = False
    """Its producer may start it, so a run is queued only when none appears."""

    @property
    def is_gate(self) -> bool:
        return self.config is not None and self.config.gate

    @property
    def is_local(self) -> bool:
        return self.config is not None and self.config.is_local


class Run(Value):
    id: str
    """Unique within its runner. A retry in place keeps it."""
    pipeline_key: str
    commit: str
    state: RunState
    url: str
    name: str = ""
    """The service's own label, such as a build number."""
    note: str = ""
    """What the state alone does not say: "partly succeeded", "cancelling", "never started"."""
    attempt: int | None = None
    """Counts retries in place from 1. None where the list of runs does not tell."""
    queued_at: datetime | None = None
    finished_at: datetime | None = None
    triggered: bool = False
    """The service started it, for a push or for its producer."""
    settings: dict[str, str] | None = None
    """Its parameters or command, as its runner shows them. None in what an earlier release stored."""
    settings_digest: str = ""
    """Of the settings that this tool queued it with, where that is known."""
    tested: Provenance | None = None
    """For a conformance run that has a result."""
    findings: Findings | None = None


@dataclass(frozen=True)
class Progress:
    """How far the retries in place of one run have come."""

    attempt: int
    finished: bool
