"""Which hits count. One fault is reported by the tool, by what ran it, and by the service."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from orchestrator.failure_kinds import Category
from orchestrator.triage import symptoms
from orchestrator.triage.context import STEP_START
from orchestrator.triage.hit import Hit, Weight
from orchestrator.triage.log import Log
from orchestrator.triage.recovery import recovered

_CUT_SHORT = (symptoms.UNFINISHED.rule, symptoms.CANCELLED.rule)
_STOPS = (symptoms.LOST_AGENT.rule, symptoms.TIMEOUT.rule, symptoms.CRASH.rule)
_ONE_FOR_A_STEP = (Category.INFRASTRUCTURE, Category.STALE_DOCS, Category.CRASH, Category.TIMEOUT)
_MAX_CHECKS = 200
# Azure's retryCountOnTaskFailure runs a step again in the same log.
_RETRIED = r"RetryHelper encountered task failure, will retry"
_UNWRITTEN = re.compile(r"cannot open (?:input )?file|file truncated|corrupt|\.o(?:bj)?'?: No such file")


def filter_hits(log: Log, hits: Sequence[Hit]) -> list[Hit]:
    """The hits of a log that count. The log of a whole job is judged step by step."""
    real = [found for found in hits if found.weight > Weight.NOISE]
    real.sort(key=lambda found: (found.start, -found.weight))
    kept: list[Hit] = []
    for step, passed in _steps(log, _outside_passed_ctest_runs(log, _outside_tests(real))):
        kept += causes_of_a_step(_without_summaries(_unrecovered(log, step, passed)))
    # A cancelled step is explained by the job's time-out, which comes after it.
    return [
        found for found in kept if found.symptom.rule != symptoms.CANCELLED.rule or len(kept) == 1
    ] or kept


def causes_of_a_step(hits: Sequence[Hit]) -> list[Hit]:
    if strong := [found for found in hits if found.weight >= Weight.CAUSE]:
        return _deduplicate(_without_unwritten_files(_name_the_stopped_test(strong)))
    if named := [found for found in hits if found.test]:
        return named
    return [max(hits, key=_rank)] if hits else []


def _rank(found: Hit) -> tuple[bool, bool, Weight, int]:
    """Of errors the last ended the step. Of "build stopped" and exit codes the first is nearest the cause."""
    is_vague = found.weight is Weight.EXIT or found.symptom.rule == symptoms.BUILD_STOPPED.rule
    explains = found.symptom.explains
    return explains and not is_vague, explains, found.weight, -found.start if is_vague else found.start


def _outside_tests(hits: list[Hit]) -> list[Hit]:
    """What a failed test printed is part of that failure."""
    kept: list[Hit] = []
    test_ends: dict[str, int] = {}
    for found in hits:
        if found.weight is Weight.RESULT or found.start >= test_ends.get(found.stream, 0):
            kept.append(found)
        if found.weight is Weight.RESULT and found.test:
            test_ends[found.stream] = max(test_ends.get(found.stream, 0), found.end)
    return kept


def _steps(log: Log, hits: list[Hit]) -> Iterator[tuple[list[Hit], bool]]:
    """The hits of each step's last try, and whether the service says that the step passed."""
    index = 0
    while index < len(hits):
        first = hits[index]
        boundary = log.search(rf"{STEP_START}|##\[section\]Finishing: ", max(first.end, first.start + 1))
        end = boundary.start if boundary else log.size + 1
        step = hits[index : bisect_left(hits, end, index + 1, key=lambda found: found.start)]
        finished = boundary is not None and "Finishing" in boundary.text
        index += len(step)
        last_try = first.start
        while retry := log.search(_RETRIED, last_try, min(end, log.size)):
            last_try = retry.end
        passed = finished and not log.search(r"##\[error\]", last_try, end)
        yield [found for found in step if found.start >= last_try], passed


