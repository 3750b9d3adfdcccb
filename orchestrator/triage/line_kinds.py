"""What a line of any tool's output is worth to someone who asks why a step failed."""

import re
from enum import IntEnum

from orchestrator.triage.log import Line
from orchestrator.words import clip_middle


class Kind(IntEnum):
    FILLER = 0
    """Blank lines, rulers, and the service's own."""
    ROUTINE = 1
    """Progress, passed tests, statistics, hints and stack frames."""
    ECHO = 2
    """It says that something has failed, and not why."""
    PLAIN = 3
    WARNING = 4
    COMPLAINT = 5
    """A sentence with a word of failure in it."""
    ERROR = 6


ENDING = (
    r"(?:Bash|Cmd\.exe|PowerShell|Script|Command) (?:exited|failed) with (?:exit )?code"
    r"|Process completed with exit code|' marked build as failure|Finished: (?:FAILURE|UNSTABLE|ABORTED)"
    r"|ERROR: (?:Job failed|script returned exit code)|Exited with code (?:exit status )?[1-9]"
    r"|(?:Your build|failed and) exited with [1-9]|The command exited with status [1-9]"
)
"""How Azure, GitHub, Jenkins, GitLab, CircleCI, Travis and Buildkite say that a step has failed."""
TRACED = re.compile(r"\++ (?=\S)")
"""A command, as `set -x` prints it."""
TESTS_FAILED = re.compile(
    r"(?i)(?<![\w.#/-])[1-9]\d* (?:of \d+ )?(?:(?:tests?|specs?|examples?|suites?) (?:have "
    r"|has )?)?fail(?:ed|ing|ures?)\b(?! (?:to|with|attempt|download|request))|(?:^\W*|[,(] ?)(?:failures"
    r"|failed)[:=] *[1-9]\d*(?:[,;)]|$)|\btests? failed\b"
)

