"""pytest. The cause is in a section's `E` lines: tracebacks quote source, and summary lines are cut."""

import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.triage.context import texts, until
from orchestrator.triage.hit import Hit, Reader, Weight, at, failed_test
from orchestrator.triage.log import Line
from orchestrator.triage.readers.python import CHAINED, last_exception

_TRIGGER = (
    r"_ (?:ERROR (?:at|collecting) |\[doctest\] |[\w./]*[Tt]est)"
    r"|= (?:FAILURES|PASSES|XFAILURES) =|=+ [^=\n]*\d+ failed"
    r"|(?:FAILED|ERROR)(?:\x1b\[0m)?(?: (?:\[[\d.]+s\] )?[^\s:]+(?:\.py|\.\w+::)"
    r"| +(?:\x1b\[\d+m *)?\[ *\d+%\])|\.py::\S+ (?:\x1b\[\d+m)?FAILED"
)
STOPPED_EARLY = r"! (?:xdist\.dsession\.Interrupted: )?stopping after \d+ failure"

_HEADER = re.compile(r"_+ (?!_ )(?:ERROR at \w+ of |(?P<collecting>ERROR collecting ))?(?P<name>\S.*?) _+$")
_SECTION_END = re.compile(r"^_+ (?!_ )\S.* _+$|^(?:=+|!+) .* (?:=+|!+)$|^-+ generated xml|^##\[")
_SUBTEST = re.compile(r"(?<=\w) [(\[].*[)\]]$")
_DOCTEST = re.compile(r"Expected|Differences|UNEXPECTED EXCEPTION")
_CAPTURED = re.compile(r"-+ Captured .* -+$")
_NODE = r"(?P<node>[^\s:]+\.(?:py|\w+(?=::))(?:::[\w.-]+)*(?:\[.*?\])?)"
_SUMMARY = re.compile(
    rf"(?:\[gw\d+\] \[ *\d+%\] )?(?:(?:SUB)?FAIL(?:ED)?(?:[(\[].*?[)\]])?|ERROR) (?:\[[\d.]+s\] )?"
    rf"{_NODE}(?: - (?P<why>.*))?$"
)
_PROGRESS = re.compile(rf"{_NODE} (?:<- \S+ )?(?:FAILED|ERROR)\b(?P<why>)")
_ONE_LINE = re.compile(r"(?:\S+|(?:[A-Za-z]:\\|/)[^:]+)\.py:\d+: (.*)")
_TOTALS = re.compile(r"=+ (?:.*, )?[1-9]\d* failed\b.* in [\d.]+ ?s")


def _read(line: Line) -> Iterator[Hit]:
    if re.match(r"=+ (?:PASSES|XFAILURES) =", line.text):
        following = line.log.search(
            r"= (?:short test summary|[^=\n]*\d+ (?:passed|x?failed)|warnings sum)", line.end
        )
        yield replace(at(line, Weight.NOISE), end=following.start if following else line.log.size)
    elif re.match(r"=+ FAILURES =", line.text):
        yield from _one_line_tracebacks(line)
    elif header := _HEADER.match(line.text):
        yield from _section(line, header)
    elif named := _SUMMARY.match(line.text) or _PROGRESS.match(line.text):
        yield _named(named["node"], [named["why"] or ""], line)
    elif _TOTALS.match(line.text):
        yield at(line, Weight.KNOCK_ON)


def _section(line: Line, header: re.Match[str]) -> Iterator[Hit]:
    body = until(line.after(), _SECTION_END)
    traceback = texts(until(body, _CAPTURED))
    if body and (doctest := header["name"].removeprefix("[doctest] ")) != header["name"]:
        example = max(0, next((index for index, text in enumerate(traceback) if _DOCTEST.match(text)), 0) - 1)
        end = next(
            (below for below in body if below.text.endswith(("DocTestFailure", "Exception"))), body[-1]
        )
        yield failed_test(
            doctest, texts(below for below in body[example:] if below.end <= end.end), (line.start, end.end)
        )
        return
    if not (message := marked_lines(traceback) or last_exception(traceback)):
        message = [text for text in traceback if "crashed while running" in text or "[XPASS" in text]
    if message:
        path, bracket, parameters = _SUBTEST.sub("", header["name"]).partition("[")
        suite, _, name = path.rpartition(".")
        test = None if header["collecting"] else name + bracket + parameters
        if crashed := re.search(
            r"crashed while running '.*::(.+)'", message[0]
        ):  # its header names only the file
            test = crashed[1]
        span = (line.start, body[-1].end)
        yield failed_test(
            test, message, span, suite=suite, stack=traceback, output=texts(body[len(traceback) :])
        )


def marked_lines(traceback: list[str]) -> list[str]:
    """Those of the last exception of a chain, which is the one that failed the test."""
    marked: list[str] = []
    for text in traceback:
        if text.startswith(CHAINED):
            marked = []
        elif text == "E" or text.startswith("E  "):
            marked.append(text[1:])
    indent = len(marked[0]) - len(marked[0].lstrip()) if marked else 0
    return [text[indent:] if text[:indent].isspace() else text.strip() for text in marked]


def _one_line_tracebacks(banner: Line) -> Iterator[Hit]:
    """`--tb=line` names no test. Its entries are in the order of the summary's."""
    body = until(banner.after(), _SECTION_END)
    entries: list[list[str]] = [[]]
    for text in texts(body):
        if text.startswith(CHAINED):
            entries[-1].clear()
        else:
            entries[-1].append(text.removeprefix("E   ").removeprefix("    "))
        if _ONE_LINE.match(text):
            entries.append([])
    if not body or len(entries) == 1:
        return
    summary = until(body[-1].after(), _TOTALS)
    named = [found for line in summary if line.text[:1] != "E" and (found := _SUMMARY.match(line.text))]
    if len(named) == len(entries) - 1:
        for found, entry in zip(named, entries, strict=False):
            yield replace(_named(found["node"], entry, banner), end=body[-1].end)


def _named(node: str, message: list[str], line: Line) -> Hit:
    path, bracket, parameters = node.partition("[")
    suite, separator, name = path.rpartition("::")
    if separator:
        return failed_test(name + bracket + parameters, message, (line.start, line.end), suite=suite)
    return replace(failed_test(None, [line.text], (line.start, line.end)), weight=Weight.KNOCK_ON)


READER = Reader("pytest", _TRIGGER, _read)
