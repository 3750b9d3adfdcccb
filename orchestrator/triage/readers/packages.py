"""pip, npm, NuGet and docker, when they cannot get a package or an image."""

import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.triage import symptoms
from orchestrator.triage.context import symptom_of, texts, until
from orchestrator.triage.hit import Hit, Reader, Weight, at
from orchestrator.triage.log import Line
from orchestrator.triage.readers.process import death_in
from orchestrator.triage.symptoms import Rules, first_match

_PIP_ERRORS = (
    r"Could not find a version that satisfies"
    r"|No matching distribution found|Could not install (?:packages|req)"
    r"|Cannot install \S+|ResolutionImpossible|DO NOT MATCH THE HASHES|requires a different Python"
    r"|is not a supported wheel|HTTP error \d+ while getting|No solution found when resolving"
    r"|Could not open requirements file"
)
_PIP_BUILDS = (
    r"Failed building wheel for|Could not build wheels for|subprocess-exited-with-error|Failed to build inst"
)
_PIP_RULES: Rules = (
    (symptoms.NOT_AVAILABLE, r"(?:satisfies the requirement|distribution found for) ([\w.-]+)"),
    (
        symptoms.CONFLICT,
        r"Cannot install \S.* conflicting|ResolutionImpossible|No solution found when resolving",
    ),
    (
        symptoms.CONFLICT,
        r"Package '([\w.-]+)' requires a different Python|(\w+)-\S+ is not a supported wheel",
    ),
    (symptoms.HASH_MISMATCH, r"DO NOT MATCH THE HASHES"),
    (symptoms.NOT_AVAILABLE, r"Could not open requirements file"),
)
_EARLIER_REQUEST = re.compile(
    r"Looking in |Collecting |Downloading |Successfully |already satisfied|^\+ |^##\["
)

_NPM = r"ERR!|npm(?:\x1b\[\d+m| )+error|An unexpected error occurred: |Couldn't find any versions for"
_NPM_LINE = re.compile(
    r"npm (?:ERR!|error)|error (?:An unexpected error occurred|Couldn't find any versions)"
)
_NPM_END = re.compile(r"^(?!npm |$)")
_NPM_RULES: Rules = (
    (
        symptoms.NOT_AVAILABLE,
        r"No matching version found for (@?[\w./-]+)|'(@?[\w./-]+)@\S*' is not in|versions for \"(\S+)\"",
    ),
    (symptoms.NOT_AVAILABLE, r"code (?:ETARGET|E404|ENOVERSIONS)"),
    (symptoms.HASH_MISMATCH, r"integrity checksum failed|code EINTEGRITY"),
    (
        symptoms.CONFLICT,
        r"ERESOLVE \w.*|code E(?:RESOLVE|BADENGINE|BADPLATFORM)|package-lock\.json.* in sync",
    ),
    (symptoms.NOT_AVAILABLE, r"can only install with an existing (package-lock\.json)"),
)

_FETCHING = r"Unable to load the service index|Failed to (?:retrieve information about|download package) '"
_NUGET = rf"[Ee]rror NU\d{{4}}|{_FETCHING}|Unable to find version '"
_NUGET_RULES: Rules = (
    (
        symptoms.NOT_AVAILABLE,
        r"Unable to find (?:a stable )?package '?([\w.-]*\w)|find version '[^']*' of package '([\w.-]+)",
    ),
    (symptoms.NOT_AVAILABLE, r"The local source .* doesn't exist"),
    (symptoms.HASH_MISMATCH, r"NU1403"),
)
_OTHER_WORK = re.compile(r"Restored |Determining projects|^##\[section|^\+ ")

_DOCKER = (
    r"Error response from daemon|toomanyrequests|failed to solve|onnect to the [Dd]ocker (?:daemon|API)"
    r"|error pulling image|pull access denied|manifest for \S+ not found|returned a non-zero code"
    r"|received unexpected HTTP status|TLS handshake timeout|error during connect: |no matching manifest"
    r"|#\d+ ERROR: process "
)
_DOCKER_RULES: Rules = (
    (
        symptoms.BROKEN_MACHINE,
        r"onnect to the [Dd]ocker|error during connect|select device driver|nvidia-container-cli",
    ),
    (
        symptoms.NOT_AVAILABLE,
        r"manifest for (\S+) not found|manifest unknown|pull access denied for ([^\s,]+)|no matching manifest"
        r"|metadata for (\S+): .*not found",
    ),
)
_A_COMMAND_FAILED = re.compile(
    r"did not complete successfully|returned a non-zero code|executor failed running"
)


