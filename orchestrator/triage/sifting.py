"""Which findings count. One fault is told many times: by the tool, by what ran it, and by the service."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from orchestrator.failure_kinds import Category
from orchestrator.triage import symptoms
from orchestrator.triage.context import STEP_START
from orchestrator.triage.finding import Finding, Weight
from orchestrator.triage.log import Log
from orchestrator.triage.recovery import recovered

_CUT_SHORT = (symptoms.UNFINISHED.rule, symptoms.CANCELLED.rule)
_STOPS = (symptoms.LOST_AGENT.rule, symptoms.TIMEOUT.rule, symptoms.CRASH.rule)
_ONE_FOR_A_STEP = (Category.INFRASTRUCTURE, Category.STALE_DOCS, Category.CRASH, Category.TIMEOUT)
_MAX_CHECKS = 200
# Azure's retryCountOnTaskFailure runs a step again in the same log.
_RETRIED = r"RetryHelper encountered task failure, will retry"
_UNWRITTEN = re.compile(r"cannot open (?:input )?file|file truncated|corrupt|\.o(?:bj)?'?: No such file")


def sift(log: Log, findings: Sequence[Finding]) -> list[Finding]:
    """The findings of a log that count. The log of a whole job is judged step by step."""
    real = [found for found in findings if found.weight > Weight.NOISE]
    real.sort(key=lambda found: (found.start, -found.weight))
    kept: list[Finding] = []
    for step, passed in _steps(log, _outside_passed_ctest_runs(log, _outside_tests(real))):
        kept += causes_of_a_step(_without_sums(_lasting(log, step, passed)))
    # A cancelled step is explained by the job's time-out, which comes after it.
    return [
        found for found in kept if found.symptom.rule != symptoms.CANCELLED.rule or len(kept) == 1
    ] or kept


def causes_of_a_step(findings: Sequence[Finding]) -> list[Finding]:
    if strong := [found for found in findings if found.weight >= Weight.CAUSE]:
        return _once_each(_without_unwritten_files(_name_the_stopped_test(strong)))
    if named := [found for found in findings if found.test]:
        return named
    return [max(findings, key=_worth)] if findings else []


def _worth(found: Finding) -> tuple[bool, bool, Weight, int]:
    """Of errors the last ended the step. Of "build stopped" and exit codes the first is nearest the cause."""
    is_vague = found.weight is Weight.EXIT or found.symptom.rule == symptoms.BUILD_STOPPED.rule
    explains = found.symptom.explains
    return explains and not is_vague, explains, found.weight, -found.start if is_vague else found.start


def _outside_tests(findings: list[Finding]) -> list[Finding]:
    """What a failed test printed is part of that failure."""
    kept: list[Finding] = []
    test_ends: dict[str, int] = {}
    for found in findings:
        if found.weight is Weight.RESULT or found.start >= test_ends.get(found.lane, 0):
            kept.append(found)
        if found.weight is Weight.RESULT and found.test:
            test_ends[found.lane] = max(test_ends.get(found.lane, 0), found.end)
    return kept


def _steps(log: Log, findings: list[Finding]) -> Iterator[tuple[list[Finding], bool]]:
    """The findings of each step's last try, and whether the service says that the step passed."""
    index = 0
    while index < len(findings):
        first = findings[index]
        boundary = log.search(rf"{STEP_START}|##\[section\]Finishing: ", max(first.end, first.start + 1))
        end = boundary.start if boundary else log.size + 1
        step = findings[index : bisect_left(findings, end, index + 1, key=lambda found: found.start)]
        finished = boundary is not None and "Finishing" in boundary.text
        index += len(step)
        last_try = first.start
        while retry := log.search(_RETRIED, last_try, min(end, log.size)):
            last_try = retry.end
        passed = finished and not log.search(r"##\[error\]", last_try, end)
        yield [found for found in step if found.start >= last_try], passed


def _outside_passed_ctest_runs(log: Log, findings: list[Finding]) -> list[Finding]:
    """CTest can repeat a test until it passes, and can expect one to fail."""
    kept, run_end, passed = [], 0, False
    for found in findings:
        if found.reader in ("gtest", "ctest") and found.start >= run_end:
            summary = log.search(r"% tests passed, |Test project ", found.start)
            run_end = summary.end if summary else log.size
            passed = summary is not None and ", 0 tests failed" in summary.text
        if not (passed and found.start < run_end):
            kept.append(found)
    return kept


def _lasting(log: Log, step: list[Finding], passed: bool) -> list[Finding]:
    kept: list[Finding] = []
    checks: Counter[str] = Counter()
    lasts: dict[str, bool] = {}
    for found in reversed(step):
        rule = found.symptom.rule
        if found.weight is Weight.RESULT or (found.weight is Weight.EXIT and not passed):
            kept.append(found)
        elif not passed:
            checks[rule] += 1
            if checks[rule] <= _MAX_CHECKS:  # of thousands of errors of one kind, the rest go as these went
                lasts[rule] = not recovered(log, found)
            if lasts[rule]:
                kept.append(found)
    return kept[::-1]


def _without_sums(findings: list[Finding]) -> list[Finding]:
    finer = [found for found in findings if _is_finer_than_a_program(found)]
    starts = [found.start for found in finer]
    lanes = {found.lane for found in finer}

    def is_covered(start: int, end: int, lane: str) -> bool:
        return lane in lanes if lane else bisect_right(starts, end - 1) > bisect_left(starts, start)

    return [found for found in findings if not (found.sums_up and is_covered(*found.sums_up))]


def _is_finer_than_a_program(found: Finding) -> bool:
    is_nameless_crash = found.test is None and found.symptom.category is Category.CRASH
    return found.weight >= Weight.CAUSE and not found.sums_up and not is_nameless_crash


def _name_the_stopped_test(findings: list[Finding]) -> list[Finding]:
    """The service says that a job was stopped, and only the log says in which test."""
    running = next((found for found in findings if found.symptom.rule in _CUT_SHORT), None)
    if running is None or not any(found.symptom.rule in _STOPS for found in findings):
        return findings
    kept = []
    for found in findings:
        if found.symptom.category in (Category.CRASH, Category.TIMEOUT) and found.test is None:
            kept.append(replace(running, symptom=found.symptom, text=f"{running.text}\n{found.text}"))
        elif found.symptom.rule not in _CUT_SHORT or not _is_explained(found, findings):
            kept.append(found)
    return kept


def _is_explained(running: Finding, findings: list[Finding]) -> bool:
    return any(found.symptom.rule in _STOPS and found.test in (None, running.test) for found in findings)


def _without_unwritten_files(findings: list[Finding]) -> list[Finding]:
    """After a disk has filled, the next tool misses its input."""
    full = min(
        (found.start for found in findings if found.symptom.rule == symptoms.DISK_FULL.rule), default=None
    )
    return [
        found
        for found in findings
        if full is None or found.start <= full or found.test or not _UNWRITTEN.search(found.symptom.message)
    ]


def _once_each(findings: list[Finding]) -> list[Finding]:
    """Tests are merged later, once their names are known in one spelling."""
    with_a_test = {found.symptom.category for found in findings if found.test}
    with_a_subject = {found.symptom.rule for found in findings if found.symptom.subject}
    kept, seen = [], set()
    for found in findings:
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
