"""Did a step recover from an error? Tests print errors on purpose, and downloads are tried again."""

import re

from orchestrator.failure_kinds import Category
from orchestrator.triage.clean_up import begins_clean_up
from orchestrator.triage.context import symptom_of, texts, until
from orchestrator.triage.hit import Hit, Weight
from orchestrator.triage.line_kinds import ENDING, Kind, kind_of
from orchestrator.triage.log import Line, Log
from orchestrator.triage.symptoms import DISK_FULL, DISK_FULL_WORDS

_LOOK_AHEAD = 400
_STRAY_LINES = 3

_ITS_TEST_PASSED = re.compile(
    r"\[ +(?:OK|SKIPPED) +\]|^(?:ok|PASSED|--- PASS)\b|^\s*[\u2714\u2713\u221a] "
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
    r"|Build FAILED|BUILD FAIL(?:ED|URE)|Configuring incomplete"
    r"|failed to solve|error: building \S+ failed with"
)
_STEP_FAILED = re.compile(
    r"^(?!##\[warning\]).*(?:exited with code|(?:completed|failed) with exit code)|^##\[section\]"
    rf"|^#\d+ ERROR: process |^(?!##\[warning\]).*(?:{ENDING})"
)
_NEW_WORK = re.compile(
    r"^\++ (?!exit|sleep|echo|return|(?:\[\[?|'\['|test) (?!(?:'?!'? )?-[defsx] )|\(\(|\w+=|rm -r?f|popd"
    r"|set [-+])|^\[ *\d+(?:/\d+|%)\] |^Collecting |\[ RUN      \]|test session starts|^100 +\d"
    r"|^(?:Receiving objects|Resolving deltas): 100%"
    r"|(?i:(?<!not run )(?<!not complete )(?<!not indicate )\bsucce(?:ss|eded))"
)
_CLEAN_UP = re.compile(
    r"^(?:\s|$|[-#+=*>\u00d7\u2502\u2570]|\[notice\]|npm |make"
    r"|g?zip|tar:|Dockerfile|Call Stack|(?:Time )?Elapsed|Traceback|cd )"
    r"|(?i:err|fail|fatal|warn|retry|attempt|\bsee |exit|unable|cannot|could not|giving up|hint|note"
    r"|^(?:cleaning|stopping|removing|shutting down)\b)|^At (?:line|\S+):\d+ char"
)
_AN_ERROR = re.compile(
    r"^\W*(?:[\w.]*(?:Error|Exception)(?::|$)|(?i:error|fatal|fail(?:ed|ure)?)\b)|\[ERROR\]"
    r"|^(?:\w+ ){1,3}(?i:failed)\b"
)
# How a tool, or the script around it, reports the same failed download again.
OF_A_DOWNLOAD = re.compile(
    r"(?i)download|fetch|clon(?:e|ing)|pull|install|restore|connect|network|resolve|http|url|retr(?:y|ie)"
    r"|attempt|giving up|time(?:d )?out|exit|subprocess|distribution|requirement|submodule|recoverable"
    r"|index-pack|EOF|still expected|no such file|remote|^FAILED: .*[/\\]|build failed|error: building "
    r"|failed to (?:build|solve)|x-block-origin|wrote one or more lines|\(Connect\)|\block\b|Get \"http"
)
# How tools go on to report a write that a full disk has stopped.
OF_A_FULL_DISK = re.compile(
    rf"{DISK_FULL_WORDS}|(?i:\bwrit|\bcop(?:y|ie)|\bcreat|extract|unpack|\bsav(?:e|ing)|\bdisk|\bspace\b"
    r"|\blink|\bld\b|terminated|cannot (?:open|close)|truncated|corrupt|no such file"
    r"|I/?O ?(?:error|exception)"
    r"|install|download|fetch|clon(?:e|ing)|\bexit|recoverable|failed to (?:build|solve)|^FAILED: )"
)
_PRINTS_A_FULL_DISK = re.compile(rf"\b(?:echo|printf?|Write-\w+)\b.*(?:{DISK_FULL_WORDS})")

_NEAR_BYTES = 128 * 1024
_NEAR_LINES = 1000
_TOTAL = r"Ran \d+ tests? in [\d.]+s"
_VERDICT = re.compile(r"(?P<word>OK|FAILED)(?: \([a-z ]+=\d.*\))?$")
_ANOTHER_COMMAND = re.compile(
    r"^(?:\++ \w|##\[(?:section|group|command)\]|\[command\]|\[ *\d+(?:/\d+|%)\] |Collecting )"
    r"|\[=+\] Running|test session starts|Start +\d+: "
)
# A compiler quotes the source or counts its errors, and a build tool says that it has stopped.
_OF_A_REAL_BUILD = re.compile(
    r"^ *\d+ \| |^\s*~*\^~*$|\d errors? (?:generated|detected)|compilation terminated|ld returned \d"
    rf"|linker command failed|{_GAVE_UP.pattern}"
)


