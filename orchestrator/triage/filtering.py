"""Which hits count. One fault is reported by the tool, by what ran it, and by the service."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from orchestrator.failure_kinds import Category
from orchestrator.triage import symptoms
from orchestrator.triage.explaining import REACH, Output
from orchestrator.triage.hit import Hit, Weight, at
from orchestrator.triage.log import Log
from orchestrator.triage.recovery import OF_A_DOWNLOAD, OF_A_FULL_DISK, recovered
from orchestrator.triage.steps import Step, steps_of

_CUT_SHORT = (symptoms.UNFINISHED.rule, symptoms.CANCELLED.rule)
_STOPS = (symptoms.LOST_AGENT.rule, symptoms.TIMEOUT.rule, symptoms.CRASH.rule)
_LINK_ERRORS = (symptoms.LINK_ERROR.rule, symptoms.ONNX_LINK_ERROR.rule)
_ONE_FOR_A_STEP = (Category.INFRASTRUCTURE, Category.STALE_DOCS, Category.CRASH, Category.TIMEOUT)
_SAYS_ONLY_HOW_IT_ENDED = (symptoms.CRASH.rule, symptoms.NO_MEMORY.rule)
_OF_A_BUILD = (Category.BUILD_ERROR, Category.CRASH)
_OF_A_TRY = (Category.BUILD_ERROR, Category.DEPENDENCY)
_NAMES_A_FILE = re.compile(r"\S+\.\w+: ")
_MAX_CHECKS = 200
_STEPS_READ_IN_FULL = 30
_NOTHING_TO_PUBLISH = re.compile(
    r"No files were found with the provided path|Path does not exist: |Not found PathtoPublish"
    r"|No test (?:result|report) files|No code coverage results"
)
_UNWRITTEN = re.compile(r"cannot open (?:input )?file|file truncated|corrupt|\.o(?:bj)?'?: No such file")


def filter_hits(log: Log, hits: Sequence[Hit]) -> list[Hit]:
    """The hits of a log that count. The log of a whole job is judged step by step."""
    real = [found for found in hits if found.weight > Weight.NOISE]
    real.sort(key=lambda found: (found.start, -found.weight))
    kept: list[Hit] = []
    of_job: dict[int, list[Hit]] = defaultdict(list)
    for step, own in _by_step(log, _outside_passed_ctest_runs(log, _outside_tests(real))):
        earlier = of_job[step.job]
        passed = (step.is_over and not step.is_marked_failed(log)) or (step.is_clean_up and bool(earlier))
        remaining = _without_summaries(_unrecovered(log, own, passed))
        if not (passed or remaining) and step.is_marked_failed(log):
            remaining = [Hit(Weight.EXIT, symptoms.EXIT_CODE, start=own[-1].start, end=own[-1].end)]
        before = {found.symptom.rule for found in earlier[-50:]}
        causes = [
            found
            for found in _explained(log, step, remaining, REACH if len(kept) < _STEPS_READ_IN_FULL else 100)
            if found.test or not follows_from(before, found.symptom.category, found.symptom.message)
        ]
        kept += causes
        earlier += [] if passed else causes
    # A cancelled step is explained by the job's time-out, which comes after it.
    return [
        found for found in kept if found.symptom.rule != symptoms.CANCELLED.rule or len(kept) == 1
    ] or kept


def follows_from(earlier_rules: Set[str], category: Category, message: str) -> bool:
    """Some steps run whatever happened, and then fail for want of a machine or of files to publish."""
    is_expected = symptoms.LOST_AGENT.rule in earlier_rules or bool(_NOTHING_TO_PUBLISH.search(message))
    return bool(earlier_rules) and category is Category.UNKNOWN and is_expected


def _explained(log: Log, step: Step, hits: list[Hit], reach: int) -> list[Hit]:
    causes = causes_of_a_step(hits)
    if not causes or any(found.test and found.text for found in causes):
        return causes
    *first, last = causes
    if last.symptom.rule == symptoms.CANCELLED.rule:
        return causes
    output = Output(log, step, last if last.weight < Weight.CAUSE else None, reach)
    ending = Hit(Weight.EXIT, symptoms.EXIT_CODE, start=hits[-1].start, reader="service")
    if last.weight in (Weight.KNOCK_ON, Weight.CAUSE) and output.is_clean_up(causes[0]):
        return [output.explain(ending), *(found for found in causes if found.symptom.category in _OF_A_BUILD)]
    if all(found.symptom.transient for found in causes):
        return causes + _failures_before(log, step, output, hits, causes[0])
    if last.weight is Weight.CAUSE and _were_tolerated(output, hits):
        later = [found for found in hits if found.weight < Weight.CAUSE and found.start > last.start]
        return [output.explain(max(later, key=_rank, default=ending))]
    is_enough = last.weight >= Weight.CAUSE and last.text and last.symptom.rule not in _SAYS_ONLY_HOW_IT_ENDED
    if is_enough and not output.ends_on_more_than(hits):
        return causes
    return [*first, output.explain(last)]


def _were_tolerated(output: Output, hits: list[Hit]) -> bool:
    """Scripts try a package or a compiler's option, and do without it. An error in the source is no try."""
    strong = [found for found in hits if found.weight >= Weight.CAUSE]
    may_be_tries = all(found.symptom.category in _OF_A_TRY for found in strong)
    is_in_the_source = any(_NAMES_A_FILE.match(found.symptom.message) for found in strong)
    return may_be_tries and not is_in_the_source and output.got_past(strong)


