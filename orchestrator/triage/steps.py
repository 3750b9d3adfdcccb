"""Where the steps of a job's log begin and end, and which of them the service says passed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from orchestrator.files import MEGABYTE
from orchestrator.triage.line_kinds import Kind, kind_of_text
from orchestrator.triage.log import Line, Log

_MOST_MARKS = 20
_MARK = r"##\[error\]|::error[ :]|Process completed with exit code [1-9]"
# A service runs a step again in the same log.
_RETRIED = r"warning\](?:RetryHelper encountered task failure, will retry|Attempt \d+ failed\. Reason)"
_STEP_MARK = rf"##\[(?:section\](?:Starting|Finishing): |group\]Run |{_RETRIED})"
_OTHER_BOUNDARY = (
    r"Post job cleanup\.|Cleaning up orphan processes|Current runner version|' marked build as failure"
)
_SETTINGS = re.compile(r"(?:with:$|env:$|shell: )")
_SHELL_FAILED = r"##\[error\][^\n]*(?:exit code|exited|[Cc]ancel|timed out|runner|trying to start process)"
_AT_A_LINE_OF_SOURCE = re.compile(r"\s*(?:\S+\.\w+[:(]\d|\d+:\d+ )")
_JOB_PASSED = re.compile(r"Finished: SUCCESS$|Job succeeded$|Done\. Your build exited with 0")
_JOB_ENDED = re.compile(r"Cleaning up orphan processes|##\[section\]Finishing: Finalize Job")


@dataclass(frozen=True, slots=True)
class Step:
    start: int
    """Of the output of its last try. The script that GitHub prints first is no output."""
    end: int
    is_over: bool
    """A service has marked its start and its end, so it would also have marked a failure."""
    is_a_script: bool = False
    is_clean_up: bool = False
    job: int = 0
    """Counts up in a log of several jobs."""

    def is_marked_failed(self, log: Log) -> bool:
        marks = list(islice(_marks(log, self.start, self.end), _MOST_MARKS))
        if not marks or not self.is_over or log.search(_SHELL_FAILED, self.start, self.end):
            return bool(marks)
        last = [line for line in islice(log.lines_before(self.end), 3) if line.flagged]
        if self.is_a_script:
            # GitHub also marks a tool's line that looks like an error, and the script goes on.
            return any(not _AT_A_LINE_OF_SOURCE.match(line.text) for line in last)
        # An action can mark all that a tool writes to standard error, warnings and hints too.
        kinds = {kind_of_text(line.text) for line in marks} - {Kind.PLAIN, Kind.FILLER}
        are_harmless = bool(kinds) and kinds <= {Kind.WARNING, Kind.ROUTINE} and len(marks) < _MOST_MARKS
        return bool(last) or not are_harmless


def steps_of(log: Log, first_error: int) -> Iterator[Step]:
    """None starts long before the first error. A log that no service has marked is one step."""
    near = max(0, first_error - MEGABYTE)
    start = job = 0
    is_marked = is_a_script = is_clean_up = False
    for line in _boundaries(log):
        if line.start < start:  # in the script of a step
            continue
        if re.search(_RETRIED, line.text):
            start = line.end
        elif header := _header(line) if "##[group]" in line.text else [line]:
            end = line.end if "marked build" in line.text else line.start
            is_over = "Finishing: " in line.text or (is_marked and "##[section]" not in line.text)
            yield Step(max(start, near), end, is_over, is_a_script, is_clean_up, job)
            start = header[-1].end
            job += "runner version" in line.text or "Starting: Initialize job" in line.text
            is_clean_up = "##[" not in line.text and "runner version" not in line.text
            is_marked = "##[group]" in line.text or (is_marked and is_clean_up)
            is_a_script = any(other.text.startswith("shell: ") for other in header)
    yield Step(max(start, near), log.size + 1, False, is_a_script, is_clean_up, job)


def job_passed(log: Log) -> bool:
    """Then its errors were expected, tolerated or tried again."""
    last = [line.text for line in islice(log.lines_before(log.size), 30) if line.text]
    if any(map(_JOB_PASSED.match, last[:3])):
        return not log.search(r"Finished: (?:FAILURE|UNSTABLE|ABORTED)|ERROR: Job failed|##\[error\]")
    # A copy from the web page has lost its marks, those of errors too.
    return (
        any(map(_JOB_ENDED.match, last)) and bool(log.search(r"##\[")) and not any(_marks(log, 0, log.size))
    )


def _boundaries(log: Log) -> Iterator[Line]:
    """A pattern with a fixed start is found many times faster. The others stand near a mark or the end."""
    position = 0
    while position < log.size:
        mark = log.search(_STEP_MARK, position)
        stop = mark.start if mark else log.size
        position = max(position, stop - MEGABYTE)
        while line := log.search(_OTHER_BOUNDARY, position, stop):
            position = line.end
            yield line
        position = mark.end if mark else log.size
        if mark:
            yield mark


def _marks(log: Log, start: int, end: int) -> Iterator[Line]:
    """A script that would print a mark is no mark."""
    while line := log.search(_MARK, start, end):
        if line.flagged or re.match(r"(?:Error: )?Process completed", line.text):
            yield line
        start = line.end


def _header(line: Line) -> list[Line]:
    """A step's script and settings. Empty for a group that a script has opened."""
    header = [line]
    for below in line.after(1000):
        header.append(below)
        if below.text.startswith(("##[endgroup]", "##[group]")):
            is_a_step = re.search(r"Run [\w./-]+@\S+$", line.text) or any(
                _SETTINGS.match(other.text) for other in header
            )
            return header if is_a_step and below.text.startswith("##[endgroup]") else []
    return []
