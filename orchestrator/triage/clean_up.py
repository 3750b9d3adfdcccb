"""What a script does on its way out, after the command that failed."""

import re
from collections.abc import Sequence
from itertools import takewhile

from orchestrator.triage.line_kinds import TRACED
from orchestrator.triage.log import Line, Log

_LONGEST = 1500
_EXIT = re.compile(r"\++ exit [1-9]")
_FUNCTION = re.compile(r"\++ (\w+)$")
_TIDIES_UP = re.compile(
    r"\++ (?:sudo )?(?:echo|printf|rm|chown|p?kill|popd|exit|set|true|df|umount|docker (?:ps|rm|stop|kill))\b"
    r"|.*ccache(?: -[-sz]|_\w*log)"
)
_NAMED_SO = re.compile(r"(?i)clean_?up|tear_?down|epilogue|(?:on|at)_?(?:exit|err)")


def begins_clean_up(log: Log, line: Line) -> bool:
    """The trace of a function that is set as a trap, or that is named so and only tidies up."""
    if not (called := _FUNCTION.match(line.text)):
        return False
    rest = takewhile(lambda each: not each.flagged, line.after(_LONGEST))
    commands = [below.text for below in rest if TRACED.match(below.text)]
    if log.search(rf"\+ trap\w* [^\n]*\b{re.escape(called[1])}\b[^\n]*(?:EXIT|ERR| 0)", 0, line.start):
        return line.text not in commands  # a script may also call it before its work
    return bool(_NAMED_SO.search(called[1])) and all(map(_TIDIES_UP.match, commands))


def clean_up_start(log: Log, lines: Sequence[Line]) -> int:
    """The index of the first line of the clean-up, or the number of lines."""
    calls = [index for index, line in enumerate(lines) if _FUNCTION.match(line.text)][-8:]
    start = next((index for index in calls if begins_clean_up(log, lines[index])), len(lines))
    exits = [index for index, line in enumerate(lines[:start]) if _EXIT.match(line.text)]
    commands = [line.text for line in lines[exits[-1] if exits else start : start] if TRACED.match(line.text)]
    # After an exit from a subshell, the work goes on.
    return exits[-1] if exits and all(map(_TIDIES_UP.match, commands)) else start
