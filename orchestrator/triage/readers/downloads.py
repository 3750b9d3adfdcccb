"""curl, wget, git, apt, conda and the services' own tasks, when they cannot fetch something."""

import re
from collections.abc import Iterator

from orchestrator.triage.context import symptom_of
from orchestrator.triage.hit import Hit, Weight, at
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import NOT_AVAILABLE, Rules

TRIGGER = (
    r"curl: \(\d+\)|wget: unable|ERROR \d{3}: |fatal: (?:unable to access|early EOF|[Tt]he remote end|Authent"
    r"|could not read User|remote error|reference is not"
    r"|Fetched in submodule|couldn't find remote|repository ')"
    r"|error: RPC failed|E: (?:Failed to fetch|Unable to locate package|Version ')|CondaHTTPError"
    r"|Failed to download (?:action|metadata|from mirror)|Invoke-(?:WebRequest|RestMethod) ?: "
    r"|error: (?:https?://\S+: |Failed to download)"
)

_RULES: Rules = (
    (
        NOT_AVAILABLE,
        r"not our ref|reference is not a tree|did not contain"
        r"|couldn't find remote ref|repository '.*' not found"
        r"|Unable to locate package (\S+)|Version '.*' for '(\S+)' was not found",
    ),
)


def read(line: Line) -> Iterator[Hit]:
    if re.search(TRIGGER, line.text) and not line.text.startswith("##[warning]"):
        shown = [line, *line.after(2)] if line.text.endswith(":") or "mirror" in line.text else [line]
        if symptom := symptom_of(shown, _RULES):
            yield at(line, Weight.CAUSE, symptom, shown)
