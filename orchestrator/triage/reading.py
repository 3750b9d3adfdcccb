"""The failures in a file, and in all that a failed run left behind."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from orchestrator.errors import UsageError
from orchestrator.pipelines.evidence import Evidence, FailedStep, FailedTest
from orchestrator.playbook.failures import KnownFailure
from orchestrator.redaction import printable
from orchestrator.triage import symptoms
from orchestrator.triage.explaining import Output
from orchestrator.triage.failures import deduplicate, to_failure
from orchestrator.triage.filtering import causes_of_a_step, filter_hits
from orchestrator.triage.hit import Hit, Weight, failed_test
from orchestrator.triage.log import Log, open_utf8
from orchestrator.triage.merging import merged
from orchestrator.triage.model import Failure
from orchestrator.triage.names import Names
from orchestrator.triage.readers import conformance, junit, pytest
from orchestrator.triage.scanning import scan
from orchestrator.triage.steps import Step, job_passed

log = logging.getLogger(__name__)

_MAX_ERRORS = 50


def read_log(
    source: Path | IO[bytes], name: str, *, known: Sequence[KnownFailure] = (), op_names: Iterable[str] = ()
) -> list[Failure]:
    """The failures in a log or a JUnit file. One that shows no failure yields none."""
    names = Names(op_names)
    with open_utf8(source) as file:
        file.seek(0)
        if junit.is_junit(file.read(4096)):
            hits, lines = list(junit.read_file(file, name)), {}
        else:
            text = Log(file)
            hits = [] if job_passed(text) else filter_hits(text, scan(text))
            lines = text.line_numbers(found.start for found in hits)
    return deduplicate(_to_failures(hits, names, known, lines, log=printable(name)))


def read_evidence(
    evidence: Evidence, *, known: Sequence[KnownFailure] = (), op_names: Iterable[str] = ()
) -> list[Failure]:
    """The failures of a failed run, each once however many sources show it. Never empty."""
    names = Names(op_names)
    by_step = [deduplicate(_of_step(step, names, known)) for step in evidence.steps]
    results = [
        *_to_failures(map(_of_result, evidence.tests), names, known, {}, log="test results"),
        *(failure for path in evidence.junit_files for failure in _of_junit(path, names, known)),
        *(_of_conformance(evidence.conformance_file, names, known) if evidence.conformance_file else ()),
    ]
    failures = merged(by_step, deduplicate(results))
    nothing = failed_test(None, ["The run failed, and left no log or error that says why."])
    return failures or [to_failure(nothing, names)]


def holds_failure(junit_file: Path) -> bool:
    """Also true for a file that is cut short or cannot be read."""
    return next(_of_junit(junit_file, Names(()), ()), None) is not None


def is_transient(failures: Sequence[Failure]) -> bool:
    """Whether a re-queue can turn the run green: one real failure would only fail again."""
    return bool(failures) and all(failure.transient for failure in failures)


def _to_failures(
    hits: Iterable[Hit],
    names: Names,
    known: Sequence[KnownFailure],
    lines: dict[int, int],
    **place: str | bool,
) -> Iterator[Failure]:
    seen = set()
    for found in _drained(hits) if isinstance(hits, list) else hits:
        if (content := hash((found.test, found.symptom, found.text))) not in seen:
            seen.add(content)
            failure = to_failure(found, names, known)
            yield failure.model_copy(update={"line": lines.get(found.start), **place}).compact()


def _drained(hits: list[Hit]) -> Iterator[Hit]:
    """Each hit's memory goes to its failure."""
    hits.reverse()
    while hits:
        yield hits.pop()


def _of_step(step: FailedStep, names: Names, known: Sequence[KnownFailure]) -> Iterator[Failure]:
    hits: list[Hit] = []
    lines: dict[int, int] = {}
    errors, stopped_early = list(step.errors), False
    try:
        if step.log:
            with open_utf8(step.log) as file:
                text = Log(file)
                hits = filter_hits(text, scan(text)) or [_unexplained(text)]
                lines = text.line_numbers(found.start for found in hits)
                stopped_early = bool(text.search(pytest.STOPPED_EARLY))
                # The service copies errors from the log, and without their context they mislead.
                errors = [error for error in errors[:_MAX_ERRORS] if not _is_copied(error, text)]
    except OSError as error:
        log.warning("Cannot read the log of %s: %s", step.name, error.strerror)
    stated = [replace(found, start=-1) for error in errors for found in _of_error(error)]
    if any(found.text for found in hits):
        stated = [found for found in stated if found.weight > Weight.EXIT]
    hits = causes_of_a_step([found for found in hits if found.text or found.test] + stated)
    name = printable(step.name)
    hits = hits or [Hit(Weight.EXIT, symptoms.EXIT_CODE)]
    url = printable(step.url)
    return _to_failures(
        hits, names, known, lines, log=name, step=name, url=url, stopped_the_rest=stopped_early
    )


def _unexplained(text: Log) -> Hit:
    """For a step that is known to have failed, when no reader has found anything."""
    last = next(text.lines_before(text.size), None)
    found = Hit(Weight.EXIT, symptoms.EXIT_CODE, start=last.start if last else 0)
    return Output(text, Step(0, text.size, is_over=False)).explain(found)


def _is_copied(error: str, text: Log) -> bool:
    start = re.match(r"[ -~]{8,160}", error.strip())
    return bool(start and text.search(rf"##\[error\]{re.escape(start[0])}"))


def _of_error(error: str) -> list[Hit]:
    text = Log.of_text(f"##[error]{error.strip()}\n")
    return filter_hits(text, scan(text))


def _of_result(test: FailedTest) -> Hit:
    found = failed_test(test.name or None, test.message.splitlines(), stack=test.stack.splitlines())
    if not found.symptom.explains and test.stack:
        fuller = junit.failure_of(found.test, test.message.splitlines(), test.stack.splitlines())
        found = fuller if fuller.symptom.explains or not found.text else found
    return replace(found, reader="results")


def _of_junit(path: Path, names: Names, known: Sequence[KnownFailure]) -> Iterator[Failure]:
    try:
        with open_utf8(path) as file:
            hits = list(junit.read_file(file, path.name))
    except (OSError, UsageError) as error:
        hits = [failed_test(None, [f"Cannot read {path.name}: {error}"])]
    return _to_failures(hits, names, known, {}, log=printable(path.name))


def _of_conformance(path: Path, names: Names, known: Sequence[KnownFailure]) -> Iterator[Failure]:
    for found, result in conformance.read_file(path):
        failure = to_failure(found, names, known).model_copy(update={"log": "conformance"})
        if result:
            atol = {"suggested_atol": result.suggested_atol} if result.suggested_atol else {}
            diagnosis = {"cause": result.cause, "kernel": result.kernel, "numbers": failure.numbers | atol}
            failure = failure.model_copy(update=diagnosis)
        yield failure
