"""GoogleTest and CTest."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile

from orchestrator.triage import symptoms
from orchestrator.triage.context import last_output, texts, unfinished_test, until
from orchestrator.triage.hit import Hit, Reader, Weight, at, failed_test
from orchestrator.triage.log import REACH, Line

_FAILED = re.compile(r"\[  FAILED  \] (?:([A-Za-z_][\w/]*\.[\w/<>-]+)|(\w+): SetUpTestSuite)?")
_ANY_MARK = re.compile(
    r"\[ +(?:RUN|OK|FAILED|SKIPPED|PASSED|DISABLED) +\]|\[[-=]{10}\]|^##\[(?:section|endgroup"
    r"|warning\](?:RetryHelper|Attempt))"
)
_ASSERTION = re.compile(r"(?::\d+|unknown file): Failure$|(?:\(\d+\)|unknown file): error: ?")

_CTEST = r"\*\*\*(?:Failed|Exception|Timeout|Not Run)|The following tests FAILED|Errors while running CTest"

_RESULT = re.compile(
    r"Test +#(?P<number>\d+): (?P<name>\S.*?) ?\.*(?:(?P<how>Subprocess \w+|Child \w+|Exit code 0x\w+|Illegal"
    r"|SIG\w+|Bus error)|\*\*\*(?P<word>Failed|Exception|Timeout|Not Run(?! \(Disabled)))"
)
_LISTED = re.compile(r"\s*(?P<number>\d+) - (?P<name>\S.*?) \((?P<word>[^()]+)\)")
_NEXT_ENTRY = r"Start +\d+: |\d+/\d+ Test +#|\d+% tests passed"
_BLANK = re.compile("^$")


def _gtest(line: Line) -> Iterator[Hit]:
    """A failed test's lines stand between its `[ RUN ]` and its `[ FAILED ]`."""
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


def _ctest(line: Line) -> Iterator[Hit]:
    """Its tests are whole programs, so one counts only if its output names nothing finer."""
    if line.text.startswith("The following tests FAILED"):
        for entry in until(line.after(), _BLANK):
            if not (listed := _LISTED.match(entry.text)):
                break
            yield replace(_judge(entry, listed, []), weight=Weight.KNOCK_ON)
    elif "Errors while running CTest" in line.text:
        yield at(line, Weight.EXIT)
    elif result := _RESULT.search(line.text):
        yield _with_output(line, result)
    elif line.text.startswith("***Exception"):  # Windows breaks the line after an exit code
        for previous in line.before(1):
            if result := _RESULT.search(previous.text):
                yield _with_output(line, result)


def _with_output(line: Line, result: re.Match[str]) -> Hit:
    since_its_start = until(line.before(), re.compile(rf"^ *Start +{result['number']}: "))
    own = [other for other in since_its_start if other.stream == result["number"]]
    if own:  # --verbose prints the output before the result
        span = (0, line.start, result["number"])
    else:  # --output-on-failure prints it after
        following = line.log.search(_NEXT_ENTRY, line.end)
        span = (line.end, following.start if following else line.log.size, "")
        lines_back = islice(line.log.lines_before(span[1]), REACH)
        own = list(takewhile(lambda each: each.start >= line.end, lines_back))
    hit = _judge(line, result, own)
    return replace(hit, summary_of=span) if hit.test == result["name"] else hit


def _judge(line: Line, result: re.Match[str], output_back: list[Line]) -> Hit:
    unfinished = unfinished_test(output_back)
    name, shown = unfinished or (result["name"], last_output(output_back))
    shown = [*shown, line]
    said = f"{result['name']}: {line.text[result.end('name') :].strip('. *()')}"
    if result["word"] == "Timeout":
        return at(line, Weight.RESULT, symptoms.TIMEOUT.saying(said), shown, name)
    if unfinished or result["word"] not in ("Failed", "Not Run"):
        return at(line, Weight.RESULT, symptoms.CRASH.saying(said), shown, name)
    found = failed_test(name, texts(shown), (line.start, line.end))
    return (
        found if found.symptom.explains else replace(found, symptom=found.symptom.saying(f"Failed: {name}"))
    )


GTEST = Reader("gtest", r"\[  FAILED  \]", _gtest)
CTEST = Reader("ctest", _CTEST, _ctest)