_FILLER = re.compile(
    r"[\W_]*$|##\[(?!warning|error)|::(?:end)?group::|\[command\]|\[Pipeline\] |\[WS-CLEANUP\]"
    r"|section_(?:start|end):|(?:Task|Description|Version|Author|Help) +: |Generating script\."
    r"|Script contents:|=+ Starting Command|Post job cleanup|Cleaning up (?:orphan|project directory)"
    r"|\[[A-Z]+\][\s-]*$|(?:real|user|sys)\s+\d+m|Node\.js v\d|Node \d+ is being deprecated"
    r"|(?:\S*[/\\])?(?:ba)?sh(?:\.exe)? --noprofile|INFO: (?:Elapsed time|\d+ process)"
)
_ROUTINE = re.compile(
    r"^(?:\[ERROR\])?"
    r"\s*(?:\[ *\d+(?:/\d+|%)\]|\[ +(?:RUN|OK|PASSED|SKIPPED) +\]|[\u2714\u2713\u221a]|ok\b|PASS\b"
    r"|--- PASS|=== RUN|at (?:async |new )?\S+(?: ?\(.*|:\d+)$|File \".*\", line \d|\.\.\. \d+ (?:more"
    r"|common)|\d+: +(?:0x|\S+::|<)|@ +0x|(?:Compiling|Downloading|Downloaded|Collecting|Installing"
    r"|Unpacking|Setting up|Checking|Fresh|Get:\d+|Requirement already|Using cached|Progress|checking"
    r"|copying|adding|creating|inflating:|Removing)\s|-- (?:Performing Test|Looking for|Check|Detecting"
    r"|Found|Installing|Could NOT find)|#\d+ (?:DONE|CACHED|CANCELED|sha256:|\[)|\[notice\]|\[?(?:DEBUG"
    r"|TRACE)\b|\[INFO\] (?!.*(?:ERROR|FAIL))|g?make(?:\[\d+\])?: (?:Entering|Leaving)|(?:= )?(?i:note|hint"
    r"|help|tip):|info Visit)|^ *\d+ +\||\.\.\. \[ *\d+%\]|\] \S+ passed$|\b(?:PASSED|SKIPPED|XFAIL)\b"
    r"|\.\.\. (?:ok|skipped|ignored)\b|\s{4}[\d.]+(?: ?(?:%|s))?$|\bfound: NO\b|: NO$"
    r"|(?i:for more (?:information|details)|complete log of this run|re-?run (?:maven )?with|run with (?:--"
    r"|`RUST)|re-run maven|full stack trace|get more help|\[Help \d\] http|resume the build|<goals> -rf)"
    r"|\.{5}(?:\(.*\))?(?:Passed|Skipped)$|^\S+ [.sx]+ +\[ *\d+%\]$"
    r"|^goroutine \d+ \[|^\s+\S+\.go:\d+(?: \+0x\w+)?$|^created by \S|^[\w./*()-]+\((?:0x|\{0x|\.\.\.).*\)$"
    # A field of an object that was printed whole.
    r"|^\s+\"?[a-z]\w*\"?: (?:\[[\w/ ]*\]?|\{|null|undefined|true|false|-?\d+|['\"]\w*['\"]),?$"
)
_ECHO = re.compile(
    rf"{ENDING}|^\s*(?:g?make(?:\[\d+\])?: \*\*\* (?:\[|Wait)|ninja: build stopped"
    r"|FAILED: \S|npm (?:ERR!|error)"
    r"|FAIL(?:ED|URE)?[.!:]?$|\w+: FAIL code \d|Traceback \(most|Found \d+ errors?|\u2716 \d+ problem"
    r"|FAIL\s+\S+\s+[\d.]+s$|[\w.-]+: (?:FAIL \S in |exit [1-9]\d* \()|evaluation failed :\("
    r"|\d+ errors? generated|\W*ELIFECYCLE)|(?i:\bexit(?:ed|ing)?(?: with)?(?: (?:exit|error"
    r"|non-zero))* (?:code|status|value)\b|non-?zero (?:exit|code)|return(?:ed)? code|could not compile"
    r"|aborting due to|build (?:has )?fail|container implementation failed|configuring incomplete"
    r"|did not (?:run|complete) successfully|subprocess-exited|to rerun pass|failed (?:to build|building)"
    r"|test run failed|wrote one or more lines|(?:operation|task) was cancel|; build aborted)"
)
_WARNING = re.compile(
    r"^\W*(?:npm )?(?i:warn(?:ing)?|deprecat\w+)\b|\w+Warning: |: warning\b|\bWARN(?:ING)?\b|\[W:"
)
_ERROR = re.compile(
    r"(?:^\W*|: |\] |\d\s+)(?i:(?:fatal )?error|fatal|panic|critical)(?:\[\w+\]| [A-Z]+\d+"
    r"| \(\w+\))? ?(?:[:!\]]|  )|\w(?:Error|Exception)(?: \[\w+\])?(?::|$)|\b(?:ERROR|FATAL|FAIL|FAILED"
    r"|FAILURE|ERR_\w+)\b|^(?:[Ee]:|E   ) ?\S|^\s*(?:[\u2716\u2717\u2718\u274c\u00d7] ?\w|not ok |Caused by\b"
    r"|Error\b|\[E:)|panicked at|\.{5,} ?Failed$|^\S+\.\w+:\d+(?::\d+)?: (?!note|[Ii]n |required)\S"
    r"|: (?:command )?not found$|No such file or directory|Permission denied|is not recognized as"
    r"|(?i:assertion .*failed|check failed)|\bSIG(?:SEGV|ABRT|BUS|ILL|KILL)\b|^\s*Failure/Error: "
    r"|^g?make(?:\[\d+\])?: \*\*\* "
)
_COMPLAINT = re.compile(
    r"(?i)(?<![\w/.=-])(?:fail(?:ed|s|ure|ures|ing)?|errors?|cannot|can't|could ?n[o']t|unable to|invalid"
    r"|illegal|missing|mismatch\w*|refus\w+|reject\w+|denied|forbidden|exceed\w*|unexpected\w*|unknown"
    r"|unsupported|undefined|unresolved|unrecognized|conflicts?|abort\w*|crash\w*|killed|timed out"
    r"|too (?:large|many|long|big|old|low)|not (?:found|allowed|supported|met|set|match|exist|up.to.date"
    r"|formatted)|out of (?:date|sync|memory)|no such|would (?:be )?reformat\w*|differs?|violations?"
    r"|problems?|vulnerabilit\w+|i/o timeout|no such host|must|broken|(?:over|than) the (?:\S+ )?(?:limit"
    r"|maximum)|(?:is|are|was|were|does|did)(?: not|n't) \w+)(?![\w/=-]|\.\w)|^diff (?:--git|in) \S"
)
_POINTS_ELSEWHERE = re.compile(
    r"(?i)\b(?:errors?|failures?|logs?|output|messages?)\b[\w ]*\b(?:above|below)\b(?! (?:the )?(?:\d|limit))"
    r"|^\W*(?:\S+ ){0,3}(?:see|check|read) (?:\w+ ){0,3}(?:above|below|logs?|output)\b"
    r"|^\W*(?:if \w+|please report|try \w+ing|example:|usage:|to (?:fix|address|debug))(?!\w)"
)
_OF_A_DIFF = re.compile(r"[-+](?:   |\t)")
_NOTHING = re.compile(
    r"(?i)\b(?:0|no|without) (?:\w+ )?(?:errors?|fail\w+|problems?)|\b(?:errors?|fail\w+)\s*[:=] *0\b"
)
# The words in which any tool says that it has failed.
_SAYS_NOTHING = re.compile(
    r"(?i)(?:fail(?:ed|ing|ure)?|(?:runtime|assertion)?error|exception|fatal|problem|issue|warning|abort\w*"
    r"|unsuccessful|pass(?:ed|ing)|skipped|total|result|time|second|found|occurred|emitted|finished|completed?"
    r"|build|compil\w+|test|suite|check|lint(?:er|ing)?|command|task|job|step|script|process|run(?:ning)?|file"
    r"|npm|execution|retr(?:y|ie)|code|assert|expect(?:ed)?|received|value|true|false"
    r"|a|an|the|one|or|more|some|too|many|there|i|wa|were|ha|have|with|while|during|for|of|in|to|and)s?"
)
_WORD = re.compile(r"[^\W\d_][\w-]*")
_PATH = re.compile(r"\S*[/\\]\S*")


def says_why(text: str) -> bool:
    """Not so "3 tests failed" or "Compilation finished with errors". A reason takes two words of its own."""
    words = _WORD.findall(_PATH.sub("", clip_middle(text, 500)))
    return sum(not _SAYS_NOTHING.fullmatch(word) for word in words) > 1


def kind_of(line: Line) -> Kind:
    return kind_of_text(line.text, line.flagged)


def kind_of_text(text: str, flagged: bool = False) -> Kind:
    text = clip_middle(text, 500)
    if _FILLER.match(text):
        return Kind.FILLER
    if flagged:
        return Kind.ECHO if _ECHO.search(text) else Kind.ERROR
    if TRACED.match(text) or _OF_A_DIFF.match(text):
        return Kind.PLAIN
    text = _NOTHING.sub("", text)
    rules = (
        (_ROUTINE, Kind.ROUTINE),
        (_ECHO, Kind.ECHO),
        (_WARNING, Kind.WARNING),
        (_ERROR, Kind.ERROR),
        (_POINTS_ELSEWHERE, Kind.ROUTINE),
        (_COMPLAINT, Kind.COMPLAINT),
    )
    return next((kind for pattern, kind in rules if pattern.search(text)), Kind.PLAIN)
