"""onnx_test_runner, errors of ONNX that end a program, and the checks of generated documents."""

import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.triage import symptoms
from orchestrator.triage.context import unfinished_test
from orchestrator.triage.hit import Hit, Reader, Weight, at, failed_test
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import diagnose_test

_RUNNER = (
    r"(?:dataitem_request|testcase_request|runner)\.cc:\d+ "
    r"|failed to load:|Dataset:|please fix it|Failed Test Cases:\w"
)

_NAME = r"(?P<name>[\w.-]+)"
_RUNNER_ERRORS = [
    re.compile(pattern)
    for pattern in (
        rf"Model {_NAME} failed to load:(?P<why>.*)",
        rf"\] Test {_NAME} failed:(?P<why>.*)",
        rf"{_NAME}: (?P<why>[a-z ]+)\. Dataset:",
        rf"\[E:[^\]]*(?:dataitem_request|testcase_request|\brunner)\.cc:.*?\] {_NAME}:(?P<why>.+)",
        rf"^test {_NAME} failed, please fix it(?P<why>)",
    )
]

_FATAL = r"failed to legalize operation 'onnx\.|File already exists in database: "

_STALE = (
    r"is different from the checked in version|Generated documents have diffs|documents are not up-to-date: "
    r"|\.md (?:is|are) (?:out of date|stale|not up.to.date)"
)


def _test_runner(line: Line) -> Iterator[Hit]:
    """Its summary leaves out a model that fails to load, so the error lines are read as well."""
    span = (line.start, line.end)
    if line.text.startswith("Failed Test Cases:"):
        for entry in line.text.partition(":")[2].split(","):
            if words := entry.split():
                yield failed_test(_directory(words[0]), [], span, suite="onnx")
    elif error := next(filter(None, (pattern.search(line.text) for pattern in _RUNNER_ERRORS)), None):
        yield failed_test(_directory(error["name"]), [error["why"]], span, suite="onnx")


def _directory(name: str) -> str:
    """The runner prints names without `test_`."""
    return name if name.startswith("test_") else f"test_{name}"


def _fatal_error(line: Line) -> Iterator[Hit]:
    # A test of the compiler quotes the error that it expects.
    if re.search(_FATAL, line.text) and not re.search(r"expected-error|CHECK[\w-]*:", line.text):
        symptom = diagnose_test(line.text)
        found = at(line, Weight.CAUSE, symptom, [line, *line.after(1)])
        unfinished = unfinished_test(line.before()) if "database" in line.text else None
        yield replace(found, test=unfinished[0]) if unfinished else found


def _stale_document(line: Line) -> Iterator[Hit]:
    # A script that would print these words is itself printed before it runs.
    if (stale := re.search(_STALE, line.text)) and not re.search(r"throw new|\becho |\braise ", line.text):
        document = re.search(r"[\w.-]+\.md\b", line.text)
        message = f"{document[0]} {stale[0].removeprefix('.md ')}" if document else stale[0]
        yield at(line, Weight.CAUSE, symptoms.STALE_DOCS.saying(message))


TEST_RUNNER = Reader("onnx_test_runner", _RUNNER, _test_runner)
ERRORS = Reader("onnx_errors", _FATAL, _fatal_error)
GENERATED_DOCS = Reader("generated_docs", _STALE, _stale_document)
