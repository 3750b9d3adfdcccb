"""CMake and vcpkg. CMake ends the same way for a bad hash, a rejected patch and an HTTP 503."""

import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.triage import symptoms
from orchestrator.triage.context import symptom_of, texts, until
from orchestrator.triage.hit import Hit, Reader, Weight, at
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import Rules, first_match

_PATCH = (
    r"Hunk #\d+ FAILED|hunks? (?:FAILED|failed|ignored)|patch does not apply|error: patch failed"
    r"|can't find file to patch|malformed patch at|corrupt patch at"
    r"|Applying patch failed|Only garbage was found"
)
_HASH = r"does not match expected value|had an unexpected hash|does not have the expected hash|HASH mismatch"
_TRIGGER = rf"CMake Error|{_PATCH}|{_HASH}|error: building \S+ failed with"

_RULES: Rules = (
    (symptoms.HASH_MISMATCH, rf"{_HASH}|Hash mismatch"),
    (symptoms.PATCH_REJECTED, _PATCH),
    (
        symptoms.NOT_INSTALLED,
        r"Could NOT find (\w+)|configuration file (?:provided by|for package)\s+\"(\w+)"
        r"|providing \"Find(\w+)",
    ),
    (symptoms.NOT_AVAILABLE, r"Failed to checkout tag|File not found: "),
)
_BLOCK_END = re.compile(r"^(?!\s|$)|^\s*(?:CMake (?:Error|Warning)|Call Stack|-- Configuring)")
_A_DOWNLOAD = re.compile(r"(?i)download|Failed to clone")
_KNOCK_ON = re.compile(
    r"step for \S+ failed|vcpkg install failed|halting portfile|Command failed: "
    r"|unable to find a build program|not set, after EnableLanguage"
)
_STEP_BEGINS = re.compile(
    r"Performing \w+ step|^(?:Building|Installing) .*\.\.\.$|-- Using (?:src|cached)|x-block-origin"
)
_PACKAGE = re.compile(
    r"([\w.+-]+?)-(?:populate|subbuild)|(?:Building|building) ([\w-]+)[\[:]|ports[/\\]([\w-]+)"
)


def _read(line: Line) -> Iterator[Hit]:
    if re.match(r"\s*CMake Error", line.text):
        yield _error(line)
    elif symptom := first_match(line.text, _RULES[:2]):
        shown = [*list(line.before(2))[::-1], line, *line.after(2)]
        yield at(line, Weight.CAUSE, symptom.saying(line.text, _package(line)), shown)
    elif re.search(r"error: building \S+ failed with", line.text):
        yield at(line, Weight.KNOCK_ON, symptoms.BUILD_STOPPED.saying(line.text))


def _error(line: Line) -> Hit:
    block = [line, *until(line.after(300), _BLOCK_END)]
    text = "\n".join(texts(block))
    said = next((other.text for other in block[1:] if other.text), line.text)
    symptom = first_match(text, _RULES)
    if not symptom and _A_DOWNLOAD.search(text):
        # Older releases print the reason before the error.
        symptom = symptom_of(block) or symptom_of(until(line.before(40), _STEP_BEGINS))
    weight = Weight.CAUSE
    if not symptom and re.search(r"Each download failed|downloading .* failed|Failed to clone", text):
        symptom, weight = symptoms.NOT_AVAILABLE.saying(said), Weight.KNOCK_ON
    if symptom:
        found = at(line, weight, symptom.saying(symptom.message, symptom.subject or _package(line)), block)
    elif _KNOCK_ON.search(text):
        found = at(line, Weight.KNOCK_ON, symptoms.BUILD_STOPPED.saying(said), block)
    else:
        found = at(
            line,
            Weight.CAUSE,
            first_match(text, symptoms.MACHINE) or symptoms.CONFIGURE_ERROR.saying(said),
            block,
        )
    return replace(found, end=block[-1].end)


def _package(line: Line) -> str:
    for near in (line, *line.before(120), *line.after(40)):
        if named := _PACKAGE.search(near.text[:400]):
            return next(filter(None, named.groups()))
    return ""


READER = Reader("cmake", _TRIGGER, _read)
