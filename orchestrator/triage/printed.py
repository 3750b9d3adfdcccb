"""Did a test print this error? unittest does not capture, so nothing in its log says whose a line is.

It reports on standard error. What its tests print waits in the buffer of standard output, and turns
up anywhere in the run, or after the verdict when Python exits.
"""

import re

from orchestrator.failure_kinds import Category
from orchestrator.triage.context import texts, until
from orchestrator.triage.hit import Hit, Weight
from orchestrator.triage.line_kinds import ENDING
from orchestrator.triage.log import Log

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
    r"|ninja: build stopped|make(?:\[\d+\])?: \*\*\*|Build FAILED|BUILD FAIL|linker command failed"
)


def printed_by_a_test(log: Log, hit: Hit) -> bool:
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
