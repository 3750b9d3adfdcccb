"""Pipelines and their runs, the same for every runner."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING

from pydantic import JsonValue, model_validator

from orchestrator.pipelines import format_1
from orchestrator.pipelines.notes import NoteKind, Notes, has_note
from orchestrator.values import Value

if TYPE_CHECKING:  # each local run starts a process that needs no config
    from orchestrator.config import PipelineConfig

Result = dict[str, JsonValue]
"""What a run's command printed about its work. This package stores it and does not read it."""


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


class JobState(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    """Also a job that was cut short after it had started."""
    SKIPPED = "skipped"
    SKIPPED_AFTER_FAILING = "skipped-after-failing"
    """It failed in an earlier attempt of the same run."""


Jobs = dict[str, JobState]
"""By a name that is the same in every run. Empty if the service does not list them."""


class Workflow(Value):
    """A GitHub workflow, for one of the events that start it."""

    name: str
    file: str
    event: str


@dataclass(frozen=True)
class Revision:
    branch: str
    """Without `refs/heads/`."""
    commit: str
    same_files: tuple[str, ...] = ()
    """Earlier commits, newest first, that this one only adds decisions to. Their runs count for it."""

    def counts(self, run: "Run", workflows: Container[str]) -> bool:
        """GitHub starts its `workflows`, given by key, again for each commit. So theirs do not carry over."""
        return run.commit == self.commit or (
            run.commit in self.same_files and run.pipeline_key not in workflows
        )


@dataclass(frozen=True)
class Pipeline:
    name: str
    key: str
    """Unique across runners and stable over renames, such as `azure:841`."""
    config: "PipelineConfig | None" = None
    """None for a discovered pipeline."""
    after: str | None = None
    """The `name` of its producer: the pipeline that must pass first."""
    starts_itself: bool = False
    """A workflow that a push starts. The tool follows it and can re-run it, but never starts it."""
    has_trigger: bool = False
    """Its producer may start it, so a run is queued only when none appears."""
    workflow: Workflow | None = None

    @property
    def is_gate(self) -> bool:
        return self.config is not None and self.config.gate

    @property
    def runs_node_tests(self) -> bool:
        return self.config is not None and self.config.node_tests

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
    notes: Notes = ()
    attempt: int | None = None
    """Counts retries in place from 1. None if the service's list of runs does not say."""
    queued_at: datetime | None = None
    finished_at: datetime | None = None
    triggered: bool = False
    """The service started it, for a push or for its producer."""
    did_work: bool = False
    """The list of runs already shows that a job of it ran."""
    settings: dict[str, str] | None = None
    """Its parameters or command, as its runner shows them. The first release did not store them."""
    settings_digest: str = ""
    """A digest of the settings that this tool queued it with. Empty if they are not known."""
    result: Result | None = None

    _upgrade = model_validator(mode="before")(format_1.upgraded)

    @property
    def can_be_cancelled(self) -> bool:
        return self.state.is_active and not self.has_note(NoteKind.CANCELLING)

    def has_note(self, kind: NoteKind) -> bool:
        return has_note(self.notes, kind)

    def in_state(self, state: RunState, notes: Notes = ()) -> "Run":
        return self.model_copy(update={"state": state, "notes": notes})


@dataclass(frozen=True)
class Progress:
    """How far the retries in place of one run have come."""

    attempt: int
    finished: bool