def _failures_before(log: Log, step: Step, output: Output, hits: list[Hit], fault: Hit) -> list[Hit]:
    """A step that fails and then cannot upload its results has still failed."""
    same_fault = OF_A_FULL_DISK if fault.symptom.rule == symptoms.DISK_FULL.rule else OF_A_DOWNLOAD
    own = [
        found
        for found in hits
        if found.start < fault.start
        and found.weight is Weight.KNOCK_ON
        and not (found.symptom.transient or symptoms.is_vague(found.symptom))
        and not same_fault.search(found.symptom.message or found.text)
    ]
    if count := output.failed_tests():
        return own[-1:] or [at(count, Weight.KNOCK_ON)]
    if own or not (stop := output.build_stopped_before(fault)):
        return own[-1:]
    ending = at(stop, Weight.EXIT, symptoms.EXIT_CODE)
    return [Output(log, replace(step, end=stop.end)).explain(ending)]


def causes_of_a_step(hits: Sequence[Hit]) -> list[Hit]:
    if strong := [found for found in hits if found.weight >= Weight.CAUSE]:
        return _deduplicate(_without_unwritten_files(_name_the_stopped_test(strong)))
    if named := [found for found in hits if found.test]:
        return named
    return [max(hits, key=_rank)] if hits else []


def _rank(found: Hit) -> tuple[bool, bool, Weight, int]:
    """Of errors the last ended the step. Of "build stopped" and exit codes the first is nearest the cause."""
    is_vague = found.weight is Weight.EXIT or symptoms.is_vague(found.symptom)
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


def _by_step(log: Log, hits: list[Hit]) -> Iterator[tuple[Step, list[Hit]]]:
    starts = [found.start for found in hits]
    for step in steps_of(log, starts[0]) if hits else ():
        if own := hits[bisect_left(starts, step.start) : bisect_left(starts, step.end)]:
            yield step, own
        if step.end > starts[-1]:
            return


def _outside_passed_ctest_runs(log: Log, hits: list[Hit]) -> list[Hit]:
    """CTest can repeat a test until it passes, and can expect one to fail."""
    if not hits or not log.search("% tests passed, 0 tests failed", hits[0].start):
        return hits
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
            # Of thousands of errors of one kind, the rest get the last answer.
            if checks[rule] <= _MAX_CHECKS:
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
    if any(found.symptom.rule == symptoms.REGISTERED_TWICE.rule for found in hits):  # it says why it crashed
        hits = [found for found in hits if found.symptom.rule != symptoms.CRASH.rule]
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
    if symptom.category in _ONE_FOR_A_STEP or symptom.rule in _LINK_ERRORS:
        return symptom.rule, ""
    if symptom.rule == symptoms.COMPILE_ERROR.rule:  # a file's later errors mostly follow from its first
        return symptom.rule, symptom.message.partition(": ")[0]
    return symptom.rule, symptom.subject or (
        "" if symptom.category is Category.DEPENDENCY else symptom.message
    )
