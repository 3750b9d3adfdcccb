"""Groups the failures of all attempts by the id of their cause."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.conformance.model import Cause
from orchestrator.failure_kinds import Category
from orchestrator.triage.model import Failure, PipelineFindings
from orchestrator.triage.run_index import AttemptsIndex, RunIndex, says_no_cause
from orchestrator.triage.symptoms import ABOUT_A_MODEL

MAX_CAUSES = 500
POOLED = "more-"
"""How the id of a group starts that holds the causes beyond that number."""


@dataclass(frozen=True, slots=True)
class Occurrence:
    failure: Failure
    grouped_as: Failure
    """The failure itself, or the same test's failure where another runner gave more detail."""
    pipeline: str
    attempt: int
    position: int
    """Among that attempt's failures."""
    attempts: AttemptsIndex
    base: RunIndex | None

    @property
    def url(self) -> str:
        return self.failure.url or self.attempts.runs[self.attempt].run.url

    @property
    def still_fails(self) -> bool:
        return not self.attempts.is_past(self.failure, self.attempt)

    @property
    def passed_in(self) -> RunIndex | None:
        """Another attempt on the same commit that got past it."""
        return self.attempts.passed_in(self.failure, self.attempt)


def occurrences_by_cause(findings: Sequence[PipelineFindings]) -> dict[str, list[Occurrence]]:
    every_attempt = [attempt for pipeline in findings for attempt in pipeline.attempts]
    explained: dict[Category, dict[str | None, Failure]] = defaultdict(dict)
    for failure in (failure for attempt in every_attempt for failure in attempt.failures):
        if failure.test and (failure.category in ABOUT_A_MODEL or failure.cause) and not failure.known:
            explained[failure.category].setdefault(failure.test, failure)
    by_cause: dict[str, list[Occurrence]] = defaultdict(list)
    for pipeline in findings:
        attempts = AttemptsIndex(pipeline.attempts)
        base = RunIndex(pipeline.base) if pipeline.base else None
        for index, attempt in enumerate(pipeline.attempts):
            for position, failure in enumerate(attempt.failures):
                test = failure.test
                elsewhere = {kind: by_test[test] for kind, by_test in explained.items() if test in by_test}
                grouped_as = _most_detailed(failure, elsewhere)
                by_cause[_cause_id(grouped_as)].append(
                    Occurrence(failure, grouped_as, pipeline.name, index, position, attempts, base)
                )
    return _pooled(by_cause)


def _pooled(by_cause: dict[str, list[Occurrence]]) -> dict[str, list[Occurrence]]:
    """Nobody reads thousands of causes. The smallest share one group for each category."""
    of_tests = [
        cause for cause, (first, *_) in by_cause.items() if first.failure.test and not first.failure.known
    ]
    for cause in sorted(of_tests, key=lambda cause: (-len(by_cause[cause]), cause))[MAX_CAUSES:]:
        occurrences = by_cause.pop(cause)
        by_cause[POOLED + occurrences[0].grouped_as.category] += occurrences
    return by_cause


def _most_detailed(failure: Failure, elsewhere: dict[Category, Failure]) -> Failure:
    """Python broadcasts a wrong shape into wrong values, and some runners say only that a test failed."""
    if failure.known:
        return failure
    if failure.category is Category.NUMERIC_MISMATCH:
        stale = elsewhere.get(Category.TEST_DATA) if failure.cause == Cause.TEST_DATA else None
        return elsewhere.get(Category.SHAPE_MISMATCH) or stale or failure
    if failure.category is Category.UNKNOWN and not failure.cause and elsewhere:
        return elsewhere.get(Category.SHAPE_MISMATCH) or elsewhere[min(elsewhere)]
    if failure.category is Category.UNSUPPORTED_OPSET and not failure.signature[-1:].isdigit():
        return elsewhere.get(failure.category, failure)
    return failure


def _cause_id(failure: Failure) -> str:
    if failure.known:
        key = ["known", failure.known]
    elif failure.category in (Category.INFRASTRUCTURE, Category.DEPENDENCY):
        key = [failure.category, failure.rule, failure.signature]
    elif says_no_cause(failure):
        key = [failure.category, failure.step.rpartition(" / ")[2], failure.signature]
    elif failure.category in ABOUT_A_MODEL and failure.category is not Category.UNSUPPORTED_OPSET:
        key = [failure.category, failure.op or failure.test or failure.signature]
    else:
        key = [failure.category, failure.signature or failure.test or ""]
    return hashlib.sha256("\0".join(key).encode("utf-8", "replace")).hexdigest()[:10]
