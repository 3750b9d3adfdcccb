"""NuGet, in `dotnet restore`, MSBuild and nuget.exe."""

import re
from collections.abc import Iterator

from orchestrator.triage.context import symptom_of, until
from orchestrator.triage.hit import Hit, Weight, at
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import CONFLICT, HASH_MISMATCH, NETWORK, NOT_AVAILABLE, Rules, first_match

_FETCHING = r"Unable to load the service index|Failed to (?:retrieve information about|download package) '"
TRIGGER = rf"[Ee]rror NU\d{{4}}|{_FETCHING}|Unable to find version '"

_RULES: Rules = (
    (
        NOT_AVAILABLE,
        r"Unable to find (?:a stable )?package '?([\w.-]*\w)|find version '[^']*' of package '([\w.-]+)",
    ),
    (NOT_AVAILABLE, r"The local source .* doesn't exist"),
    (HASH_MISMATCH, r"NU1403"),
)
_OTHER_WORK = re.compile(r"Restored |Determining projects|^##\[section|^\+ ")


def read(line: Line) -> Iterator[Hit]:
    if not re.search(TRIGGER, line.text) or re.search(r"(?i)\bwarning\b(?! as error)|NU\d+: +-", line.text):
        return
    said = re.sub(r"^.*?(?=[Ee]rror NU\d)| \[[^\[\]]*\]$", "", line.text)
    symptom = first_match(said, _RULES)
    shown = [line]
    if not symptom and re.search(rf"{_FETCHING}|NU1301", said):
        shown = [*until(line.before(4), _OTHER_WORK)[::-1], line, *until(line.after(4), _OTHER_WORK)]
        symptom = symptom_of(shown) or NETWORK.saying(said)
        if symptom.rule == NOT_AVAILABLE.rule:
            symptom = symptom.saying(said)
    if symptom or re.search(r"NU1\d{3}", said):
        yield at(line, Weight.CAUSE, symptom or CONFLICT.saying(said), shown)
