"""Runs the readers over a log. Only the lines that a trigger finds are ever decoded."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from orchestrator.files import MEGABYTE
from orchestrator.triage.context import last_output, unfinished_test
from orchestrator.triage.hit import Hit, Weight, at
from orchestrator.triage.line_kinds import TESTS_FAILED, TRACED, Kind, kind_of
from orchestrator.triage.log import MAX_LINE, Line, Log
from orchestrator.triage.readers import READERS
from orchestrator.triage.readers.process import death_in
from orchestrator.triage.repeats import Chunks
from orchestrator.triage.symptoms import CRASH, EXIT_CODE, UNEXPLAINED, UNFINISHED, Symptom

MAX_HITS = 100_000
MAX_TEXT = 20 * MEGABYTE

_TRIGGERS = tuple(reader.trigger for reader in READERS)
_ANY_TRIGGER = "|".join(_TRIGGERS)
_FINAL_ERROR = re.compile(
    r"^\W*(?:ERROR|[Ee]rror|FATAL|[Ff]atal|panic)(?:\[\w+\])?(?:: |\] )|\[ERROR\] - |^[\w.]+(?:Error"
    r"|Exception): |^(?:FAIL|FAILED|FAILURE)\b|^Schema error: |: (?:command )?not found$"
    r"|is not recognized as (?:an internal|the name)|(?:exited|failed) with (?:exit )?(?:code"
    r"|status) '?-?[1-9]|^[Ee]xit (?:code|status):? -?[1-9]|^(?:Found "
    r"|\u2716 )[1-9]\d* (?:errors?\b(?!.*\b0 remaining)|problems? \([1-9])|\[ONNXRuntimeError\]"
)
_WENT_ON = re.compile(
    r"^\s*(?:\[ *\d+[/%]|ok\b|Compiling |Finished |\[INFO\]|-- )|\bPASS|\.\.\. ok|\b(?:OK|SUCCESS)\b"
)


def scan(log: Log) -> list[Hit]:
    hits: list[Hit] = []
    # A log that repeats itself costs memory only once.
    seen: dict[tuple[str, Symptom], tuple[str, Symptom]] = {}
    characters = 0
    chunks = Chunks(log)
    for found in _read(log, chunks):
        content = (found.text, found.symptom)
        characters += 0 if content in seen else len(found.text)
        text, symptom = seen.setdefault(content, content)
        hits.append(found if text is found.text else replace(found, text=text, symptom=symptom))
        if len(hits) >= MAX_HITS or characters > MAX_TEXT:
            return [*hits, _too_many(found.end)]
    return _without_repeated_knock_ons(hits) if chunks.skipped else hits


def _without_repeated_knock_ons(hits: list[Hit]) -> list[Hit]:
    """Beside a skipped chunk, an exit code may stand without its cause. Its first occurrence has it."""
    first: dict[tuple[str | None, str], Hit] = {}
    return [
        found
        for found in hits
        if (found.weight >= Weight.CAUSE and not found.summary_of)
        or first.setdefault((found.test, found.text), found) is found
    ]


def _read(log: Log, chunks: Chunks) -> Iterator[Hit]:
    position = 0
    for start, end in chunks:
        position = max(position, log.line_start(start))
        while position < end and (line := log.search(_ANY_TRIGGER, position, min(end + MAX_LINE, log.size))):
            chunks.error_lines += 1
            position = line.end
            for found in () if line.is_debug else _read_line(line):
                position = max(position, found.end)
                yield found
    yield from _at_the_end(log, position)


def _read_line(line: Line) -> Iterator[Hit]:
    for reader in (READERS[index] for index in line.log.triggers_in(line, _TRIGGERS)):
        if hits := list(reader.read(line)):
            return (replace(found, stream=line.stream, reader=reader.name) for found in hits)
    return iter(())


def _too_many(position: int) -> Hit:
    message = "The log has more failures than can be kept. The rest of it was not read."
    return Hit(Weight.RESULT, UNEXPLAINED.saying(message), message, start=position, end=position)


def _at_the_end(log: Log, read_up_to: int) -> list[Hit]:
    """A log without the service's final message may stop inside a test, or on an unknown tool's error."""
    shown = last_output(log.lines_before(log.size))
    if not shown or shown[-1].end <= read_up_to:
        return []
    last = shown[-1]
    if death := death_in(last, last.before()):
        return [death]
    if unfinished := unfinished_test(log.lines_before(log.size)):
        symptom = UNFINISHED.saying("The log ends while this test is running.")
        return [at(last, Weight.CAUSE, symptom, unfinished[1], unfinished[0])]
    if re.fullmatch(r"Aborted|Killed", last.text):
        return [at(last, Weight.KNOCK_ON, CRASH.saying(last.text), shown)]
    final = _final_error(log)
    return [at(final, Weight.EXIT, EXIT_CODE)] if final else []


def _final_error(log: Log) -> Line | None:
    """The last line, but for hints, stack frames and the indented lines that go on with an error."""
    for line in islice(log.lines_before(log.size), 100):
        kind = kind_of(line)
        if line.text.startswith("##[section]Finishing") or _WENT_ON.search(line.text):
            break
        if kind > Kind.ROUTINE and (_FINAL_ERROR.search(line.text) or TESTS_FAILED.search(line.text[:500])):
            return None if kind is Kind.WARNING or TRACED.match(line.text) else line
        if kind in (Kind.PLAIN, Kind.WARNING) and not line.text.startswith((" ", "\t", "}")):
            break
    return None
