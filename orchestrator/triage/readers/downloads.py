"""curl, wget, git, apt, conda, uv, PowerShell, vcpkg and the services' own tasks, when they cannot fetch."""

import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.triage.context import is_of_localhost, symptom_of, until
from orchestrator.triage.hit import Hit, Reader, Weight, at
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import LOCKED, NOT_AVAILABLE, NOT_CACHED, Rules

_TRIGGER = (
    r"curl: \(\d+\)|wget: (?:unable|server returned|bad address|download timed|can't connect)|ERROR \d{3}: "
    r"|fatal: (?:unable to access|early EOF|[Tt]he remote end|Authent|could not read User|remote error"
    r"|reference is not|Fetched in submodule|couldn't find remote|repository ')|error: RPC failed"
    r"|E: (?:Failed to fetch|Unable to locate package|Version '|Could not get lock)|CondaHTTPError"
    r"|Failed to download (?:action|metadata|from mirror)|\b(?:Invoke-(?:WebRequest|RestMethod)|iwr|irm) ?: "
    r'|Exception calling "Download|error: (?:https?://\S+: |[Ff]ailed to (?:download|get `))|x-block-origin'
    r"|Caused by: (?:[Ff]ailed to (?:download|fetch)|error sending request|Request failed)"
)

_RULES: Rules = (
    (
        NOT_AVAILABLE,
        r"not our ref|reference is not a tree|did not contain"
        r"|couldn't find remote ref|repository '.*' not found"
        r"|Unable to locate package (\S+)|Version '.*' for '(\S+)' was not found",
    ),
    (LOCKED, r"Could not get lock (?!.*Permission denied)"),
)
_REPORT_END = re.compile(r"^(?!\s|$|Caused by:)")
_POWERSHELL_END = re.compile(r"^(?!\s|\+ |At .*:\d+ char)")
_VCPKG_END = re.compile(
    r"^\W*(?:Downloading|Building|Installing|Trying to|CMake Error|error: building |##\[)"
)
_PORT = re.compile(
    r"(?:Building|Installing \d+/\d+) ([\w-]+)[\[:]|(?:[Dd]ownload(?:ing)?|miss for"
    r"|Missing) ([\w.-]+\.(?:gz|zip))"
)


def _read(line: Line) -> Iterator[Hit]:
    if not re.search(_TRIGGER, line.text) or line.text.startswith("##[warning]"):
        return
    if miss := _asset_cache_miss(line):
        yield miss
        return
    goes_on = line.text.endswith(":") or "from mirror" in line.text
    shown = [line, *(line.after(2) if goes_on else _report(line))]
    if (symptom := symptom_of(shown, _RULES)) and not is_of_localhost(line):
        found = at(line, Weight.CAUSE, symptom, shown)
        # What follows is then judged from the end of the tool's report.
        yield found if goes_on else replace(found, end=shown[-1].end)


def _report(line: Line) -> list[Line]:
    is_powershell = any(re.match(r"At .*:\d+ char", below.text) for below in line.after(2))
    return until(line.after(20), _POWERSHELL_END if is_powershell else _REPORT_END)


def _asset_cache_miss(line: Line) -> Hit | None:
    """vcpkg may fetch only from its cache. Either that has no such file, or it is out of reach."""
    report = [below for below in (line, *until(line.after(30), _VCPKG_END)) if "error" in below.text]
    if not any("x-block-origin" in other.text for other in report):
        return None
    port = next(
        ((above, named) for above in (line, *line.before(20)) if (named := _PORT.search(above.text))), None
    )
    symptom = symptom_of(report)
    if (
        symptom.rule == NOT_AVAILABLE.rule
        if symptom
        else re.search(r"cache (?:miss|hits)|Missing ", line.text)
    ):
        symptom = NOT_CACHED.saying(
            symptom.message if symptom else line.text, (port[1][1] or port[1][2]) if port else ""
        )
    shown = [port[0], *report] if port and port[0] is not line else report
    return replace(at(line, Weight.CAUSE, symptom, shown), end=report[-1].end) if symptom else None


READER = Reader("downloads", _TRIGGER, _read)
