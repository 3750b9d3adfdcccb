"""`dotnet test` and vstest, with xunit's own lines and its console runner."""

import re
from collections.abc import Iterator

from orchestrator.triage.context import texts, until
from orchestrator.triage.hit import Hit, Weight, at, failed_test
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import CRASH, TIMEOUT

TRIGGER = r"\[FAIL\]|Error Message:|Failed!  - |Test Run Failed|active test run was aborted|error TESTERROR"

_STAMP = re.compile(r"^\[xUnit\.net [\d:.]+\]")
_ANNOUNCED = re.compile(r"\s*(\S.*) \[FAIL\]$")
_FAILED = re.compile(r"\s*(?:Failed|X|\u2717) +(\S.*?)(?: \[[^\[\]]*\d ?[a-z]+\])?$")
_TERMINAL_LOGGER = re.compile(r"\s*(?:.*error TESTERROR: +)?(\S.*?) \([\d hms<]+\): Error Message: (.*)")
_MESSAGE_END = re.compile(
    r"Stack Trace:|^\s*(?:Passed|Failed|Skipped)[ !]"
    r"|\[(?:FAIL|SKIP)\]$|^Test Run |^Total tests|^##\[|Finished: "
    r"|Standard Output Messages|active test run was aborted"
)


def read(line: Line) -> Iterator[Hit]:
    text = _STAMP.sub("", line.text)
    if announced := _ANNOUNCED.match(text):
        yield _failure(announced[1], line, [])
    elif text.strip() == "Error Message:":
        if failed := next(filter(None, (_FAILED.match(each.text) for each in line.before(2))), None):
            yield _failure(failed[1], line, [])
    elif logged := _TERMINAL_LOGGER.match(text):
        yield _failure(logged[1], line, [logged[2]])
    elif "error TESTERROR" in text or text.lstrip().startswith(("Failed!  - ", "Test Run Failed")):
        yield at(line, Weight.KNOCK_ON)
    elif "The active test run was aborted" in text:
        yield _aborted(line)


def _failure(name: str, line: Line, first: list[str]) -> Hit:
    body = until(line.after(200), _MESSAGE_END)
    message = first + [_STAMP.sub("", text).strip() for text in texts(body)]
    return failed_test(name, message, (line.start, (body or [line])[-1].end))


def _aborted(line: Line) -> Hit:
    """With `--blame`, vstest goes on to name the test."""
    around = texts([*list(line.before(5))[::-1], line, *line.after(80)])
    named = re.search(r"running when the crash occurred: *\n+\s*(\S.*)", "\n".join(around))
    hung = any("inactivity time" in text or "test run timeout" in text for text in around)
    symptom = (TIMEOUT if hung else CRASH).saying(line.text)
    return at(line, Weight.RESULT, symptom, test=named[1] if named else None)
