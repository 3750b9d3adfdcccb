"""Picks from a timeline the steps that explain a failure. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from orchestrator.pipelines.azure.timeline import BROKEN, Timeline
from orchestrator.services.azure.model import Record

_INTERRUPTED = ("canceled", "abandoned")


@dataclass(frozen=True)
class Culprit:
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


def culprits(timeline: Timeline) -> list[Culprit]:
    """Steps that failed, else those that were allowed to fail, else those that were cut short."""
    for results in (("failed", "abandoned"), ("succeededWithIssues",), BROKEN):
        if found := [culprit for root in timeline.roots for culprit in _below(timeline, (root,), results)]:
            return found
    return []


def _below(timeline: Timeline, path: tuple[Record, ...], results: tuple[str, ...]) -> list[Culprit]:
    record = path[-1]
    found = [
        culprit
        for child in timeline.children(record)
        for culprit in _below(timeline, (*path, child), results)
    ]
    if (
        record.type == "Task"
        or not record.errors
        or not (record.result in results or record.result in BROKEN)
    ):
        return found or ([Culprit(path, record.errors, record.log_id)] if record.result in results else [])
    # A time-out or a lost agent is told by the job, and the step that was running holds the log.
    told = {error for culprit in found for error in culprit.errors}
    untold = tuple(error for error in record.errors if error not in told)
    cut_short = next(_cut_short(timeline, path), None)
    if cut_short:
        others = [culprit for culprit in found if culprit.path != cut_short.path]
        return [*others, replace(cut_short, errors=(*untold, *cut_short.errors))]
    return [*found, Culprit(path, untold, None if found else record.log_id)] if untold else found


def _cut_short(timeline: Timeline, path: tuple[Record, ...]) -> Iterator[Culprit]:
    for step in timeline.children(path[-1]):
        was_running = step.result in _INTERRUPTED or step.state == "inProgress"
        if step.type == "Task" and (was_running or (step.result == "failed" and not step.errors)):
            yield Culprit((*path, step), step.errors, step.log_id)
