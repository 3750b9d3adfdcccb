"""Mocha: the numbered list after "N failing", which most of its reporters print, and TAP."""

import re
from collections.abc import Iterator

from orchestrator.triage.context import texts, until
from orchestrator.triage.hit import Hit, Weight, at, failed_test
from orchestrator.triage.log import Line

TRIGGER = r" \d+ failing|not ok \d+ "

_TOTAL = re.compile(r" *([1-9]\d{0,6}) failing$")
_FRAME = re.compile(r"\s+at \S")
_TAP = re.compile(r"not ok \d+ (?:- )?(?!.*# (?:TODO|SKIP))(.+)")
_TAP_END = re.compile(r"^(?:not )?ok \d|^# |^1\.\.\d")
_HOOK = re.compile(r' ?"(?:before|after) (?:all|each)" hook.*')


def read(line: Line) -> Iterator[Hit]:
    if total := _TOTAL.match(line.text):
        yield at(line, Weight.KNOCK_ON)
        yield from _entries(line, int(total[1]))
    elif tap := _TAP.match(line.text):
        body = until(line.after(200), _TAP_END)
        yield _failure(tap[1], texts(body), (line.start, (body or [line])[-1].end))


def _entries(line: Line, total: int) -> Iterator[Hit]:
    for number in range(1, total + 1):
        head = next(
            (each for each in line.after() if f"{each.text.lstrip()} ".startswith(f"{number}) ")), None
        )
        if head is None:
            return
        body = _entry_body(head, number)
        lines = [head.text.partition(") ")[2], *texts(body)]
        # The title has a line for each level of suite, and ends in a colon.
        depth = next((index for index, text in enumerate(lines[:12]) if text.endswith(":")), 0) + 1
        # Under a suite without a title, only an ONNX test's folder is worth keeping of the levels.
        levels = lines[:depth] if lines[0] or "test_" in "".join(lines[:depth]) else lines[depth - 1 : depth]
        title = " ".join(filter(None, map(str.strip, levels))).removesuffix(":")
        line = (body or [head])[-1]
        yield _failure(title, lines[depth:], (head.start, line.end))


def _entry_body(head: Line, number: int) -> list[Line]:
    body: list[Line] = []
    for line in head.after():
        stack_ended = body and _FRAME.match(body[-1].text) and not _FRAME.match(line.text)
        if (
            stack_ended
            or line.flagged
            or f"{line.text.lstrip()} ".startswith((f"{number + 1}) ", "npm ", "##["))
        ):
            break
        body.append(line)
    return body


def _failure(title: str, lines: list[str], span: tuple[int, int]) -> Hit:
    message = [text.strip() for text in lines if not _FRAME.match(text)]
    return failed_test(_HOOK.sub("", title) or None, message, span, stack=lines)
