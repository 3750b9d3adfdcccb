"""Checks that generated documents are up to date."""

import re
from collections.abc import Iterator

from orchestrator.triage.hit import Hit, Weight, at
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import STALE_DOCS

TRIGGER = (
    r"is different from the checked in version|Generated documents have diffs|documents are not up-to-date: "
    r"|\.md (?:is|are) (?:out of date|stale|not up.to.date)"
)

_STALE = re.compile(TRIGGER)


def read(line: Line) -> Iterator[Hit]:
    # A script that would print these words is itself printed before it runs.
    if (stale := _STALE.search(line.text)) and not re.search(r"throw new|\becho |\braise ", line.text):
        document = re.search(r"[\w.-]+\.md\b", line.text)
        message = f"{document[0]} {stale[0].removeprefix('.md ')}" if document else stale[0]
        yield at(line, Weight.CAUSE, STALE_DOCS.saying(message))
