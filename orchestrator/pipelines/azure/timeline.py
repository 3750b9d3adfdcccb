"""A build's timeline as a tree, and how often the build was retried in place."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from orchestrator.pipelines.model import Jobs, JobState
from orchestrator.services.azure.model import Record

BROKEN = ("failed", "canceled", "abandoned")
_WORK = ("Stage", "Phase", "Job")
_NEEDS_A_PERSON = ("Checkpoint.Approval", "Checkpoint.Authorization")
"""Other checks, such as a lock or business hours, end by themselves."""
_ASKS_A_PERSON = ("ManualValidation", "ManualIntervention")


class Timeline:
    """The latest attempt of everything. Records come in no set order, and may include earlier attempts."""

    def __init__(self, records: Iterable[Record]) -> None:
        by_id = {record.id: record for record in sorted(records, key=lambda record: record.order)}
        siblings: dict[str, list[Record]] = {}
        for record in by_id.values():
            siblings.setdefault(record.parent_id if record.parent_id in by_id else "", []).append(record)
        self._children = {parent: _latest(records) for parent, records in siblings.items()}
        self.roots = self._children.get("", [])
        self.records = [record for root in self.roots for record in self.subtree(root)]
        self.stages = [record for record in self.records if record.type == "Stage"]

    def children(self, record: Record) -> list[Record]:
        return self._children.get(record.id, []) if record.id else []

    def subtree(self, record: Record) -> Iterator[Record]:
        yield record
        for child in self.children(record):
            yield from self.subtree(child)

    def attempt_of(self, record: Record) -> int:
        """A retry of a stage also counts in its phases. The service's own retry counts in the job alone."""
        phases = (inner for inner in self.children(record) if inner.type == "Phase")
        return max(inner.attempt for inner in (record, *phases))

    def job(self, stage: str, phase: str, job: str) -> Record | None:
        """By the names in the YAML. An implicit stage is no part of a job's identifier."""
        identifiers = (f"{stage}.{phase}.{job}", f"{stage}.{phase}.{job}".removeprefix("__default."))
        jobs = (record for record in self.records if record.type == "Job")
        return next((record for record in jobs if record.identifier in identifiers), None)

    def stage(self, identifier: str) -> Record | None:
        return next((stage for stage in self.stages if stage.identifier == identifier), None)

    @property
    def jobs(self) -> Jobs:
        """A stage or phase that was skipped has no job below it, and is listed in their place."""
        found: Jobs = {}
        for record in self.records:
            if record.type not in _WORK or any(child.type in _WORK for child in self.children(record)):
                continue
            name = (record.identifier or record.name).removesuffix(".__default")
            if record.result == "succeeded":
                found[name] = JobState.PASSED
            elif record.result == "skipped":
                found[name] = JobState.SKIPPED
            elif record.start_time and record.type == "Job":
                found[name] = JobState.FAILED
        return found

    @property
    def is_finished(self) -> bool:
        return all(record.state == "completed" for record in self.stages or self.roots)

    @property
    def awaits_approval(self) -> bool:
        active = (record for record in self.records if record.state == "inProgress")
        return any(record.type in _NEEDS_A_PERSON or record.task in _ASKS_A_PERSON for record in active)

    @property
    def retryable_stages(self) -> list[Record]:
        """Failed ones first, since retrying one also starts the cancelled ones that depend on it."""
        broken = [stage for stage in self.stages if stage.identifier and stage.result in BROKEN]
        return sorted(broken, key=lambda stage: stage.result != "failed")

    def attempt(self, first_attempt_of: Callable[[Record], Record | None]) -> int:
        """Counts the build's retries from 1. The service counts only each stage's own.

        A stage that first ran after another stage's retry adds that retry to its own.
        """
        highest = max(map(self.attempt_of, self.roots), default=1)
        retried = [stage for stage in self.stages if stage.attempt > 1]
        if len(retried) < 2:
            return highest
        first_starts = []
        for stage in retried:
            first = first_attempt_of(stage)
            if first and first.start_time and first.result != "skipped":
                first_starts.append((first.start_time, stage))
        retries: list[tuple[datetime, int]] = []  # when each began, and the build's attempt then
        for first_start, stage in sorted(first_starts, key=lambda pair: pair[0]):
            before = max((number for start, number in retries if start < first_start), default=1)
            reached = before + stage.attempt - 1
            highest = max(highest, reached)
            if stage.start_time and stage.start_time > first_start:
                retries.append((stage.start_time, reached))
        return highest


def _latest(siblings: list[Record]) -> list[Record]:
    newest: dict[str, int] = {}
    for record in siblings:
        newest[record.identifier] = max(record.attempt, newest.get(record.identifier, 1))
    return [
        record for record in siblings if not record.identifier or record.attempt == newest[record.identifier]
    ]
