"""Runners that print a failed test's name, and its error under that."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile

from orchestrator.triage import symptoms
from orchestrator.triage.context import texts, until
from orchestrator.triage.hit import Hit, Reader, Weight, at, failed_test, reported_test
from orchestrator.triage.log import Line

_TOTAL = re.compile(r" *([1-9]\d{0,6}) failing$")
_STACK = re.compile(r"\s+at \S")
_TAP = re.compile(r"not ok \d+ (?:- )?(?!.*# (?:TODO|SKIP))(.+)")
_TAP_END = re.compile(r"^(?:not )?ok \d|^# |^1\.\.\d")
_HOOK = re.compile(r' ?"(?:before|after) (?:all|each)" hook.*')

_XUNIT = r"\[FAIL\]|Error Message:|Failed!  - |Test Run Failed|active test run was aborted|error TESTERROR"
_STAMP = re.compile(r"^\[xUnit\.net [\d:.]+\]")
_ANNOUNCED = re.compile(r"\s*(\S.*) \[FAIL\]$")
_VSTEST = re.compile(r"\s*(?:Failed|X|\u2717) +(\S.*?)(?: \[[^\[\]]*\d ?[a-z]+\])?$")
_TERMINAL_LOGGER = re.compile(r"\s*(?:.*error TESTERROR: +)?(\S.*?) \([\d hms<]+\): Error Message: (.*)")
_MESSAGE_END = re.compile(
    r"Stack Trace:|^\s*(?:Passed|Failed|Skipped)[ !]"
    r"|\[(?:FAIL|SKIP)\]$|^Test Run |^Total tests|^##\[|Finished: "
    r"|Standard Output Messages|active test run was aborted"
)

# The bytes of the bullet and of the cross.
_JEST = r"\xe2\x97\x8f |\xe2\x9c\x96 |FAIL [^\n]*\.[cm]?[jt]sx?"
_JEST_TITLE = re.compile(
    r"  \u25cf (?!Console$|Validation Warning|Deprecation Warning)(?P<jest>\S.*)"
    r"| ?FAIL +(?:\S+ +)?\S+\.[cm]?[jt]sx? > (?P<vitest>\S.*)|\s*\u2716 (?P<node>\S.*) \([\d.]+ms\)$"
)
_JEST_FILE = r"FAIL[^\n]*\.[cm]?[jt]sx?|Test Suites: "
_JEST_END = re.compile(r"^\s*(?:[\u25cf\u2716\u2714\u2139\u23af\u25b6]|(?:PASS|FAIL) |Test Suites: |##\[)")

_GO_OR_RUST = r"--- FAIL: |---- \S+ stdout ----|FAIL(?:\x1b\[\d*m)? \[ *[\d.]+s\]"
_GO_MARK = re.compile(r"^\s*(?:--- |=== |FAIL|ok |PASS|##\[)")
_CARGO = re.compile(r"---- (\S+) stdout ----|\s+FAIL \[ *[\d.]+s\] (?:\(.*\) )?\S+ (\S+)$")
_CARGO_END = re.compile(r"^---- \S+ stdout|^\s+(?:PASS|FAIL|Summary) \[|^##\[")
_BACKTRACE = re.compile(r"^\s*(?:stack backtrace:|note: run with|failures:$)")

_LIT_RESULT = re.compile(r"(FAIL|TIMEOUT|UNRESOLVED): [^:]+ :: (\S.*) \(\d+ of \d+\)")
_LIT_END = re.compile(r"^\*{20}$|^[A-Z]+: .* \(\d+ of \d+\)|^Testing Time")


def _mocha(line: Line) -> Iterator[Hit]:
    """The numbered list after "N failing", which most of its reporters print, and TAP."""
    if total := _TOTAL.match(line.text):
        yield at(line, Weight.KNOCK_ON)
        yield from _entries(line, int(total[1]))
    elif tap := _TAP.match(line.text):
        yield reported_test(_HOOK.sub("", tap[1]) or None, line, until(line.after(200), _TAP_END))


def _entries(line: Line, total: int) -> Iterator[Hit]:
    for number in range(1, total + 1):
        head = next(
            (below for below in line.after() if f"{below.text.lstrip()} ".startswith(f"{number}) ")), None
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
        yield reported_test(_HOOK.sub("", title) or None, head, body[depth - 1 :])


def _entry_body(head: Line, number: int) -> list[Line]:
    body: list[Line] = []
    for line in head.after():
        stack_ended = body and _STACK.match(body[-1].text) and not _STACK.match(line.text)
        is_the_next = f"{line.text.lstrip()} ".startswith((f"{number + 1}) ", "npm ", "##["))
        if stack_ended or is_the_next or line.flagged:
            break
        body.append(line)
    return body


def _xunit(line: Line) -> Iterator[Hit]:
    """`dotnet test` and vstest, with xunit's own lines and its console runner."""
    text = _STAMP.sub("", line.text)
    if announced := _ANNOUNCED.match(text):
        yield _xunit_test(announced[1], line, [])
    elif text.strip() == "Error Message:":
        if failed := next(filter(None, (_VSTEST.match(above.text) for above in line.before(2))), None):
            yield _xunit_test(failed[1], line, [])
    elif logged := _TERMINAL_LOGGER.match(text):
        yield _xunit_test(logged[1], line, [logged[2]])
    elif "error TESTERROR" in text or text.lstrip().startswith(("Failed!  - ", "Test Run Failed")):
        yield at(line, Weight.KNOCK_ON)
    elif "The active test run was aborted" in text:
        yield _aborted(line)


