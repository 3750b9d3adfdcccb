"""What Azure Pipelines and GitHub Actions say of a step or a job, and what the machine says of its disk."""

import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.triage import symptoms
from orchestrator.triage.context import last_output, symptom_of, unfinished_test
from orchestrator.triage.hit import Hit, Reader, Weight, at
from orchestrator.triage.line_kinds import ENDING
from orchestrator.triage.log import Line
from orchestrator.triage.readers.process import death_in, stopped
from orchestrator.triage.symptoms import Symptom, diagnose_test, first_match

_LOST = (
    r"We stopped hearing from agent|lost communication with the server"
    r"|(?:agent|runner) has received a shutdown"
    r"|agent did not (?:connect|renew)|job was not acquired by Runner|job has been abandoned"
    r"|request to deprovision|was abandoned due to an infra|pod failed to come online|Error Type: Disconnect"
)
_TOO_LONG = (
    r"ran longer than the maximum time|exceeded the maximum execution time|The task has timed out"
    r"|The action (?:'[^\n]*' )?has timed out"
)
_NO_AGENT = r"No agent found in pool|No hosted parallelism|No image label found"
_TRIGGER = (
    rf"##\[error\]|::error[ :]|task\.logissue type=error|{_LOST}"
    rf"|{_TOO_LONG}|{_NO_AGENT}|{ENDING}|{symptoms.DISK_FULL_WORDS}"
)

_OF_THE_JOB = (
    (symptoms.LOST_AGENT, _LOST),
    (symptoms.TIMEOUT, _TOO_LONG),
    (symptoms.BROKEN_MACHINE, _NO_AGENT),
)
_SENTENCE = re.compile(r"(?:^\s*(?:X )?|: |\] ?)(?:The|We|No|An|Received) ")
_EXIT = re.compile(
    r"(?i)exit(?:ed)?(?: with)?(?: exit| error)? (?:code|status):? '?(?!0\b)-?\d"
    r"|return code:? -?[1-9]|wrote one or more lines|container implementation failed"
)
_PASSED = re.compile(r"code:? '?0\b")
# An annotation of a test or of a line of source may quote any words.
_OF_THE_CODE = re.compile(r"(?i)\btests?\b(?! (?:results?|run))|assert|^\s*[^\s:]+\.\w+[:(]\d")
_CANCELLED = re.compile(r"(?i)(?:operation|task) (?:was|will be) cancell?ed|(?:job|build|run) was cancell?ed")


def _read(line: Line) -> Iterator[Hit]:
    text = line.text
    if text.startswith(("##[warning]", "+ ")):
        return
    # A test's title or a commit message may quote the service.
    if (line.flagged or _SENTENCE.search(text)) and (symptom := first_match(text, _OF_THE_JOB)):
        found = stopped(line, symptom, line.before()) if symptom.rule == symptoms.TIMEOUT.rule else None
        # Without the service's mark, a script may only be printing these words.
        weight = Weight.CAUSE if symptom.transient and not line.flagged else Weight.RESULT
        yield replace(found or at(line, weight, symptom), weight=weight)
    elif re.search(symptoms.DISK_FULL_WORDS, text):
        if not re.search(r"(?i)\bwarn|\b(?:echo|grep) |PASSED|\.\.\. ok|\u2714|\u2713", text):
            yield at(line, Weight.CAUSE, symptoms.DISK_FULL.saying(text))
    elif (line.flagged and _EXIT.search(text)) or (re.search(ENDING, text) and not _PASSED.search(text)):
        yield death_in(line, line.before()) or _ending(line, symptoms.EXIT_CODE.saying(text))
    elif line.flagged and _CANCELLED.search(text):
        yield _ending(line, symptoms.CANCELLED.saying(text))
    elif line.flagged and text:
        yield _flagged(line)


def _ending(line: Line, symptom: Symptom) -> Hit:
    """A step's end that explains nothing. If a test was running, that test ended the process."""
    if unfinished := unfinished_test(line.before()):
        test, shown = unfinished
        symptom = (
            symptom
            if symptom.rule == symptoms.CANCELLED.rule
            else symptoms.UNFINISHED.saying(symptom.message)
        )
        return at(line, Weight.CAUSE, symptom, [*shown, line], test)
    return at(line, Weight.EXIT, symptom, [*last_output(line.before()), line])


def _flagged(line: Line) -> Hit:
    symptom = diagnose_test(line.text)
    if (not symptom.explains or symptom.rule == symptoms.TIMEOUT.rule) and not _OF_THE_CODE.search(line.text):
        symptom = symptom_of([line]) or symptom
    if symptom.rule == symptoms.TIMEOUT.rule:
        return stopped(line, symptom, line.before())
    return at(line, Weight.KNOCK_ON, symptom.saying(line.text), [*last_output(line.before(), 4), line])


READER = Reader("service", _TRIGGER, _read)
