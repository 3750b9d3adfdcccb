"""Picks from a timeline the steps that explain a failure. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from orchestrator.pipelines.azure.timeline import BROKEN, Timeline
from orchestrator.services.azure.model import Record

_INTERRUPTED = ("canceled", "abandoned")


@dataclass(frozen=True)
class FailedRecord:
    path: tuple[Record, ...]
    """From its stage down to itself."""
    errors: tuple[str, ...]
    log_id: int | None

    @property
    def name(self) -> str:
        # A phase is how the service holds a job, and "__default" is its name for an implicit stage.
        names = [r.name for r in self.path if r.type != "Phase" or r is self.path[-1]]
        return " / ".join(dict.fromkeys(name for name in names if name and name != "__default")) or "Build"

    @property
    def anchor(self) -> str:
        """What makes the build's page open at this step."""
        letters = {"Job": "j", "Task": "t"}
        return "&view=logs" + "".join(f"&{letters[r.type]}={r.id}" for r in self.path if r.type in letters)


def failed_records(timeline: Timeline) -> list[FailedRecord]:
    """Steps that failed, else those that were allowed to fail, else those that were cut short."""
    for results in (("failed", "abandoned"), ("succeededWithIssues",), BROKEN):
        if found := [failed for root in timeline.roots for failed in _below(timeline, (root,), results)]:
            return found
    return []


def _below(timeline: Timeline, path: tuple[Record, ...], results: tuple[str, ...]) -> list[FailedRecord]:
    record = path[-1]
    found = [
        failed for child in timeline.children(record) for failed in _below(timeline, (*path, child), results)
    ]
    if (
        record.type == "Task"
        or not record.errors
        or not (record.result in results or record.result in BROKEN)
    ):
        return found or (
            [FailedRecord(path, record.errors, record.log_id)] if record.result in results else []
        )
    # A time-out or a lost agent is reported by the job, and the step that was running holds the log.
    known = {error for failed in found for error in failed.errors}
    new_errors = tuple(error for error in record.errors if error not in known)
    cut_short = next(_cut_short(timeline, path), None)
    if cut_short:
        others = [failed for failed in found if failed.path != cut_short.path]
        return [*others, replace(cut_short, errors=(*new_errors, *cut_short.errors))]
    return [*found, FailedRecord(path, new_errors, None if found else record.log_id)] if new_errors else found


def _cut_short(timeline: Timeline, path: tuple[Record, ...]) -> Iterator[FailedRecord]:
    for step in timeline.children(path[-1]):
        was_running = step.result in _INTERRUPTED or step.state == "inProgress"
        if step.type == "Task" and (was_running or (step.result == "failed" and not step.errors)):
            yield FailedRecord((*path, step), step.errors, step.log_id)