def _outside_passed_ctest_runs(log: Log, hits: list[Hit]) -> list[Hit]:
    """CTest can repeat a test until it passes, and can expect one to fail."""
    kept, run_end, passed = [], 0, False
    for found in hits:
        if found.reader in ("gtest", "ctest") and found.start >= run_end:
            summary = log.search(r"% tests passed, |Test project ", found.start)
            run_end = summary.end if summary else log.size
            passed = summary is not None and ", 0 tests failed" in summary.text
        if not (passed and found.start < run_end):
            kept.append(found)
    return kept


def _unrecovered(log: Log, step: list[Hit], passed: bool) -> list[Hit]:
    kept: list[Hit] = []
    checks: Counter[str] = Counter()
    lasts: dict[str, bool] = {}
    for found in reversed(step):
        rule = found.symptom.rule
        if found.weight is Weight.RESULT or (found.weight is Weight.EXIT and not passed):
            kept.append(found)
        elif not passed:
            checks[rule] += 1
            if (
                checks[rule] <= _MAX_CHECKS
            ):  # of thousands of errors of one kind, the rest get the last answer
                lasts[rule] = not recovered(log, found)
            if lasts[rule]:
                kept.append(found)
    return kept[::-1]


def _without_summaries(hits: list[Hit]) -> list[Hit]:
    finer = [found for found in hits if _is_specific(found)]
    starts = [found.start for found in finer]
    streams = {found.stream for found in finer}

    def is_covered(start: int, end: int, stream: str) -> bool:
        return stream in streams if stream else bisect_right(starts, end - 1) > bisect_left(starts, start)

    return [found for found in hits if not (found.summary_of and is_covered(*found.summary_of))]


def _is_specific(found: Hit) -> bool:
    is_nameless_crash = found.test is None and found.symptom.category is Category.CRASH
    return found.weight >= Weight.CAUSE and not found.summary_of and not is_nameless_crash


def _name_the_stopped_test(hits: list[Hit]) -> list[Hit]:
    """The service says that a job was stopped, and only the log says in which test."""
    running = next((found for found in hits if found.symptom.rule in _CUT_SHORT), None)
    if running is None or not any(found.symptom.rule in _STOPS for found in hits):
        return hits
    kept = []
    for found in hits:
        if found.symptom.category in (Category.CRASH, Category.TIMEOUT) and found.test is None:
            kept.append(replace(running, symptom=found.symptom, text=f"{running.text}\n{found.text}"))
        elif found.symptom.rule not in _CUT_SHORT or not _is_explained(found, hits):
            kept.append(found)
    return kept


def _is_explained(running: Hit, hits: list[Hit]) -> bool:
    return any(found.symptom.rule in _STOPS and found.test in (None, running.test) for found in hits)


def _without_unwritten_files(hits: list[Hit]) -> list[Hit]:
    """After a disk has filled, the next tool misses its input."""
    full = min((found.start for found in hits if found.symptom.rule == symptoms.DISK_FULL.rule), default=None)
    return [
        found
        for found in hits
        if full is None or found.start <= full or found.test or not _UNWRITTEN.search(found.symptom.message)
    ]


def _deduplicate(hits: list[Hit]) -> list[Hit]:
    """Tests are merged later, once their names are known in one spelling."""
    with_a_test = {found.symptom.category for found in hits if found.test}
    with_a_subject = {found.symptom.rule for found in hits if found.symptom.subject}
    kept, seen = [], set()
    for found in hits:
        symptom = found.symptom
        if found.test is None:
            is_named_elsewhere = symptom.category in with_a_test & {Category.CRASH, Category.TIMEOUT}
            is_vaguer = not symptom.subject and symptom.rule in with_a_subject
            if is_named_elsewhere or is_vaguer or _identity(symptom) in seen:
                continue
            seen.add(_identity(symptom))
        kept.append(found)
    return kept


def _identity(symptom: symptoms.Symptom) -> tuple[str, str]:
    if symptom.category in _ONE_FOR_A_STEP or symptom.rule == symptoms.LINK_ERROR.rule:
        return symptom.rule, ""
    if symptom.rule == symptoms.COMPILE_ERROR.rule:  # a file's later errors mostly follow from its first
        return symptom.rule, symptom.message.partition(": ")[0]
    return symptom.rule, symptom.subject or (
        "" if symptom.category is Category.DEPENDENCY else symptom.message
    )
