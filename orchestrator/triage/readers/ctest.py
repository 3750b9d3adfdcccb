"""CTest. Its tests are whole programs, so one counts only if its output names nothing finer."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile

from orchestrator.triage.context import last_output, texts, unfinished_test, until
from orchestrator.triage.hit import Hit, Weight, at, failed_test
from orchestrator.triage.log import REACH, Line
from orchestrator.triage.symptoms import CRASH, TIMEOUT

TRIGGER = r"\*\*\*(?:Failed|Exception|Timeout|Not Run)|The following tests FAILED|Errors while running CTest"

_RESULT = re.compile(
    r"Test +#(?P<number>\d+): (?P<name>\S.*?) ?\.*(?:(?P<how>Subprocess \w+|Child \w+|Exit code 0x\w+|Illegal"
    r"|SIG\w+|Bus error)|\*\*\*(?P<word>Failed|Exception|Timeout|Not Run(?! \(Disabled)))"
)
_LISTED = re.compile(r"\s*(?P<number>\d+) - (?P<name>\S.*?) \((?P<word>[^()]+)\)")
_NEXT_ENTRY = r"Start +\d+: |\d+/\d+ Test +#|\d+% tests passed"
_BLANK = re.compile("^$")


def read(line: Line) -> Iterator[Hit]:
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
    own = [each for each in since_its_start if each.stream == result["number"]]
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
        return at(line, Weight.RESULT, TIMEOUT.saying(said), shown, name)
    if unfinished or result["word"] not in ("Failed", "Not Run"):
        return at(line, Weight.RESULT, CRASH.saying(said), shown, name)
    found = failed_test(name, texts(shown), (line.start, line.end))
    return (
        found if found.symptom.explains else replace(found, symptom=found.symptom.saying(f"Failed: {name}"))
    )