def recovered(log: Log, hit: Hit) -> bool:
    went_on = _outlived_a_full_disk if hit.symptom.rule == DISK_FULL.rule else _went_on
    return went_on(log, hit) or _printed_by_a_test(log, hit)


def _went_on(log: Log, hit: Hit) -> bool:
    symptom = hit.symptom
    stops_a_process = symptom.category in (Category.CRASH, Category.TIMEOUT, Category.STALE_DOCS) or hit.test
    # A re-queue costs hours, so a transient fault counts only if it is the last thing that happened.
    must_be_last = symptom.transient or (hit.reader == "python" and not stops_a_process)
    # These tools print nothing after their error. A script that goes on has done without them.
    allowed = 0 if hit.reader in ("downloads", "npm") else _STRAY_LINES
    in_its_test, gave_up, went_on, stray = True, False, False, 0
    first = next(log.lines_before(hit.end), None)
    for line in first.after(_LOOK_AHEAD) if first else ():
        in_its_test = in_its_test and not _ANOTHER_TEST.search(line.text)
        if in_its_test and _ITS_TEST_PASSED.search(line.text):
            return True
        ends = _STEP_FAILED.search(line.text) or (must_be_last and begins_clean_up(log, line))
        if ends or (stops_a_process and not in_its_test):
            return False
        gave_up = gave_up or bool(_GAVE_UP.search(line.text))
        went_on = went_on or bool(_NEW_WORK.search(line.text))
        if not stops_a_process and _SUCCESS.search(line.text) and (must_be_last or not gave_up):
            return True
        if must_be_last and not gave_up:
            stray += not _CLEAN_UP.search(line.text)
            if stray > allowed or went_on or (symptom.transient and _is_another_error(line)):
                return True
    return False


def _outlived_a_full_disk(log: Log, hit: Hit) -> bool:
    """Parallel jobs finish after one has filled the disk, but then the build says that it stopped."""
    first = next(log.lines_before(hit.end), None)
    if first is None:
        return False
    if any(_PRINTS_A_FULL_DISK.search(line.text) for line in first.before(_LOOK_AHEAD)):
        return True
    in_its_test, gave_up, went_on = True, False, False
    for line in first.after(_LOOK_AHEAD):
        in_its_test = in_its_test and not _ANOTHER_TEST.search(line.text)
        if in_its_test and _ITS_TEST_PASSED.search(line.text):
            return True
        if _STEP_FAILED.search(line.text) or begins_clean_up(log, line):
            break
        gave_up = gave_up or bool(_GAVE_UP.search(line.text))
        if gave_up or (OF_A_FULL_DISK.search(line.text) and kind_of(line) >= Kind.COMPLAINT):
            continue
        if _SUCCESS.search(line.text) or kind_of(line) >= Kind.COMPLAINT:
            return True
        is_output = kind_of(line) is Kind.PLAIN and not _CLEAN_UP.search(line.text)
        if _NEW_WORK.search(line.text) or (is_output and not OF_A_FULL_DISK.search(line.text)):
            went_on = True
    return went_on and not gave_up


def _printed_by_a_test(log: Log, hit: Hit) -> bool:
    """unittest does not capture. Its tests' prints turn up anywhere in the run, or after the verdict."""
    category = hit.symptom.category
    if hit.weight is not Weight.CAUSE or hit.test or category in (Category.CRASH, Category.TIMEOUT):
        return False
    if not log.search(_TOTAL, max(0, hit.start - _NEAR_BYTES), hit.end + _NEAR_BYTES):
        return False
    line = next(log.lines_from(hit.start))
    before = texts(until(line.before(_NEAR_LINES), _ANOTHER_COMMAND))
    after = texts(until(line.after(_NEAR_LINES), _ANOTHER_COMMAND))
    if any(map(_OF_A_REAL_BUILD.search, after)):
        return False
    verdict = next((found["word"] for text in before if (found := _VERDICT.match(text))), None)
    if verdict == "FAILED":
        return True
    # No failed test explains the step. Any error but a build's can be all that a failed command prints.
    if category is not Category.BUILD_ERROR:
        return False
    if any(re.match(_TOTAL, text) for text in after):
        return True
    return verdict == "OK" and not any(re.search(ENDING, text) for text in after)


def _is_another_error(line: Line) -> bool:
    """The step got as far as a fault of its own, which a re-queue would only meet again."""
    if line.text.startswith("AssertionError"):
        return True
    is_an_error = line.flagged or bool(_AN_ERROR.search(line.text))
    return is_an_error and kind_of(line) > Kind.ROUTINE and not is_of_a_download(line)


def is_of_a_download(line: Line) -> bool:
    return bool(OF_A_DOWNLOAD.search(line.text) or symptom_of([line]))
