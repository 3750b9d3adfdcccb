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
from orchestrator.triage.describing import describe, once_each
from orchestrator.triage.finding import Finding, Weight, failed_test
from orchestrator.triage.log import Log, open_utf8
from orchestrator.triage.merging import merged
from orchestrator.triage.model import Failure
from orchestrator.triage.names import Names
from orchestrator.triage.readers import conformance, junit, pytest
from orchestrator.triage.scanning import last_lines, scan
from orchestrator.triage.sifting import causes_of_a_step, sift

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
            findings, lines = list(junit.read_file(file, name)), {}
        else:
            text = Log(file)
            findings = sift(text, scan(text))
            lines = text.line_numbers(found.start for found in findings)
    return once_each(_described(findings, names, known, lines, log=printable(name)))


def read_evidence(
    evidence: Evidence, *, known: Sequence[KnownFailure] = (), op_names: Iterable[str] = ()
) -> list[Failure]:
    """The failures of a failed run, each once however many sources show it. Never empty."""
    names = Names(op_names)
    by_step = [once_each(_of_step(step, names, known)) for step in evidence.steps]
    results = [
        *_described(map(_of_result, evidence.tests), names, known, {}, log="test results"),
        *(failure for path in evidence.junit_files for failure in _of_junit(path, names, known)),
        *(_of_conformance(evidence.conformance_file, names, known) if evidence.conformance_file else ()),
    ]
    failures = merged(by_step, once_each(results))
    nothing = failed_test(None, ["The run failed, and left no log or error that says why."])
    return failures or [describe(nothing, names)]


def is_transient(failures: Sequence[Failure]) -> bool:
    """Whether a re-queue can turn the run green: one real failure would only fail again."""
    return bool(failures) and all(failure.transient for failure in failures)


def _described(
    findings: Iterable[Finding],
    names: Names,
    known: Sequence[KnownFailure],
    lines: dict[int, int],
    **place: str | bool,
) -> Iterator[Failure]:
    seen = set()
    for found in findings:
        if (content := (found.test, found.symptom, found.text)) not in seen:
            seen.add(content)
            yield describe(found, names, known).model_copy(update={"line": lines.get(found.start), **place})


def _of_step(step: FailedStep, names: Names, known: Sequence[KnownFailure]) -> Iterator[Failure]:
    findings: list[Finding] = []
    lines: dict[int, int] = {}
    errors, stopped_early = list(step.errors), False
    try:
        if step.log:
            with open_utf8(step.log) as file:
                text = Log(file)
                findings = sift(text, scan(text)) or [last_lines(text)]
                lines = text.line_numbers(found.start for found in findings)
                stopped_early = bool(text.search(pytest.STOPPED_EARLY))
                # The service copies errors from the log, and without their context they mislead.
                errors = [error for error in errors[:_MAX_ERRORS] if not _is_copied(error, text)]
    except OSError as error:
        log.warning("Cannot read the log of %s: %s", step.name, error.strerror)
    stated = [replace(found, start=-1) for error in errors for found in _of_error(error)]
    if any(found.text for found in findings):
        stated = [found for found in stated if found.weight > Weight.EXIT]
    findings = causes_of_a_step([found for found in findings if found.text or found.test] + stated)
    name = printable(step.name)
    findings = findings or [Finding(Weight.EXIT, symptoms.EXIT_CODE)]
    url = printable(step.url)
    return _described(
        findings, names, known, lines, log=name, step=name, url=url, stopped_the_rest=stopped_early
    )


def _is_copied(error: str, text: Log) -> bool:
    start = re.match(r"[ -~]{8,160}", error.strip())
    return bool(start and text.search(rf"##\[error\]{re.escape(start[0])}"))


def _of_error(error: str) -> list[Finding]:
    text = Log.of_text(f"##[error]{error.strip()}\n")
    return sift(text, scan(text))


def _of_result(test: FailedTest) -> Finding:
    found = failed_test(test.name or None, test.message.splitlines(), stack=test.stack.splitlines())
    if not found.symptom.explains and test.stack:
        fuller = junit.failure_of(found.test, test.message.splitlines(), test.stack.splitlines())
        found = fuller if fuller.symptom.explains or not found.text else found
    return replace(found, reader="results")


def _of_junit(path: Path, names: Names, known: Sequence[KnownFailure]) -> Iterator[Failure]:
    try:
        with open_utf8(path) as file:
            findings = list(junit.read_file(file, path.name))
    except (OSError, UsageError) as error:
        findings = [failed_test(None, [f"Cannot read {path.name}: {error}"])]
    return _described(findings, names, known, {}, log=printable(path.name))


def _of_conformance(path: Path, names: Names, known: Sequence[KnownFailure]) -> Iterator[Failure]:
    for found, result in conformance.read_file(path):
        failure = describe(found, names, known).model_copy(update={"log": "conformance"})
        if result:
            atol = {"suggested_atol": result.suggested_atol} if result.suggested_atol else {}
            failure = failure.model_copy(update={"cause": result.cause, "numbers": failure.numbers | atol})
        yield failure
