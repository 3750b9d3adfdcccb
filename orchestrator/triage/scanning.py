"""Runs the readers over a log. Only the lines that a cue finds are ever decoded."""

import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.files import MEGABYTE
from orchestrator.triage.context import telling_lines, texts, unfinished_test
from orchestrator.triage.finding import Finding, Weight, at, joined
from orchestrator.triage.log import MAX_LINE, Line, Log
from orchestrator.triage.readers import READERS
from orchestrator.triage.readers.process import death_in
from orchestrator.triage.repeats import Stretches
from orchestrator.triage.symptoms import CRASH, EXIT_CODE, UNEXPLAINED, UNFINISHED, Symptom

MAX_FINDINGS = 100_000
MAX_TEXT = 20 * MEGABYTE

_CUES = tuple(reader.CUE for reader in READERS)
_ANY_CUE = "|".join(_CUES)
_LAST_WORDS = re.compile(
    r"^(?:ERROR|[Ee]rror|FATAL|fatal): |\[ERROR\] - "
    r"|: command not found$|is not recognized as (?:an internal|the name)"
    r"|(?:exited|failed) with (?:exit )?(?:code|status) '?-?[1-9]|^[Ee]xit (?:code|status):? -?[1-9]"
)


def scan(log: Log) -> list[Finding]:
    findings: list[Finding] = []
    # A log that repeats itself costs memory only once.
    seen: dict[tuple[str, Symptom], tuple[str, Symptom]] = {}
    characters = 0
    stretches = Stretches(log)
    for found in _read(log, stretches):
        content = (found.text, found.symptom)
        characters += 0 if content in seen else len(found.text)
        text, symptom = seen.setdefault(content, content)
        findings.append(found if text is found.text else replace(found, text=text, symptom=symptom))
        if len(findings) >= MAX_FINDINGS or characters > MAX_TEXT:
            return [*findings, _too_many(found.end)]
    return _without_repeated_echoes(findings) if stretches.skipped else findings


def _without_repeated_echoes(findings: list[Finding]) -> list[Finding]:
    """Beside a skipped stretch, an exit code may stand without its cause. Its first telling has it."""
    first: dict[tuple[str | None, str], Finding] = {}
    return [
        found
        for found in findings
        if (found.weight >= Weight.CAUSE and not found.sums_up)
        or first.setdefault((found.test, found.text), found) is found
    ]


def _read(log: Log, stretches: Stretches) -> Iterator[Finding]:
    position = 0
    for start, end in stretches:
        position = max(position, log.line_start(start))
        while position < end and (line := log.search(_ANY_CUE, position, min(end + MAX_LINE, log.size))):
            stretches.error_lines += 1
            position = line.end
            for found in _read_line(line):
                position = max(position, found.end)
                yield found
    yield from _at_the_end(log, position)


def _read_line(line: Line) -> Iterator[Finding]:
    for reader in (READERS[index] for index in line.log.cues_in(line, _CUES)):
        if findings := list(reader.read(line)):
            name = reader.__name__.rpartition(".")[2]
            return (replace(found, lane=line.lane, reader=name) for found in findings)
    return iter(())


def last_lines(log: Log) -> Finding:
    """For a step that is known to have failed, when nothing says why."""
    shown = telling_lines(log.lines_before(log.size))
    return Finding(Weight.EXIT, EXIT_CODE, joined(texts(shown)), start=shown[-1].start if shown else 0)


def _too_many(position: int) -> Finding:
    message = "The log has more failures than can be kept. The rest of it was not read."
    return Finding(Weight.RESULT, UNEXPLAINED.saying(message), message, start=position, end=position)


def _at_the_end(log: Log, read_up_to: int) -> list[Finding]:
    """A log without a service's last word may stop inside a test, or on an unknown tool's error."""
    shown = telling_lines(log.lines_before(log.size))
    if not shown or shown[-1].end <= read_up_to:
        return []
    last = shown[-1]
    if death := death_in(last, last.before()):
        return [death]
    if unfinished := unfinished_test(log.lines_before(log.size)):
        symptom = UNFINISHED.saying("The log ends while this test is running.")
        return [at(last, Weight.CAUSE, symptom, unfinished[1], unfinished[0])]
    if re.fullmatch(r"Aborted|Killed", last.text):
        return [at(last, Weight.ECHO, CRASH.saying(last.text), shown)]
    return [at(last, Weight.EXIT, EXIT_CODE, shown)] if _LAST_WORDS.search(last.text) else []
