"""Gradle and Maven: their failed tests, and what they say went wrong."""

import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.triage import symptoms
from orchestrator.triage.context import symptom_of, texts, until
from orchestrator.triage.hit import Hit, Reader, Weight, at, reported_test
from orchestrator.triage.line_kinds import Kind, kind_of, says_why
from orchestrator.triage.log import Line
from orchestrator.triage.readers.process import death_in
from orchestrator.triage.symptoms import Rules, first_match

_GRADLE_TEST = re.compile(r"(?:Gradle Test (?:Run|Executor) [^>]*> )*([\w.$]+) > (.+?) ?FAILED$")
_UNINDENTED = re.compile(r"^\S")
_GRADLE_REPORT_END = re.compile(r"^\* (?:Try|Get more help|Exception is)|^BUILD FAILED")
_MISSING = (
    (symptoms.NOT_AVAILABLE, r"Could not find ([\w.-]+:[\w.-]+)|Plugin \[id: '([\w.-]+)'.* was not found"),
)

_GOAL = r"Failed to execute goal|Non-resolvable (?:parent|import) POM|or one of its dependencies could not be"
_MAVEN = rf"{_GOAL}|<<< (?:FAILURE|ERROR)!|\.(?:java|kt|scala):\[\d+|BUILD FAILURE"

_COMPILER = re.compile(r"\[ERROR\] .*?([\w$-]+\.\w+):\[[\d,]+\] (?:error: )?(.*)")
_TEST = re.compile(
    r"(?!.*Tests run:)(?:\[ERROR\] )?(?P<name>\S.*?)(?:\((?P<suite>[\w$]+(?:\.[\w$]+)+)\))?"
    r"(?: --)? +Time elapsed: .*<<< "
)
_SUITE = re.compile(r"Tests run: .* in ([\w.$]+)$")
_TRACE_END = re.compile(r"^\[(?:INFO|ERROR|WARNING)\]|<<< |^Running |^Results ?:")
_REPORT_END = re.compile(
    r"^\[(?:INFO|WARNING)\]|To see the full stack|^\[ERROR\] -> \[Help|marked build|^Finished: "
)
_COLOUR = r"(?:\x1b\[[\d;]*[mK])*"
_TOTALS = rf"Errors: \d+, Skipped: \d+(?:, {_COLOUR}Flakes: \d+)?{_COLOUR}\r?\n"
_WENT_ON = rf"BUILD SUCCESS|Failures: 0, Errors: 0, Skipped: \d+{_COLOUR}\r?\n"
_RULES: Rules = (
    (
        symptoms.NOT_AVAILABLE,
        r"(?:Could not find artifact|Failure to find) ([\w.-]+:[\w.-]+)|was not found in http",
    ),
    (symptoms.CRASH, r"forked VM terminated without"),
)


def _gradle(line: Line) -> Iterator[Hit]:
    if failed := _GRADLE_TEST.match(line.text):
        yield reported_test(java_name(failed[1], failed[2]), line, until(line.after(400), _UNINDENTED))
    elif line.text.startswith("* What went wrong:") and (report := until(line.after(40), _GRADLE_REPORT_END)):
        yield replace(_went_wrong(line, report), end=report[-1].end)


def java_name(class_name: str, method: str) -> str:
    """`Class.method`, and after it the parameters' label, if there is one."""
    without_types = re.sub(r"^([^ (]+)\([^)]*\)", r"\1", method)
    return f"{class_name.rpartition('.')[2]}.{without_types}"


def _went_wrong(line: Line, report: list[Line]) -> Hit:
    if symptom := symptom_of(report, _MISSING):
        return at(line, Weight.CAUSE, symptom, report)
    if death := next(filter(None, (death_in(other, line.before()) for other in report)), None):
        return death
    of_tests = any(re.search(r"failing tests|task '[\w:]*[Tt]est'", other.text) for other in report)
    # Each reason stands under the one that it explains. The last may only point to a tool's output.
    reasons = [below for below in report if below.text.lstrip().startswith("> ") or _is_an_error(below)]
    if reasons and not of_tests and kind_of(reasons[-1]) > Kind.ECHO and says_why(reasons[-1].text):
        # Of a tool's own errors, the first counts.
        reason = next(filter(_is_an_error, reasons), reasons[-1])
        return at(line, Weight.KNOCK_ON, symptoms.CONFIGURE_ERROR.saying(reason.text.lstrip("> ")), report)
    symptom = (symptoms.UNEXPLAINED if of_tests else symptoms.BUILD_STOPPED).saying(report[0].text)
    return at(line, Weight.KNOCK_ON, symptom, report)


def _is_an_error(line: Line) -> bool:
    return line.text.lstrip().lower().startswith("error: ")


def _maven(line: Line) -> Iterator[Hit]:
    if test := _TEST.match(line.text):
        totals = line.log.search(_TOTALS, line.end)
        # It passed when it was run again, or it belongs to a build that a test has started.
        passed = totals and "Failures: 0, Errors: 0" in totals.text
        yield at(line, Weight.NOISE) if passed else _surefire_test(line, test)
    elif found := _maven_error(line):
        yield replace(found, weight=Weight.NOISE) if line.log.search(_WENT_ON, line.end) else found


def _maven_error(line: Line) -> Hit | None:
    if error := _COMPILER.match(line.text):
        shown = [line, *until(line.after(3), re.compile(r"^(?!(?:\[ERROR\])? +(?:symbol|location|reason))"))]
        symbol = re.search(r"symbol ?: +\w+ (\w+)", "\n".join(texts(shown)))
        compiled = symptoms.COMPILE_ERROR.saying(f"{error[1]}: {error[2]}", symbol[1] if symbol else error[1])
        return at(line, Weight.CAUSE, first_match(line.text, symptoms.MACHINE) or compiled, shown)
    if line.text.startswith(("[ERROR]", "[FATAL]")) and re.search(_GOAL, line.text):
        report = [line, *until(line.after(12), _REPORT_END)]
        said = re.sub(
            r"^\[\w+\] +(?:Failed to execute goal .*?on project \S+: )?| -> \[Help \d\]", "", line.text
        )
        # What a goal quotes of a test or a program is not Maven's own fault.
        fetches = re.search(r"(?i)resolv|transfer|download", said)
        tables = (_RULES, symptoms.MACHINE, symptoms.DOWNLOAD) if fetches else (symptoms.MACHINE, _RULES)
        if symptom := first_match("\n".join(texts(report)), *tables):
            return at(line, Weight.CAUSE, symptom, report)
        symptom = symptoms.COMPILE_ERROR if "ompil" in said else symptoms.UNEXPLAINED
        return at(line, Weight.KNOCK_ON, symptom.saying(said), report)
    return at(line, Weight.EXIT, symptoms.EXIT_CODE) if line.text.endswith("] BUILD FAILURE") else None


def _surefire_test(line: Line, test: re.Match[str]) -> Hit:
    name, suite = test["name"], test["suite"]
    if qualified := re.fullmatch(r"((?:[\w$]+\.)*[A-Z][\w$]*)\.(\w.*)", name):
        suite, name = qualified.groups()
    suite = suite or next((found[1] for above in line.before() if (found := _SUITE.search(above.text))), "")
    test_name = java_name(suite, name) if suite and suite != name else name
    return reported_test(test_name, line, until(line.after(400), _TRACE_END))


GRADLE = Reader("gradle", r" > [^\n]*FAILED|\* What went wrong:", _gradle)
MAVEN = Reader("maven", _MAVEN, _maven)
