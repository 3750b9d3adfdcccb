"""jest, Vitest and Node's own runner, which print a failed test's title and then its error."""

import re
from collections.abc import Iterator

from orchestrator.triage.context import texts, until
from orchestrator.triage.hit import Hit, failed_test
from orchestrator.triage.log import Line

# The bytes of the bullet and of the cross.
TRIGGER = r"\xe2\x97\x8f |\xe2\x9c\x96 |FAIL [^\n]*\.[cm]?[jt]sx?"

_JEST = re.compile(r"  \u25cf (?!Console$|Validation Warning|Deprecation Warning)(\S.*)")
_VITEST = re.compile(r" ?FAIL +(?:\S+ +)?\S+\.[cm]?[jt]sx? > (\S.*)")
_NODE = re.compile(r"\s*\u2716 (\S.*) \([\d.]+ms\)$")
_JEST_FILE = r"FAIL[^\n]*\.[cm]?[jt]sx?|Test Suites: "
_END = re.compile(r"^\s*(?:[\u25cf\u2716\u2714\u2139\u23af\u25b6]|(?:PASS|FAIL) |Test Suites: |##\[)")
_SOURCE = re.compile(r"\s+(?:at \S|\u276f |>? *\d* ?\|)")


def read(line: Line) -> Iterator[Hit]:
    title = _JEST.match(line.text) or _VITEST.match(line.text) or _NODE.match(line.text)
    if not title or (title.re is _JEST and not line.log.search(_JEST_FILE)):  # others print bullets too
        return
    body = until(line.after(200), _END)
    message = [text.strip() for text in texts(body) if not _SOURCE.match(text)]
    name = None if title[1] == "Test suite failed to run" else re.sub(" [\u203a>] ", " ", title[1])
    yield failed_test(name, message, (line.start, (body or [line])[-1].end))
