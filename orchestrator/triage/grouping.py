"""One group for each cause, across pipelines, languages and attempts."""

from collections.abc import Iterable, Sequence

from orchestrator.triage.advice import advise
from orchestrator.triage.model import Group, PipelineFindings, Verdict
from orchestrator.triage.occurrences import POOLED, Occurrence, occurrences_by_cause
from orchestrator.triage.verdicts import decide_verdict

_URGENCY = (Verdict.NEW, Verdict.UNKNOWN, Verdict.INFRASTRUCTURE, Verdict.ALSO_ON_BASE, Verdict.FLAKY)
_STEPS = {
    Verdict.ALSO_ON_BASE: "It is not this integration's doing: fix "
    "it on the base branch, then merge that in.",
    Verdict.FLAKY: "Tell the test's owner that it is flaky. If it fails now, run `integrate requeue`.",
}


def group_failures(findings: Sequence[PipelineFindings]) -> list[Group]:
    """The most urgent first: what still fails, what is new, what fails most widely, and what failed first."""
    return in_order(group_of(cause, seen) for cause, seen in occurrences_by_cause(findings).items())


def in_order(groups: Iterable[Group]) -> list[Group]:
    return sorted(
        groups,
        key=lambda group: (
            not group.still_failing,
            _URGENCY.index(group.verdict),
            -len(group.pipelines),
            -len(group.tests),
            group.pipelines,
            group.position,
            group.id,
        ),
    )


def group_of(cause: str, occurrences: Sequence[Occurrence]) -> Group:
    failing = [occurrence for occurrence in occurrences if occurrence.still_fails]
    current = failing or occurrences
    # Prefer a failure that names the cause, then one with an excerpt, then the newest.
    shown = max(
        current, key=lambda seen: (seen.failure is seen.grouped_as, bool(seen.failure.excerpt), seen.attempt)
    )
    failures = [occurrence.failure for occurrence in current]
    advice = advise(shown.grouped_as, failures)
    decision = decide_verdict(current, advice.owner)
    return Group(
        id=cause,
        title=f"All other failed tests: {shown.grouped_as.category}"
        if cause.startswith(POOLED)
        else advice.title,
        category=shown.grouped_as.category,
        owner=advice.owner,
        tests=_distinct(failure.test for failure in failures),
        ops=_distinct(occurrence.grouped_as.op for occurrence in current),
        pipelines=_distinct(occurrence.pipeline for occurrence in current),
        next_step=advice.next_step if shown.failure.known else _STEPS.get(decision.verdict, advice.next_step),
        todo=shown.failure.todo,
        verdict=decision.verdict,
        evidence=decision.evidence,
        evidence_url=decision.url,
        message=shown.failure.message,
        excerpt=shown.failure.excerpt,
        numbers=shown.failure.numbers,
        step=shown.failure.step,
        url=shown.url,
        causes=_distinct(failure.cause for failure in failures),
        transient=all(failure.transient for failure in failures),
        still_failing=bool(failing),
        position=min((seen.pipeline, seen.attempt, seen.position) for seen in current)[1:],
    )


def _distinct(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted({name for name in names if name}))
