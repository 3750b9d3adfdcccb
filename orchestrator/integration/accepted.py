"""Which failures of a round people have accepted, and which they could accept. Pure."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field

from orchestrator.decide.history import Acceptance, FailureGroup
from orchestrator.decide.model import Choice, FailureDecision
from orchestrator.pipelines.failure_reader import UNREADABLE
from orchestrator.pipelines.ledger import PipelineRecord
from orchestrator.pipelines.model import Pipeline, RunState
from orchestrator.pipelines.notes import NoteKind
from orchestrator.report.markers import digest
from orchestrator.triage.failures import generalised
from orchestrator.triage.grouping import group_of
from orchestrator.triage.model import Failure, PipelineFindings, Verdict
from orchestrator.triage.occurrences import Occurrence, occurrences_by_cause
from orchestrator.triage.run_index import says_no_cause
from orchestrator.words import series

_ID_LENGTH = 6


@dataclass(frozen=True)
class Judged:
    """One pipeline's failures, compared with the acceptances."""

    open: Sequence[FailureDecision] = field(default_factory=list)
    in_force: Sequence[Acceptance] = field(default_factory=list)
    """Those that cover a failure of this round."""
    is_accepted: bool = False
    """All of its logs were read, and each failure in them is covered."""


def judge(
    pipeline: Pipeline, record: PipelineRecord, findings: PipelineFindings, acceptances: Iterable[Acceptance]
) -> Judged:
    current = record.current
    if record.state is not RunState.FAILED or record.refusal or current is None:
        return Judged()
    may_fail = current.run.has_note(NoteKind.PARTLY_SUCCEEDED)
    own = [acceptance for acceptance in acceptances if acceptance.key == pipeline.key]
    covered = {failure for acceptance in own for failure in acceptance.failures}
    on_base = {*map(fingerprint, findings.base.failures)} if findings.base else set()
    seen: set[str] = set()
    decisions = []
    is_explained = bool(findings.attempts[-1].failures) and not record.has_unread_failure
    for cause, occurrences in occurrences_by_cause([findings]).items():
        failing = [occurrence for occurrence in occurrences if occurrence.still_fails]
        explained = [found for found in failing if _shows_a_cause(found.failure, may_fail=may_fail)]
        is_explained &= len(explained) == len(failing)
        seen.update(fingerprint(found.failure) for found in explained)
        if uncovered := [found for found in explained if fingerprint(found.failure) not in covered]:
            decisions.append(_decision(pipeline, cause, uncovered, on_base, may_fail=may_fail))
    in_force = [acceptance for acceptance in own if not seen.isdisjoint(acceptance.failures)]
    return Judged(decisions, in_force, is_explained and bool(in_force) and not decisions)


def fingerprint(failure: Failure) -> str:
    """The same in the next run, and another for another test, job or error. Trailers store it."""
    if failure.test:
        job = failure.step.rpartition(" / ")[0]
        return digest(job, failure.test, failure.category.value, failure.signature)
    return digest(failure.step, failure.category.value, failure.signature, generalised(failure.message))


def _shows_a_cause(failure: Failure, *, may_fail: bool) -> bool:
    """An exit code alone could mean anything. It is enough only for a step that the project lets fail."""
    if failure.step == UNREADABLE.name or not (failure.step or failure.test):
        return False
    return may_fail or not says_no_cause(failure)


def _decision(
    pipeline: Pipeline, cause: str, occurrences: Sequence[Occurrence], on_base: Set[str], *, may_fail: bool
) -> FailureDecision:
    """`on_base` are the fingerprints of the base branch's failures."""
    group = group_of(cause, occurrences)
    id_ = f"failure-{digest(pipeline.key, cause)[:_ID_LENGTH]}"
    failures = tuple(sorted({fingerprint(occurrence.failure) for occurrence in occurrences}))
    is_old = group.verdict is Verdict.ALSO_ON_BASE
    evidence = [group.evidence]
    if is_old and not on_base >= {*failures}:
        is_old = False
        evidence = ["The base branch has a failure like it, but not in each job or with the same error."]
    if may_fail:
        evidence.append("The project lets that step fail, and the later steps ran.")
    if group.tests:
        evidence.append(f"It fails {series(group.tests, 3)}.")
    return FailureDecision(
        id=id_,
        kind="failure",
        subject=f"{pipeline.name}: {group.title}",
        choices=(Choice.ACCEPT,),
        suggested=Choice.ACCEPT if is_old else None,
        evidence=" ".join(evidence),
        ops=group.ops,
        group=FailureGroup(
            id=id_, pipeline=pipeline.name, key=pipeline.key, title=group.title, failures=failures
        ),
    )
