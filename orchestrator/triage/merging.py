"""Joins what a run's steps show with its test results, so that a failure seen in both counts once."""

from collections import defaultdict
from collections.abc import Iterator

from orchestrator.failure_kinds import Category
from orchestrator.triage.failures import deduplicate
from orchestrator.triage.filtering import follows_from
from orchestrator.triage.model import Failure
from orchestrator.triage.symptoms import CANCELLED


def merged(by_step: list[list[Failure]], results: list[Failure]) -> list[Failure]:
    """Results that a log shows too are kept as the log's, which knows the step."""
    # A service cancels the other jobs when one fails.
    not_cancelled = [step for step in by_step if any(found.rule != CANCELLED.rule for found in step)]
    by_step = list(_without_consequences(not_cancelled or by_step))
    tests = [failure.test for failures in by_step for failure in failures if failure.test]
    spellings = {spelling: test for test in tests for spelling in (test.rpartition(".")[2], test)}
    results = [
        result.model_copy(update={"test": spellings.get(result.test.removesuffix("()"), result.test)})
        if result.test
        else result
        for result in results
    ]
    # "Exit code 1" is all that a step says when its runner wrote only to a result file.
    vague = [failures for failures in by_step if all(map(_says_only_that_it_failed, failures))]
    if any(result.test and not result.transient for result in results) and len(vague) == 1 == len(by_step):
        place = {"step": vague[0][0].step, "url": vague[0][0].url}
        return [result.model_copy(update=place) for result in results]
    return _with_results(by_step, results)


def _without_consequences(by_step: list[list[Failure]]) -> Iterator[list[Failure]]:
    rules_of_job: dict[str, set[str]] = defaultdict(set)
    for failures in by_step:
        job = failures[0].step.rpartition(" / ")[0]
        before = rules_of_job[job] if job else set()
        if own := [failure for failure in failures if not _is_a_consequence(failure, before)]:
            before.update(failure.rule for failure in own)
            yield own


def _is_a_consequence(failure: Failure, earlier_rules: set[str]) -> bool:
    is_named = failure.test or failure.known
    return not is_named and follows_from(earlier_rules, failure.category, failure.message)


def _says_only_that_it_failed(failure: Failure) -> bool:
    return failure.test is None and failure.category is Category.UNKNOWN and not failure.known


def _with_results(by_step: list[list[Failure]], results: list[Failure]) -> list[Failure]:
    of_test: dict[str | None, list[Failure]] = {}
    for result in results:
        of_test.setdefault(result.test, []).append(result)
    kept: list[Failure] = []
    for failures in by_step:
        place = {"step": failures[0].step, "url": failures[0].url}
        same = [result for failure in failures if failure.test for result in of_test.get(failure.test, ())]
        kept += deduplicate([*failures, *(result.model_copy(update=place) for result in same)])
    tests = {failure.test for failure in kept if failure.test}
    causes = {(failure.rule, failure.signature) for failure in kept}
    return kept + [
        result
        for result in results
        if (result.test not in tests if result.test else (result.rule, result.signature) not in causes)
    ]