def _xunit_test(name: str, line: Line, first: list[str]) -> Hit:
    body = until(line.after(200), _MESSAGE_END)
    message = first + [_STAMP.sub("", text).strip() for text in texts(body)]
    return failed_test(name, message, (line.start, (body or [line])[-1].end))


def _aborted(line: Line) -> Hit:
    """With `--blame`, vstest goes on to name the test."""
    around = texts([*list(line.before(5))[::-1], line, *line.after(80)])
    named = re.search(r"running when the crash occurred: *\n+\s*(\S.*)", "\n".join(around))
    hung = any("inactivity time" in text or "test run timeout" in text for text in around)
    symptom = (symptoms.TIMEOUT if hung else symptoms.CRASH).saying(line.text)
    return at(line, Weight.RESULT, symptom, test=named[1] if named else None)


def _jest(line: Line) -> Iterator[Hit]:
    title = _JEST_TITLE.match(line.text)
    if title and (not title["jest"] or line.log.search(_JEST_FILE)):  # others print bullets too
        name = re.sub(" [\u203a>] ", " ", next(filter(None, title.groups())))
        body = until(line.after(200), _JEST_END)
        yield reported_test(None if name == "Test suite failed to run" else name, line, body)


def _go_or_rust(line: Line) -> Iterator[Hit]:
    if test := re.match(r"\s*--- FAIL: (\S+) \(", line.text):
        # With -v, what a test printed comes before its result.
        body = until(line.after(200), _GO_MARK) or until(line.before(12), _GO_MARK)[::-1]
        yield reported_test(test[1], line, body)
    elif test := _CARGO.match(line.text):
        output = until(line.after(400), _CARGO_END)
        error = list(dropwhile(lambda below: not re.search(r"panicked at|^\s*Error: ", below.text), output))
        result = next((text for text in texts(output) if text.startswith("test result: ")), "")
        if test[2] or (error and "result: ok" not in result):
            yield reported_test(test[1] or test[2], line, until(error[:20], _BACKTRACE))


def _lit(line: Line) -> Iterator[Hit]:
    """LLVM's runner, which runs onnx-mlir's compiler tests."""
    if result := _LIT_RESULT.match(line.text):
        body = until(line.after(), _LIT_END)
        errors = [text for text in texts(body) if re.search(r"error: |Stack dump:|Assertion ", text)]
        found = failed_test(result[2], errors or texts(body), (line.start, (body or [line])[-1].end))
        yield replace(found, symptom=symptoms.TIMEOUT.saying(line.text)) if result[1] == "TIMEOUT" else found


READERS = (
    Reader("mocha", r" \d+ failing|not ok \d+ ", _mocha),
    Reader("xunit", _XUNIT, _xunit),
    Reader("lit", r"(?:FAIL|TIMEOUT|UNRESOLVED): [^\n:]+ :: ", _lit),
    Reader("jest", _JEST, _jest),
    Reader("go_and_rust", _GO_OR_RUST, _go_or_rust),
)
