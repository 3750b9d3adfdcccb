"""pip. It ends with "No matching distribution" both for a missing version and for a dead network."""

import re
from collections.abc import Iterator

from orchestrator.triage.context import symptom_of, until
from orchestrator.triage.hit import Hit, Weight, at
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import (
    BUILD_STOPPED,
    CONFLICT,
    HASH_MISMATCH,
    NOT_AVAILABLE,
    Rules,
    first_match,
)

_ERRORS = (
    r"Could not find a version that satisfies"
    r"|No matching distribution found|Could not install (?:packages|req)"
    r"|Cannot install \S+|ResolutionImpossible|DO NOT MATCH THE HASHES|requires a different Python"
    r"|is not a supported wheel|HTTP error \d+ while getting|No solution found when resolving"
    r"|Could not open requirements file"
)
_BUILDS = (
    r"Failed building wheel for|Could not build wheels for|subprocess-exited-with-error|Failed to build inst"
)
TRIGGER = rf"{_ERRORS}|{_BUILDS}"

_RULES: Rules = (
    (NOT_AVAILABLE, r"(?:satisfies the requirement|distribution found for) ([\w.-]+)"),
    (CONFLICT, r"Cannot install \S.* conflicting|ResolutionImpossible|No solution found when resolving"),
    (CONFLICT, r"Package '([\w.-]+)' requires a different Python|(\w+)-\S+ is not a supported wheel"),
    (HASH_MISMATCH, r"DO NOT MATCH THE HASHES"),
    (NOT_AVAILABLE, r"Could not open requirements file"),
)
_EARLIER_REQUEST = re.compile(
    r"Looking in |Collecting |Downloading |Successfully |already satisfied|^\+ |^##\["
)


def read(line: Line) -> Iterator[Hit]:
    if re.search(_BUILDS, line.text):
        yield at(line, Weight.KNOCK_ON, BUILD_STOPPED.saying(line.text))
    elif re.search(_ERRORS, line.text):
        symptom = first_match(line.text, _RULES)
        request = [*until(line.before(30), _EARLIER_REQUEST)[::-1], line]
        if not symptom:
            symptom = symptom_of([line])
        elif symptom.rule == NOT_AVAILABLE.rule and not _index_answered(request):
            tries = [
                each for each in request if re.search(r"Retrying|Could not fetch URL|401 Error", each.text)
            ]
            if not _recovered(tries):
                symptom = symptom_of(tries[-1:]) or symptom
        if symptom:
            yield at(line, Weight.CAUSE, symptom, request[-4:])


def _index_answered(request: list[Line]) -> bool:
    return any(re.search(r"from versions: (?!none|\))", line.text) for line in request)


def _recovered(tries: list[Line]) -> bool:
    """pip counts its retries down to 0. If it stopped before that, the index did answer."""
    return bool(tries) and bool(re.search(r"Retry\(total=[1-9]", tries[-1].text))
