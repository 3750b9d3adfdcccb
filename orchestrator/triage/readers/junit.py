"""JUnit XML, as pytest, gtest, ctest, mocha and Gradle write it."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from orchestrator.errors import UsageError
from orchestrator.files import MEGABYTE
from orchestrator.triage.filtering import filter_hits
from orchestrator.triage.hit import FRAME, Hit, failed_test
from orchestrator.triage.log import Log
from orchestrator.triage.readers.java import java_name
from orchestrator.triage.readers.pytest import marked_lines
from orchestrator.triage.readers.python import last_exception
from orchestrator.triage.scanning import scan

MAX_SIZE = 100 * MEGABYTE
MAX_NESTING = 100

_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<[?!][^>]*>\s*)*<(?:testsuites?\b|!DOCTYPE testsuite)")
# Runners copy colour codes into the file, raw or as references, and XML allows neither.
_FORBIDDEN = re.compile(r"(?:\x1b|&#(?:27|x1[bB]);|#x1B)\[[\d;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def is_junit(head: bytes) -> bool:
    return bool(_START.match(head))


def read_file(file: IO[bytes], name: str) -> Iterator[Hit]:
    """Streams the file. Of one that a crash cut short, the failures before the cut still count."""
    if Log(file).size > MAX_SIZE:
        raise UsageError(
            f"{name} is larger than the limit of {MAX_SIZE // MEGABYTE} MB for XML.", "Give the log."
        )
    depth = 0
    try:
        for event, element in _events(file, name):
            depth += 1 if event == "start" else -1
            if depth > MAX_NESTING:
                raise UsageError(f"{name} is nested more than {MAX_NESTING} levels deep.", "Give the log.")
            if event == "end" and element.tag == "testcase":
                yield from _failures(element)
                element.clear()
            elif event == "end" and element.tag == "testsuite":  # its setup can fail outside any test
                element.attrib.pop("name", None)
                yield from _failures(element)
    except ParseError as error:
        broken = failed_test(None, [f"The JUnit file is broken, so results may be missing: {error}"])
        yield replace(broken, reader="junit")


def _events(file: IO[bytes], name: str) -> Iterator[tuple[str, Element]]:
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    file.seek(0)
    blocks = codecs.iterdecode(iter(lambda: file.read(MEGABYTE // 4), b""), "utf-8-sig", "replace")
    for index, block in enumerate(blocks):
        if index == 0 and "<!ENTITY" in block.partition("<testsuite")[0]:
            raise UsageError(f"{name} declares XML entities, which no test runner writes.", "Check the file.")
        parser.feed(_FORBIDDEN.sub("", block if index else block.lstrip()))
        for event in parser.read_events():
            if isinstance(element := event[-1], Element):
                yield event[0], element
    parser.close()


def _failures(case: Element) -> Iterator[Hit]:
    problems = [child for child in case if child.tag in ("failure", "error")]
    if not problems:
        return
    suite, name = case.get("classname", ""), case.get("name", "")
    body = [line for problem in problems for line in (problem.text or "").splitlines()]
    stated = [line for problem in problems for line in problem.get("message", "").splitlines()]
    output = [
        line for child in case if child.tag.startswith("system-") for line in (child.text or "").splitlines()
    ]
    if case.get("status") == "fail" and suite == name:  # CTest: a whole program, whose output says more
        printed = Log.of_text("\n".join(output))
        if finer := [found for found in filter_hits(printed, scan(printed)) if found.test]:
            yield from finer
            return
        body = output[-8:]
    yield replace(failure_of(_name(case, suite, name), stated, body, output), suite=suite, reader="junit")


def failure_of(test: str | None, stated: list[str], body: list[str], output: Sequence[str] = ()) -> Hit:
    """A result's body is a traceback in its runner's own style, and may or may not repeat the message."""
    message = marked_lines(body) or last_exception(body) or [text for text in body if not FRAME.match(text)]
    if stated and stated[0].strip() not in "\n".join(message):
        message = stated + message
    return failed_test(test, message, stack=body, output=output)


def _name(case: Element, suite: str, name: str) -> str | None:
    """As the runner's log would give it, so that the two count once."""
    if not name or any(child.get("message") == "collection failure" for child in case):
        return None
    if not suite or suite in name or (name.startswith("test_") and not name.endswith(")")):
        return name
    if case.get("status") == "run":
        return f"{suite}.{name}"
    is_mocha = (
        " " in suite or "/" in suite or (" " in name and not name.endswith(("]", ")")) and "." not in suite)
    )
    return f"{suite} {name}" if is_mocha else java_name(suite, name)
