"""Python's unittest, which ONNX's BackendTest runs on."""

import re
from collections.abc import Iterator

from orchestrator.triage.context import texts, until
from orchestrator.triage.hit import Hit, Weight, at, failed_test
from orchestrator.triage.log import Line
from orchestrator.triage.readers.python import last_exception

TRIGGER = (
    r"(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?:\x1b\[[\d;]*m)*(?: \[[\d.]+s\])?: \S+ \("
    r"|\.\.\. (?:FAIL|ERROR)|FAILED(?:\x1b\[0m)? \("
)

_HEADER = re.compile(
    r"(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: (?P<name>[\w.-]+) \((?P<suite>[\w.-]+)\)"
)
_PROGRESS = re.compile(r"(?P<name>test[\w-]*) \((?P<suite>[\w.-]+)\) \.\.\. (?:FAIL|ERROR)\b")
_SECTION_END = re.compile(r"^={20,}$|^Ran \d+ tests? in |^##\[")
_MESSAGE_END = re.compile(r"-{20,}$|Std(?:out|err):$")
_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")


def read(line: Line) -> Iterator[Hit]:
    if header := _HEADER.match(line.text):
        body = until(line.after(), _SECTION_END)
        if not any(each.text.startswith(("-----", "=====")) for each in (*line.before(1), *body[:2])):
            return
        lines = texts(body)
        message = last_exception(lines)
        end = next((index for index, text in enumerate(message) if _MESSAGE_END.match(text)), len(message))
        span = (line.start, body[-1].end if body else line.end)
        yield failed_test(_name(header), message[:end], span, suite=header["suite"], stack=lines)
    elif (progress := _PROGRESS.match(line.text)) and _name(progress):
        yield failed_test(progress["name"], [], (line.start, line.end), suite=progress["suite"])
    elif re.match(r"FAILED \((?:failures|errors|unexpected successes)=", line.text):
        yield at(line, Weight.KNOCK_ON)


def _name(header: re.Match[str]) -> str | None:
    if "_FailedTest" in header["suite"]:  # a module that could not be imported
        return None
    if header["name"] in _FIXTURES:
        return f"{header['suite'].rpartition('.')[2]}.{header['name']}"
    return header["name"]
