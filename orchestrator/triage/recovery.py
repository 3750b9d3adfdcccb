"""Did a step get over an error? Tests print errors on purpose, and downloads are tried again."""

import re

from orchestrator.triage.finding import Finding
from orchestrator.triage.log import Log
from orchestrator.triage.model import Category
from orchestrator.triage.symptoms import DISK_FULL

_LOOK_AHEAD = 400
_STRAY_LINES = 3

_ITS_TEST_PASSED = re.compile(
    r"\[ +(?:OK|SKIPPED) +\]|^(?:ok|PASSED)\b|^\s*[\u2714\u2713\u221a] "
    r"|^=* ?\d+ passed(?!.*\b(?:failed|error)).* in [\d.]+s|^OK(?: \(|$)|\[  PASSED  \]|^ *\d+ passing"
)
_ANOTHER_TEST = re.compile(
    r"\[ RUN      \]|\[=+\] Running|\[  FAILED  \]|test session starts|^\++ \w|Start +\d+: "
)
_SUCCESS = re.compile(
    r"Successfully (?:installed|built|downloaded)"
    r"|^Status: (?:Downloaded|Image is up)|^(?:added \d+ package|up to date)"
    r"|Build succeeded|BUILD SUCCESSFUL|Build files have been written"
    r"|Downloading\.\.\. done|^100% tests passed"
    r"|^=* ?\d+ passed(?!.*\b(?:failed|error)).* in [\d.]+s"
    r"|^OK(?: \(|$)|^Passed!|' saved \[|^Submodule path .*checked out"
    r"|^\s*Restored \S|Test +#\d+: .* Passed +[\d.]+ sec"
)
_GAVE_UP = re.compile(
    r"ninja: build stopped|make(?:\[\d+\])?: \*\*\*(?!.*ignored)"
    r"|Build FAILED|BUILD FAILED|Configuring incomplete"
    r"|failed to solve"
)
_STEP_FAILED = re.compile(r"exited with code|completed with exit code|failed with exit code|^##\[section\]")
_NEW_WORK = re.compile(
    r"^\++ (?!exit|sleep|echo|return|\[|'\[|\(\(|\w+=|test )"
    r"|^\[ *\d+(?:/\d+|%)\] |^Collecting |\[ RUN      \]"
    r"|test session starts|^100 +\d|^(?:Receiving objects|Resolving deltas): 100%|(?i:\bsucce(?:ss|eded))"
)
_WINDING_UP = re.compile(
    r"^(?:\s|$|[-#+=*>]|\[notice\]|npm |make|g?zip|tar:|Dockerfile|Call Stack|Time Elapsed|Traceback|cd )"
    r"|(?i:err|fail|fatal|warn|retry|attempt|\bsee |exit|unable|cannot|could not|giving up|hint|note)"
)


def recovered(log: Log, finding: Finding) -> bool:
    symptom = finding.symptom
    stops_a_process = (
        symptom.category in (Category.CRASH, Category.TIMEOUT, Category.STALE_DOCS) or finding.test
    )
    # A re-queue costs hours, so a fault of the network counts only if it is the last thing that happened.
    must_be_last = (symptom.transient and symptom.rule != DISK_FULL.rule) or (
        finding.reader == "python" and not stops_a_process
    )
    # A script that goes on after curl or git has failed has another way to get the file.
    allowed = 0 if finding.reader == "downloads" else _STRAY_LINES
    in_its_test, gave_up, stray = True, False, 0
    first = next(log.lines_before(finding.end), None)
    for line in first.after(_LOOK_AHEAD) if first else ():
        in_its_test = in_its_test and not _ANOTHER_TEST.search(line.text)
        if in_its_test and _ITS_TEST_PASSED.search(line.text):
            return True
        if _STEP_FAILED.search(line.text) or (stops_a_process and not in_its_test):
            break
        gave_up = gave_up or bool(_GAVE_UP.search(line.text))
        if not stops_a_process and _SUCCESS.search(line.text) and (must_be_last or not gave_up):
            return True
        if must_be_last and not gave_up:
            stray += not _WINDING_UP.search(line.text)
            if stray > allowed or _NEW_WORK.search(line.text):
                return True
    return False
