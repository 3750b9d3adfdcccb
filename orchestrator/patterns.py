"""A playbook's regular expressions: Python's syntax, with `^` and `$` at every line, and no way to hang."""

import logging
import math
import re
import time
from collections.abc import Collection, Mapping
from functools import cache
from itertools import islice
from typing import Any

import regex

from orchestrator.errors import UsageError

log = logging.getLogger(__name__)

MAX_PATTERN_LENGTH = 1000
MAX_REPEATS = 1000
PATTERN_SECONDS = 2
_SIMPLIFY = "Simplify it: avoid a repeat inside a repeat."

_too_slow: set[str] = set()


def named_groups(pattern: str, known: Collection[str]) -> set[str]:
    """Validates a pattern whose groups must be among `known`."""
    groups = set(_compile(pattern).groupindex)
    if unknown := sorted(groups.difference(known)):
        raise ValueError(f"the pattern's group '{unknown[0]}' is none of {', '.join(known)}")
    return groups


def find_all(
    rule: str, pattern: str, texts: Mapping[str, str], most: int | None = None
) -> list[tuple[str, regex.Match[str]]]:
    """Each match with the path of its text, and at most `most` in each. `rule` is the playbook's key."""
    compiled = _compile(pattern)
    # CPU time, as in the engine's own limit, so that a busy machine does not trip it.
    deadline = time.process_time() + PATTERN_SECONDS
    found = []
    for path, text in texts.items():
        try:
            seconds = max(deadline - time.process_time(), 0.001)
            found += [(path, match) for match in islice(compiled.finditer(text, timeout=seconds), most)]
        except (TimeoutError, MemoryError):
            raise UsageError(
                f"The pattern of {rule} took more than {PATTERN_SECONDS} s, at {path}.", _SIMPLIFY
            ) from None
    return found


def occurs_in_log(pattern: str, text: str) -> bool:
    """In any letter case. A pattern that runs out of time is dropped, since it must not end a watch."""
    if linear := _linear(pattern):
        return bool(linear.search(text))
    try:
        compiled = _compile(pattern, regex.IGNORECASE)
        return pattern not in _too_slow and bool(compiled.search(text, timeout=PATTERN_SECONDS))
    except (TimeoutError, MemoryError):
        _too_slow.add(pattern)
        log.warning(
            "The pattern '%s' took more than %s s and is now ignored. %s", pattern, PATTERN_SECONDS, _SIMPLIFY
        )
        return False


@cache
def _compile(pattern: str, flags: int = 0) -> regex.Pattern[str]:
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ValueError(f"the pattern is longer than {MAX_PATTERN_LENGTH} characters")
    # Counted repeats are unrolled when a pattern is compiled, which no time limit covers.
    counts = [(bool(group), int(count)) for group, count in re.findall(r"(\)?)\s*\{(\d+)", pattern)]
    nested = math.prod(max(count, 1) for of_group, count in counts if of_group)
    if max([nested, *(count for _, count in counts)]) > MAX_REPEATS:
        raise ValueError(f"the pattern repeats something more than {MAX_REPEATS} times")
    try:
        return regex.compile(pattern, regex.MULTILINE | flags)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"the pattern is not a regular expression: {error}") from None


@cache
def _linear(pattern: str) -> Any:
    """RE2 needs no time limit, so it runs what it can. Released known failures rely on its syntax too."""
    import re2

    options = re2.Options()
    options.case_sensitive = False
    options.log_errors = False
    try:
        return re2.compile(f"(?m){pattern}", options)
    except re2.error:
        return None
