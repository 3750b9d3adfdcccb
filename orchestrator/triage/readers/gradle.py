"""Gradle: failed JUnit tests, and what it says went wrong."""

import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.triage.context import symptom_of, texts, until
from orchestrator.triage.hit import Hit, Weight, at, failed_test
from orchestrator.triage.line_kinds import Kind, kind_of, says_why
from orchestrator.triage.log import Line
from orchestrator.triage.readers.process import death_in
from orchestrator.triage.symptoms import BUILD_STOPPED, CONFIGURE_ERROR, NOT_AVAILABLE, UNEXPLAINED

TRIGGER = r" > [^\n]*FAILED|\* What went wrong:"

_FAILED = re.compile(r"(?:Gradle Test (?:Run|Executor) [^>]*> )*([\w.$]+) > (.+?) ?FAILED$")
_UNINDENTED = re.compile(r"^\S")
_FRAME = re.compile(r"\s+(?:at \S|\.\.\. \d+ more)")
_REPORT_END = re.compile(r"^\* (?:Try|Get more help|Exception is)|^BUILD FAILED")
_MISSING = ((NOT_AVAILABLE, r"Could not find ([\w.-]+:[\w.-]+)|Plugin \[id: '([\w.-]+)'.* was not found"),)


def read(line: Line) -> Iterator[Hit]:
    if failed := _FAILED.match(line.text):
        body = until(line.after(400), _UNINDENTED)
        message = [text.strip() for text in texts(body) if not _FRAME.match(text)]
        yield failed_test(java_name(failed[1], failed[2]), message, (line.start, (body or [line])[-1].end))
    elif line.text.startswith("* What went wrong:") and (report := until(line.after(40), _REPORT_END)):
        yield replace(_went_wrong(line, report), end=report[-1].end)


def java_name(class_name: str, method: str) -> str:
    """`Class.method`, and after it the parameters' label, if there is one."""
    return (
        f"{class_name.rpartition('.')[2]}.{re.sub(r'^([^ (]+)[(][^)]*[)]', lambda found: found[1], method)}"
    )


def _went_wrong(line: Line, report: list[Line]) -> Hit:
    if symptom := symptom_of(report, _MISSING):
        return at(line, Weight.CAUSE, symptom, report)
    if death := next(filter(None, (death_in(each, line.before()) for each in report)), None):
        return death
    of_tests = any(re.search(r"failing tests|task '[\w:]*[Tt]est'", each.text) for each in report)
    # Each reason stands under the one that it explains. The last may only point to a tool's output.
    reasons = [each for each in report if each.text.lstrip().startswith("> ")]
    if reasons and not of_tests and kind_of(reasons[-1]) > Kind.ECHO and says_why(reasons[-1].text):
        return at(line, Weight.KNOCK_ON, CONFIGURE_ERROR.saying(reasons[-1].text.lstrip("> ")), report)
    symptom = (UNEXPLAINED if of_tests else BUILD_STOPPED).saying(report[0].text)
    return at(line, Weight.KNOCK_ON, symptom, report)
