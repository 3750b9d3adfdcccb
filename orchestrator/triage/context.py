"""Questions that several readers ask about the lines around an error."""

import re
from collections.abc import Iterable
from itertools import islice, takewhile

from orchestrator.triage.line_kinds import Kind, kind_of
from orchestrator.triage.log import REACH, Line
from orchestrator.triage.symptoms import DOWNLOAD, MACHINE, NO_OUTSIDE_HOST, Rules, Symptom, first_match

_STEP_START = re.compile(r"##\[section\]Starting: |##\[group\]Run |=+ Starting Command Output")
_TEST_STARTS = re.compile(
    r"\[ RUN      \] ([^\s,]+)"
    r"|^\S+\.py::(?:\w+::)*(\w+(?:\[.*?\])?)(?!\S)(?! +(?:PASSED|FAILED|SKIPPED|ERROR|XFAIL|XPASS))"
    r"|^(test\w*) \([\w.]+\)(?!.*\.\.\. (?:ok|FAIL|ERROR|skipped|expected failure)\b)"
    r"|^(\S+ > .+) STARTED$"
)
_TEST_ENDS = re.compile(
    r"\[ +(?:OK|FAILED|SKIPPED|PASSED) +\]|\[[-=]{10}\]"
    r"|(?:^|\.\.\. )(?:ok|FAIL|ERROR|skipped .*)$|^Ran \d+ test"
    r"|(?:^| )(?:PASSED|FAILED|SKIPPED|XFAIL|XPASS)\b|^=+ .* in [\d.]+s|^ *\d+/\d+ Test +#|^\d+% tests passed"
)


def until(lines: Iterable[Line], end: re.Pattern[str]) -> list[Line]:
    return list(takewhile(lambda line: not end.search(line.text), lines))


def texts(lines: Iterable[Line]) -> list[str]:
    return [line.text for line in lines]


def last_output(lines_back: Iterable[Line], count: int = 8) -> list[Line]:
    """The last lines of a step that say something, in their order in the log."""
    in_step = takewhile(lambda line: not _STEP_START.match(line.text), islice(lines_back, 200))
    return list(islice((line for line in in_step if kind_of(line) is not Kind.FILLER), count))[::-1]


def unfinished_test(lines_back: Iterable[Line]) -> tuple[str, list[Line]] | None:
    """The test that had started and not ended, with its lines. A crash or a hang names it nowhere else."""
    seen: list[Line] = []
    for line in islice(lines_back, REACH):
        # The patterns below are slow on long lines, and a runner's marks stand near a line's start or end.
        text = line.text if len(line.text) < 400 else f"{line.text[:250]} {line.text[-150:]}"
        if (started := _TEST_STARTS.search(text)) and line.text.count(".py::") < 2:
            return (
                None
                if started[2] and _is_only_listed(line, seen)
                else (next(filter(None, started.groups())), [line, *reversed(seen)])
            )
        if len(seen) < 11:
            seen.append(line)
        if _TEST_ENDS.search(text) or _STEP_START.match(text):
            break
    return None


def _is_only_listed(line: Line, following: list[Line]) -> bool:
    """pytest prints the same name when it starts a test, when it lists it, and above its warnings."""
    before = texts(line.before(1))
    return any(re.fullmatch(r"\S+\.py::\S+|=+ warnings summary =+", text) for text in before) or any(
        re.match(r"\++ \w|\d+(?:/\d+)? tests? collected|  \S+\.py:\d+: \w*Warning", below.text)
        for below in following
    )


def is_of_localhost(line: Line) -> bool:
    """curl's error seldom names the host. The command above it may, and that server is under test."""
    if "curl: (" not in line.text:
        return False
    command = next((above.text for above in line.before(5) if re.search(r"\bcurl ", above.text)), "")
    return NO_OUTSIDE_HOST.search(command) is not None


def symptom_of(lines: Iterable[Line], *tables: Rules) -> Symptom | None:
    """What a tool's lines show, trying its own rules before those for the machine and the network."""
    return first_match("\n".join(texts(lines)), *tables, MACHINE, DOWNLOAD)
