"""Maven: its compiler's errors, Surefire's failed tests, and the goal that failed."""

import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.triage.context import symptom_of, texts, until
from orchestrator.triage.hit import Hit, Weight, at, failed_test
from orchestrator.triage.log import Line
from orchestrator.triage.readers.gradle import java_name
from orchestrator.triage.symptoms import (
    COMPILE_ERROR,
    CRASH,
    EXIT_CODE,
    MACHINE,
    NOT_AVAILABLE,
    UNEXPLAINED,
    Rules,
    first_match,
)

_GOAL = r"Failed to execute goal|Non-resolvable (?:parent|import) POM|or one of its dependencies could not be"
TRIGGER = rf"{_GOAL}|<<< (?:FAILURE|ERROR)!|\.(?:java|kt|scala):\[\d+|BUILD FAILURE"

_COMPILER = re.compile(r"\[ERROR\] .*?([\w$-]+\.\w+):\[[\d,]+\] (?:error: )?(.*)")
_TEST = re.compile(
    r"(?!.*Tests run:)(?:\[ERROR\] )?(?P<name>\S.*?)(?:\((?P<suite>[\w$]+(?:\.[\w$]+)+)\))?"
    r"(?: --)? +Time elapsed: .*<<< "
)
_SUITE = re.compile(r"Tests run: .* in ([\w.$]+)$")
_TRACE_END = re.compile(r"^\[(?:INFO|ERROR|WARNING)\]|<<< |^Running |^Results ?:")
_FRAME = re.compile(r"\s+(?:at \S|\.\.\. \d+ )")
_REPORT_END = re.compile(
    r"^\[(?:INFO|WARNING)\]|To see the full stack|^\[ERROR\] -> \[Help|marked build|^Finished: "
)
_COLOUR = r"(?:\x1b\[[\d;]*[mK])*"
_TOTALS = rf"Errors: \d+, Skipped: \d+(?:, {_COLOUR}Flakes: \d+)?{_COLOUR}\r?\n"
_WENT_ON = rf"BUILD SUCCESS|Failures: 0, Errors: 0, Skipped: \d+{_COLOUR}\r?\n"
_RULES: Rules = (
    (NOT_AVAILABLE, r"(?:Could not find artifact|Failure to find) ([\w.-]+:[\w.-]+)|was not found in http"),
    (CRASH, r"forked VM terminated without"),
)


def read(line: Line) -> Iterator[Hit]:
    if test := _TEST.match(line.text):
        totals = line.log.search(_TOTALS, line.end)
        # It passed when it was run again, or it belongs to a build that a test has started.
        passed = totals and "Failures: 0, Errors: 0" in totals.text
        yield at(line, Weight.NOISE) if passed else _failed_test(line, test)
    elif found := _error(line):
        yield replace(found, weight=Weight.NOISE) if line.log.search(_WENT_ON, line.end) else found


def _error(line: Line) -> Hit | None:
    if error := _COMPILER.match(line.text):
        shown = [line, *until(line.after(3), re.compile(r"^(?!(?:\[ERROR\])? +(?:symbol|location|reason))"))]
        symbol = re.search(r"symbol ?: +\w+ (\w+)", "\n".join(texts(shown)))
        compiled = COMPILE_ERROR.saying(f"{error[1]}: {error[2]}", symbol[1] if symbol else error[1])
        return at(line, Weight.CAUSE, first_match(line.text, MACHINE) or compiled, shown)
    if line.text.startswith(("[ERROR]", "[FATAL]")) and re.search(_GOAL, line.text):
        report = [line, *until(line.after(12), _REPORT_END)]
        said = re.sub(
            r"^\[\w+\] +(?:Failed to execute goal .*?on project \S+: )?| -> \[Help \d\]", "", line.text
        )
        # What a goal quotes of a test or a program is not Maven's own fault.
        fetches = re.search(r"(?i)resolv|transfer|download", said)
        if (
            symptom := symptom_of(report, _RULES)
            if fetches
            else first_match("\n".join(texts(report)), MACHINE, _RULES)
        ):
            return at(line, Weight.CAUSE, symptom, report)
        return at(
            line, Weight.KNOCK_ON, (COMPILE_ERROR if "ompil" in said else UNEXPLAINED).saying(said), report
        )
    return at(line, Weight.EXIT, EXIT_CODE) if line.text.endswith("] BUILD FAILURE") else None


def _failed_test(line: Line, test: re.Match[str]) -> Hit:
    name, suite = test["name"], test["suite"]
    if qualified := re.fullmatch(r"((?:[\w$]+\.)*[A-Z][\w$]*)\.(\w.*)", name):
        suite, name = qualified.groups()
    suite = suite or next((found[1] for each in line.before() if (found := _SUITE.search(each.text))), "")
    body = until(line.after(400), _TRACE_END)
    message = [text for text in texts(body) if not _FRAME.match(text)]
    test_name = java_name(suite, name) if suite and suite != name else name
    return failed_test(test_name, message, (line.start, (body or [line])[-1].end))