def _pip(line: Line) -> Iterator[Hit]:
    """It ends with "No matching distribution" both for a missing version and for a dead network."""
    if re.search(_PIP_BUILDS, line.text):
        yield at(line, Weight.KNOCK_ON, symptoms.BUILD_STOPPED.saying(line.text))
    elif re.search(_PIP_ERRORS, line.text):
        symptom = first_match(line.text, _PIP_RULES)
        request = [*until(line.before(30), _EARLIER_REQUEST)[::-1], line]
        if not symptom:
            symptom = symptom_of([line])
        elif symptom.rule == symptoms.NOT_AVAILABLE.rule:
            symptom = symptom_of(_last_unanswered_try(request)) or symptom
        if symptom:
            yield at(line, Weight.CAUSE, symptom, request[-4:])


def _last_unanswered_try(request: list[Line]) -> list[Line]:
    """The index did answer if pip lists versions, or if it stopped before its retries were down to 0."""
    if any(re.search(r"from versions: (?!none|\))", line.text) for line in request):
        return []
    tries = [line for line in request if re.search(r"Retrying|Could not fetch URL|401 Error", line.text)]
    return [line for line in tries[-1:] if not re.search(r"Retry\(total=[1-9]", line.text)]


def _npm(line: Line) -> Iterator[Hit]:
    if not _NPM_LINE.match(line.text):
        return
    block = [line, *until(line.after(300), _NPM_END)]
    text = "\n".join(texts(block))
    if re.search(r"ELIFECYCLE|Lifecycle script|Test failed", text):
        found = at(line, Weight.EXIT, symptoms.EXIT_CODE)
    elif symptom := first_match(text, _NPM_RULES) or symptom_of(block):
        found = at(line, Weight.CAUSE, symptom, block)
    elif "gyp ERR!" in text or "ERR! OMG" in text:
        found = at(line, Weight.KNOCK_ON, symptoms.BUILD_STOPPED, block)
    else:
        found = at(line, Weight.KNOCK_ON, shown=block)
    yield replace(found, end=block[-1].end)


def _nuget(line: Line) -> Iterator[Hit]:
    if not re.search(_NUGET, line.text) or re.search(r"(?i)\bwarning\b(?! as error)|NU\d+: +-", line.text):
        return
    said = re.sub(r"^.*?(?=[Ee]rror NU\d)| \[[^\[\]]*\]$", "", line.text)
    symptom = first_match(said, _NUGET_RULES)
    shown = [line]
    if not symptom and re.search(rf"{_FETCHING}|NU1301", said):
        shown = [*until(line.before(4), _OTHER_WORK)[::-1], line, *until(line.after(4), _OTHER_WORK)]
        symptom = symptom_of(shown) or symptoms.NETWORK.saying(said)
        if symptom.rule == symptoms.NOT_AVAILABLE.rule:
            symptom = symptom.saying(said)
    if symptom or re.search(r"NU1\d{3}", said):
        yield at(line, Weight.CAUSE, symptom or symptoms.CONFLICT.saying(said), shown)


def _docker(line: Line) -> Iterator[Hit]:
    if not re.search(_DOCKER, line.text):
        return
    if _A_COMMAND_FAILED.search(line.text):
        found = death_in(line, line.before()) or at(line, Weight.EXIT, symptoms.EXIT_CODE)
        # BuildKit then repeats the command's last lines, and quotes the Dockerfile.
        recap = line.after(80) if line.text.startswith("#") else ()
        last = next((below for below in recap if "failed to solve" in below.text), line)
        yield replace(found, end=last.end)
    elif symptom := symptom_of([line], _DOCKER_RULES):
        yield at(line, Weight.CAUSE, symptom)
    elif "failed to solve" in line.text or line.text.startswith("docker: "):
        yield at(line, Weight.KNOCK_ON)


READERS = (
    Reader("pip", f"{_PIP_ERRORS}|{_PIP_BUILDS}", _pip),
    Reader("npm", _NPM, _npm),
    Reader("nuget", _NUGET, _nuget),
    Reader("docker", _DOCKER, _docker),
)
