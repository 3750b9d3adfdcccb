"""Python's tracebacks and fatal errors, and unittest, which ONNX's BackendTest runs on."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from orchestrator.triage import symptoms
from orchestrator.triage.context import symptom_of, texts, unfinished_test, until
from orchestrator.triage.hit import Hit, Reader, Weight, at, failed_test, joined
from orchestrator.triage.log import Line
from orchestrator.triage.readers.process import death_in

_TRIGGER = r"Traceback \(most recent call last\)|Fatal Python error: |Windows fatal exception: |\+ Timeout \+"

CHAINED = ("During handling of the above", "The above exception was")

_TRACEBACK = "Traceback (most recent call last)"
_FATAL = re.compile(r"Fatal Python error: .*|Windows fatal exception: (?!code 0x8).*|\+ Timeout \++$")
_TEST_FRAME = re.compile(r'File ".*", line \d+,? in (test\w*)$')
_DUMP_END = re.compile(r"^Extension modules|^##\[|\+ Timeout \+")
_FRAMES_END = re.compile(r"^[A-Za-z_][\w.]*(?::|$)")
_MESSAGE_END = re.compile(
    r"^(?! |$|\(shapes|Not equal|Arrays are|Mismatch|Max |Output \d|Items are|First \d)"
)
# These quote whatever the script looked at. A server that refuses is mostly one that it started.
_NOT_THE_NETWORK = re.compile(r"Assert|^\s*(?:Key|Name|Attribute|Type|Syntax|ConnectionRefused)Error")
_OF_A_CHILD = re.compile(r"CalledProcessError|returned non-zero exit status")

_UNITTEST = (
    r"(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?:\x1b\[[\d;]*m)*(?: \[[\d.]+s\])?: \S+ \("
    r"|\.\.\. (?:FAIL|ERROR)|FAILED(?:\x1b\[0m)? \("
)

_HEADER = re.compile(
    r"(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: (?P<name>[\w.-]+) \((?P<suite>[\w.-]+)\)"
)
_PROGRESS = re.compile(r"(?P<name>test[\w-]*) \((?P<suite>[\w.-]+)\) \.\.\. (?:FAIL|ERROR)\b")
_SECTION_END = re.compile(r"^={20,}$|^Ran \d+ tests? in |^##\[")
_CAPTURED = re.compile(r"-{20,}$|Std(?:out|err):$")
_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")


def last_exception(lines: Sequence[str]) -> list[str]:
    """The message of the last traceback in these lines."""
    starts = [index for index, text in enumerate(lines) if text.startswith(_TRACEBACK)]
    for index in range(starts[-1] + 1, len(lines)) if starts else ():
        if _FRAMES_END.match(lines[index]):
            return list(lines[index:])
    return []


def _traceback(line: Line) -> Iterator[Hit]:
    if line.text.lstrip().startswith(_TRACEBACK):
        yield from _uncaught(line)
    elif fatal := _FATAL.search(line.text):
        dump = until(line.after(300), _DUMP_END)
        frames = [frame for below in dump if (frame := _TEST_FRAME.search(below.text))]
        unfinished = unfinished_test(chain([line], line.before()))
        test = unfinished[0] if unfinished else next((frame[1] for frame in frames), None)
        symptom = symptoms.TIMEOUT if "+ Timeout +" in line.text else symptoms.CRASH
        yield at(line, Weight.CAUSE, symptom.saying(fatal[0].strip("+ ")), [line, *dump[:8]], test)


def _uncaught(line: Line) -> Iterator[Hit]:
    """Scripts log exceptions and carry on, so one weighs less than a tool's error."""
    indent = len(line.text) - len(line.text.lstrip())
    frames: list[Line] = []
    for raised in line.after(400):
        if _FRAMES_END.match(raised.text[indent:]):
            break
        frames.append(raised)
    else:
        return
    message = [raised, *until(raised.after(20), _MESSAGE_END)] if "Assert" in raised.text else [raised]
    span = (line.start, message[-1].end)
    if any(below.text.lstrip().startswith(CHAINED) for below in message[-1].after(2)):
        yield Hit(Weight.NOISE, start=span[0], end=span[1])
    elif _OF_A_CHILD.search(raised.text):
        ending = death_in(raised, line.before()) or at(raised, Weight.EXIT, symptoms.EXIT_CODE)
        yield replace(ending, start=line.start)
    else:
        found = failed_test(None, texts(message), span, stack=texts(frames))
        is_its_own = found.symptom.explains or _NOT_THE_NETWORK.search(raised.text)
        own = found.symptom.saying(found.symptom.message or raised.text)
        symptom = own if is_its_own else symptom_of([raised]) or own
        text = joined(texts(frames[-4:] + message))
        yield replace(found, weight=Weight.KNOCK_ON, symptom=symptom, text=text)


def _unittest(line: Line) -> Iterator[Hit]:
    if header := _HEADER.match(line.text):
        body = until(line.after(), _SECTION_END)
        if not any(near.text.startswith(("-----", "=====")) for near in (*line.before(1), *body[:2])):
            return
        lines = texts(body)
        message = last_exception(lines)
        end = next((index for index, text in enumerate(message) if _CAPTURED.match(text)), len(message))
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


TRACEBACKS = Reader("python", _TRIGGER, _traceback)
UNITTEST = Reader("unittest", _UNITTEST, _unittest)
