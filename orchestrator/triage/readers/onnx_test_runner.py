"""ONNX Runtime's C++ runner, which prints test names without `test_`.

It leaves a model that fails to load out of its summary, so the error lines are read as well.
"""

import re
from collections.abc import Iterator

from orchestrator.triage.hit import Hit, failed_test
from orchestrator.triage.log import Line

TRIGGER = (
    r"(?:dataitem_request|testcase_request|runner)\.cc:\d+ "
    r"|failed to load:|Dataset:|please fix it|Failed Test Cases:\w"
)

_NAME = r"(?P<name>[\w.-]+)"
_ERRORS = [
    re.compile(pattern)
    for pattern in (
        rf"Model {_NAME} failed to load:(?P<why>.*)",
        rf"\] Test {_NAME} failed:(?P<why>.*)",
        rf"{_NAME}: (?P<why>[a-z ]+)\. Dataset:",
        rf"\[E:[^\]]*(?:dataitem_request|testcase_request|\brunner)\.cc:.*?\] {_NAME}:(?P<why>.+)",
        rf"^test {_NAME} failed, please fix it(?P<why>)",
    )
]


def read(line: Line) -> Iterator[Hit]:
    span = (line.start, line.end)
    if line.text.startswith("Failed Test Cases:"):
        for entry in line.text.partition(":")[2].split(","):
            if words := entry.split():
                yield failed_test(_directory(words[0]), [], span, suite="onnx")
    elif error := next(filter(None, (pattern.search(line.text) for pattern in _ERRORS)), None):
        yield failed_test(_directory(error["name"]), [error["why"]], span, suite="onnx")


def _directory(name: str) -> str:
    return name if name.startswith("test_") else f"test_{name}"
