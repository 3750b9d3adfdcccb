"""npm, whose lines start with `npm ERR!` up to release 10 and with `npm error` since, and yarn."""

import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.triage.context import last_output, symptom_of, texts, until
from orchestrator.triage.hit import Hit, Weight, at
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import (
    BUILD_STOPPED,
    CONFLICT,
    EXIT_CODE,
    HASH_MISMATCH,
    NOT_AVAILABLE,
    Rules,
    first_match,
)

TRIGGER = r"ERR!|npm(?:\x1b\[\d+m| )+error|An unexpected error occurred: |Couldn't find any versions for"

_OWN_LINE = re.compile(
    r"npm (?:ERR!|error)|error (?:An unexpected error occurred|Couldn't find any versions)"
)
_BLOCK_END = re.compile(r"^(?!npm |$)")
_RULES: Rules = (
    (
        NOT_AVAILABLE,
        r"No matching version found for (@?[\w./-]+)|'(@?[\w./-]+)@\S*' is not in|versions for \"(\S+)\"",
    ),
    (NOT_AVAILABLE, r"code (?:ETARGET|E404|ENOVERSIONS)"),
    (HASH_MISMATCH, r"integrity checksum failed|code EINTEGRITY"),
    (CONFLICT, r"ERESOLVE \w.*|code E(?:RESOLVE|BADENGINE|BADPLATFORM)|package-lock\.json.* in sync"),
    (NOT_AVAILABLE, r"can only install with an existing (package-lock\.json)"),
)


def read(line: Line) -> Iterator[Hit]:
    if not _OWN_LINE.match(line.text):
        return
    block = [line, *until(line.after(300), _BLOCK_END)]
    text = "\n".join(texts(block))
    if re.search(r"ELIFECYCLE|Lifecycle script|Test failed", text):
        found = at(line, Weight.EXIT, EXIT_CODE, [*last_output(line.before()), *block[:3]])
    elif symptom := first_match(text, _RULES) or symptom_of(block):
        found = at(line, Weight.CAUSE, symptom, block)
    elif "gyp ERR!" in text or "ERR! OMG" in text:
        found = at(line, Weight.KNOCK_ON, BUILD_STOPPED, block)
    else:
        found = at(line, Weight.KNOCK_ON, shown=block)
    yield replace(found, end=block[-1].end)
