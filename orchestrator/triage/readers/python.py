"""Python's tracebacks: an uncaught exception, a fatal error, and the stacks that pytest-timeout dumps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from orchestrator.triage.context import last_output, symptom_of, texts, unfinished_test, until
from orchestrator.triage.hit import Hit, Weight, at, failed_test, joined
from orchestrator.triage.log import Line
from orchestrator.triage.readers.process import death_in
from orchestrator.triage.symptoms import CRASH, EXIT_CODE, TIMEOUT

TRIGGER = r"Traceback \(most recent call last\)|Fatal Python error: |Windows fatal exception: |\+ Timeout \+"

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


def last_exception(lines: Sequence[str]) -> list[str]:
    """The message of the last traceback in these lines."""
    starts = [index for index, text in enumerate(lines) if text.startswith(_TRACEBACK)]
    for index in range(starts[-1] + 1, len(lines)) if starts else ():
        if _FRAMES_END.match(lines[index]):
            return list(lines[index:])
    return []


def read(line: Line) -> Iterator[Hit]:
    if line.text.lstrip().startswith(_TRACEBACK):
        yield from _uncaught(line)
    elif fatal := _FATAL.search(line.text):
        dump = until(line.after(300), _DUMP_END)
        frames = [frame for each in dump if (frame := _TEST_FRAME.search(each.text))]
        unfinished = unfinished_test(chain([line], line.before()))
        test = unfinished[0] if unfinished else frames[0][1] if frames else None
        symptom = TIMEOUT if "+ Timeout +" in line.text else CRASH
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
    if any(each.text.lstrip().startswith(CHAINED) for each in message[-1].after(2)):
        yield Hit(Weight.NOISE, start=span[0], end=span[1])
    elif _OF_A_CHILD.search(raised.text):
        shown = [*last_output(line.before()), raised]
        ending = death_in(raised, line.before()) or at(raised, Weight.EXIT, EXIT_CODE, shown)
        yield replace(ending, start=line.start)
    else:
        found = failed_test(None, texts(message), span, stack=texts(frames))
        is_its_own = found.symptom.explains or _NOT_THE_NETWORK.search(raised.text)
        own = found.symptom.saying(found.symptom.message or raised.text)
        symptom = own if is_its_own else symptom_of([raised]) or own
        text = joined(texts(frames[-4:] + message))
        yield replace(found, weight=Weight.KNOCK_ON, symptom=symptom, text=text)
