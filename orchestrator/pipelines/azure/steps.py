"""Picks from a timeline the steps that explain a failure. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from orchestrator.pipelines.azure.timeline import BROKEN, Timeline
from orchestrator.pipelines.evidence import CANCELLED_BY_SOMEONE, TIME_LIMIT
from orchestrator.services.azure.model import Record

_FAILED = ("failed", "abandoned")
_INTERRUPTED = ("canceled", "abandoned")
_DEPROVISIONED = re.compile(r"request to deprovision", re.I)
_ONLY_CANCELLED = re.compile(r"\b(?:operation|task|job) (?:was|will be|has been) cancell?ed\b", re.I)
_NOTHING_TO_PUBLISH = re.compile(r"Not found PathtoPublish|^Path does not exist: ", re.I)
_NO_REASON = "The job has been abandoned by its agent, and the service does not say why."


@dataclass(frozen=True)
class FailedRecord:
    path: tuple[Record, ...]
    """From its stage down to itself."""
    errors: tuple[str, ...]
    log_id: int | None

    @property
    def name(self) -> str:
        # A phase is how the service holds a job, and "__default" is its name for an implicit stage.
        names = [record.name for record in self.path if record.type != "Phase" or record is self.path[-1]]
        return " / ".join(dict.fromkeys(name for name in names if name and name != "__default")) or "Build"

    @property
    def anchor(self) -> str:
        """What makes the build's page open at this step."""
        letters = {"Job": "j", "Task": "t"}
        parts = [f"&{letters[record.type]}={record.id}" for record in self.path if record.type in letters]
        return "&view=logs" + "".join(parts)


def failed_records(timeline: Timeline, *, is_cancelled: bool = False) -> list[FailedRecord]:
    """Steps that failed, else those that were allowed to fail, else those that were cut short.

    For a cancelled build only the steps that failed are returned.
    """
    choices: list[tuple[str, ...]] = [_FAILED]
    if not is_cancelled:
        choices += [("succeededWithIssues",), BROKEN]
    for results in choices:
        if found := [failed for root in timeline.roots for failed in _below(timeline, (root,), results)]:
            return found
    return []


def was_called_off(timeline: Timeline, *, is_cancelled: bool) -> bool:
    """No field says who cancelled a build. So it was a person, unless the service explains every stop."""
    above_steps = [record for record in timeline.records if record.type != "Task"]
    if any(CANCELLED_BY_SOMEONE.search(issue.message) for record in above_steps for issue in record.issues):
        return True
    explained = [record for record in above_steps if record.result in BROKEN and _reasons(timeline, record)]
    if is_cancelled and not explained:
        return True
    # A person can also stop a single stage, and the build is then listed as failed.
    covered = {inner.id for record in explained for inner in timeline.subtree(record)}
    for record in above_steps:
        if record.result == "canceled" and record.id not in covered:
            children = timeline.children(record)
            if not any(child.type != "Task" and child.result in BROKEN for child in children):
                return True
    return False


def _below(timeline: Timeline, path: tuple[Record, ...], results: tuple[str, ...]) -> list[FailedRecord]:
    record = path[-1]
    found: list[FailedRecord] = []
    for child in timeline.children(record):
        if not _is_a_consequence(child, after_a_failure=bool(found)):
            found += _below(timeline, (*path, child), results)
    has_ended_badly = record.result in results or record.result in BROKEN
    reasons = _reasons(timeline, record) if has_ended_badly and record.type != "Task" else ()
    if not reasons:
        if not found and record.result in results:
            return [FailedRecord(path, record.errors, record.log_id)]
        return found
    # A time-out or a lost agent is reported by the job, and the step that was running holds the log.
    known = {error for failed in found for error in failed.errors}
    if not (new_errors := tuple(error for error in reasons if error not in known)):
        return found
    if cut_short := next(_cut_short(timeline, path), None):
        others = [failed for failed in found if failed.path != cut_short.path]
        return [*others, replace(cut_short, errors=(*new_errors, *cut_short.errors))]
    return [*found, FailedRecord(path, new_errors, None if found else record.log_id)]


def _is_a_consequence(step: Record, *, after_a_failure: bool) -> bool:
    """A step that never ran or never reported, or one that found nothing to upload."""
    if step.type != "Task":
        return False
    if not step.errors:
        return step.result == "abandoned"
    return after_a_failure and all(map(_NOTHING_TO_PUBLISH.search, step.errors))


def _reasons(timeline: Timeline, record: Record) -> tuple[str, ...]:
    """Why the service ended a job or a stage."""
    errors = tuple(error for error in record.errors if _says_why(error))
    lost_its_agent = any(
        step.type == "Task" and step.result == "abandoned" for step in timeline.children(record)
    )
    # A machine is also deprovisioned after a time-out or a cancellation, and that is then not the reason.
    if any(map(TIME_LIMIT.search, errors)) or (
        record.result == "canceled" and not (lost_its_agent or errors)
    ):
        return errors
    reasons = (*errors, *filter(_DEPROVISIONED.search, record.warnings))
    if not reasons and lost_its_agent and record.result != "canceled":
        return (_NO_REASON,)
    return reasons


def _says_why(error: str) -> bool:
    if TIME_LIMIT.search(error):
        return True
    return not (_ONLY_CANCELLED.search(error) or CANCELLED_BY_SOMEONE.search(error))


def _cut_short(timeline: Timeline, path: tuple[Record, ...]) -> Iterator[FailedRecord]:
    for step in timeline.children(path[-1]):
        was_running = step.result in _INTERRUPTED or step.state == "inProgress"
        if step.type == "Task" and (was_running or (step.result == "failed" and not step.errors)):
            yield FailedRecord((*path, step), step.errors, step.log_id)
