"""Docker: pulls, the daemon, and the last line of a failed build."""

import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.triage.context import last_output, symptom_of
from orchestrator.triage.hit import Hit, Weight, at
from orchestrator.triage.log import Line
from orchestrator.triage.readers.process import death_in
from orchestrator.triage.symptoms import BROKEN_MACHINE, EXIT_CODE, NOT_AVAILABLE, Rules

TRIGGER = (
    r"Error response from daemon|toomanyrequests|failed to solve|onnect to the [Dd]ocker (?:daemon|API)"
    r"|error pulling image|pull access denied|manifest for \S+ not found|returned a non-zero code"
    r"|received unexpected HTTP status|TLS handshake timeout|error during connect: |no matching manifest"
    r"|#\d+ ERROR: process "
)

_RULES: Rules = (
    (
        BROKEN_MACHINE,
        r"onnect to the [Dd]ocker|error during connect|select device driver|nvidia-container-cli",
    ),
    (
        NOT_AVAILABLE,
        r"manifest for (\S+) not found|manifest unknown|pull access denied for ([^\s,]+)|no matching manifest"
        r"|metadata for (\S+): .*not found",
    ),
)
_A_COMMAND_FAILED = re.compile(
    r"did not complete successfully|returned a non-zero code|executor failed running"
)


def read(line: Line) -> Iterator[Hit]:
    if not re.search(TRIGGER, line.text):
        return
    if _A_COMMAND_FAILED.search(line.text):
        shown = [*last_output(line.before()), line]
        found = death_in(line, line.before()) or at(line, Weight.EXIT, EXIT_CODE, shown)
        # BuildKit then repeats the command's last lines, and quotes the Dockerfile.
        recap = line.after(80) if line.text.startswith("#") else ()
        yield replace(found, end=next((each for each in recap if "failed to solve" in each.text), line).end)
    elif symptom := symptom_of([line], _RULES):
        yield at(line, Weight.CAUSE, symptom)
    elif "failed to solve" in line.text or line.text.startswith("docker: "):
        yield at(line, Weight.KNOCK_ON)
