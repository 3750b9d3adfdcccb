"""A process that died or was stopped, as shells, runtimes and sanitizers report it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from orchestrator.triage import symptoms
from orchestrator.triage.context import last_output, texts, unfinished_test, until
from orchestrator.triage.hit import Hit, Reader, Weight, at
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import Rules, Symptom, diagnose_test, first_match

_DEATH = (
    r"Segmentation fault|\(core dumped\)|Bus error|Illegal instruction|Abort trap|Floating point exception"
    r"|terminate called |libc\+\+abi(?:\.dylib)?: terminat|ERROR: \w+Sanitizer|stack smashing detected"
    r"|double free or corruption|A fatal error has been detected by the Java|Assertion `[^\n]*' failed\."
    r"|Fatal error\. (?:System\.|Internal CLR)|FATAL ERROR: [^\n]*heap|(?:line \d+:|  ) +\d+ (?:Aborted"
    r"|Killed) "
)
_TRIGGER = (
    rf"{_DEATH}|Unhandled exception\. |error while loading shared libraries|Error: Cannot find module"
    r'|Exception in thread "main"'
)

_JAVA_TRACE_END = re.compile(r"^(?!\s|Caused by: )")
_DIED = re.compile(
    rf"(?:^|^\S*==|^#  ?|\*\*\* |: (?:line \d+: +)?(?:\d+ )?|(?=line \d+:|   )|Aborted )(?:{_DEATH})"
)
_CODE = r"(?:exit(?:ed)?(?: with)?(?: exit)? (?:code|status|value)|non-zero code|return code|Error):? '?"
_EXIT_CODES: Rules = (
    # 128 plus a signal's number, that number as Python gives it, or an NTSTATUS in any of its spellings.
    (
        symptoms.CRASH,
        rf"{_CODE}(?:13[24569]|-(?:4|6|7|8|11)|-107374\d{{4}}|322122\d{{4}}|0x[cC]0000\w{{3}})\b",
    ),
    (symptoms.CRASH, r"died with <Signals\.SIG(?:SEGV|ABRT|BUS|ILL|FPE|TRAP)"),
    (symptoms.NO_MEMORY, rf"{_CODE}(?:137|-9)\b|died with <Signals\.SIGKILL"),
    (symptoms.TIMEOUT, rf"{_CODE}124\b"),
)


def _read(line: Line) -> Iterator[Hit]:
    if _DIED.search(line.text):
        yield stopped(
            line,
            (symptoms.NO_MEMORY if " Killed " in line.text else symptoms.CRASH).saying(line.text),
            chain([line], line.before()),
        )
    elif re.match(
        r"Unhandled exception\. |\S+: error while loading shared libraries|.{,30}Error: Cannot find module",
        line.text,
    ):
        yield at(line, Weight.KNOCK_ON, diagnose_test(line.text).saying(line.text))
    elif line.text.startswith('Exception in thread "main"'):
        trace = [line, *until(line.after(200), _JAVA_TRACE_END)]
        raised = [below for below in trace if not below.text[:1].isspace()]
        cause = raised[-1].text.removeprefix("Caused by: ").removeprefix('Exception in thread "main" ')
        symptom = diagnose_test(cause).saying(cause)
        weight = Weight.CAUSE if symptom.transient else Weight.KNOCK_ON
        yield replace(at(line, weight, symptom, raised), end=trace[-1].end)


def death_in(line: Line, lines_back: Iterable[Line]) -> Hit | None:
    """The crash or time-out that an exit code stands for, if it stands for one."""
    symptom = first_match(line.text, _EXIT_CODES)
    return stopped(line, symptom, lines_back) if symptom else None


def stopped(line: Line, symptom: Symptom, lines_back: Iterable[Line]) -> Hit:
    """Names the test that was running. A test that gets its process killed has crashed."""
    if symptom.rule == symptoms.CRASH.rule:
        symptom = first_match("\n".join(texts(line.before(5))), symptoms.TWICE) or symptom
    if unfinished := unfinished_test(lines_back):
        test, shown = unfinished
        symptom = (
            symptoms.CRASH.saying(symptom.message) if symptom.rule == symptoms.NO_MEMORY.rule else symptom
        )
        return at(line, Weight.CAUSE, symptom, shown if line in shown else [*shown, line], test)
    return at(line, Weight.CAUSE, symptom, [*last_output(line.before(), 10), line])


READER = Reader("process", _TRIGGER, _read)
