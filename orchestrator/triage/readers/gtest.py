"""GoogleTest. A failed test's lines stand between its `[ RUN ]` and its `[ FAILED ]`."""

import re
from collections.abc import Iterator

from orchestrator.triage.context import texts, until
from orchestrator.triage.hit import Hit, Weight, at, failed_test
from orchestrator.triage.log import Line

TRIGGER = r"\[  FAILED  \]"

_FAILED = re.compile(r"\[  FAILED  \] (?:([A-Za-z_][\w/]*\.[\w/<>-]+)|(\w+): SetUpTestSuite)?")
_ANY_MARK = re.compile(
    r"\[ +(?:RUN|OK|FAILED|SKIPPED|PASSED|DISABLED) +\]|\[[-=]{10}\]|^##\[(?:section|endgroup"
    r"|warning\](?:RetryHelper|Attempt))"
)
_ASSERTION = re.compile(r"(?::\d+|unknown file): Failure$|(?:\(\d+\)|unknown file): error: ?")


def read(line: Line) -> Iterator[Hit]:
    if not (failed := _FAILED.search(line.text)):
        return
    if not (name := failed[1] or failed[2]):
        yield at(line, Weight.KNOCK_ON)
        return
    # The summary names each test again, with no lines before it. That matters if the log's head is lost.
    body = until(line.before(), _ANY_MARK)[::-1]
    lines = [*texts(body), line.text[: failed.start()]]
    first = next((index for index, text in enumerate(lines) if _ASSERTION.search(text)), len(lines))
    span = (body[0].start if body else line.start, line.end)
    yield failed_test(name, lines[first:] or lines[-8:], span, output=lines[:first])
