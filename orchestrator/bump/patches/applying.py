"""Tries a patch as a build would.

`git apply` is run. `patch --binary --ignore-whitespace -p1` is reproduced, since Windows may lack it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from orchestrator.bump.patches.unified import FileDiff, Hunk, split_lines
from orchestrator.git import Snapshot
from orchestrator.upstream.scratch import scratch

MAX_FUZZ = 2

Files = Mapping[str, bytes | None]


@dataclass(frozen=True)
class ApplyResult:
    files: Files
    """The files that the patch changes, as they become."""
    failed: tuple[str, ...]


def try_on(source: Snapshot, diffs: Sequence[FileDiff], *, with_git: bool = False) -> ApplyResult:
    files: dict[str, bytes | None] = dict(source.read_many({path for diff in diffs for path in diff.paths}))
    changed: dict[str, bytes | None] = {}
    failed = []
    for diff in diffs:
        result = _git_apply(files, diff) if with_git else _gnu_patch(files, diff)
        if result is None:
            failed.append(diff.path)
        else:
            files |= result
            changed |= result
    return ApplyResult(changed, tuple(dict.fromkeys(failed)))


def _git_apply(files: Files, diff: FileDiff) -> Files | None:
    existing = frozenset((path, content) for path in diff.paths if (content := files.get(path)) is not None)
    return _run_git_apply(existing, diff)


@lru_cache(maxsize=256)  # a plan tries each patch several times, and a summary tries them again
def _run_git_apply(files: frozenset[tuple[str, bytes]], diff: FileDiff) -> Files | None:
    with scratch(dict(files)) as place:
        if place.git("apply", "--ignore-whitespace", "--whitespace=nowarn", "-", stdin=diff.raw).status:
            return None
        return {path: place.read(path) for path in diff.paths}


def _gnu_patch(files: Files, diff: FileDiff) -> Files | None:
    content = files.get(diff.old_path or diff.path)
    creates = diff.old_path is None or (len(diff.hunks) == 1 and diff.hunks[0].old_start == 0)
    if (content is None and not creates) or (content and diff.old_path is None):
        return None
    if b"\nGIT binary patch" in diff.raw:
        return None
    patched = apply_hunks(content or b"", diff.hunks)
    if patched is None or (patched and diff.new_path is None):
        return None
    return {path: patched if path == diff.new_path else None for path in diff.paths}


def apply_hunks(content: bytes, hunks: Sequence[Hunk]) -> bytes | None:
    lines = split_lines(content)
    text = Text(lines)
    output: list[bytes] = []
    copied = drift = 0
    for number, hunk in enumerate(hunks):
        place = text.locate(hunk, drift, copied, unless_applied=number == 0)
        if place is None:
            return None
        drift, position = place - expected_place(hunk), place
        for sign, line in hunk.lines:
            if sign == b" ":
                position += 1
                continue
            if position < copied:  # it overlaps the hunk before it
                return None
            output += lines[copied:position]
            if sign == b"+":
                output.append(line)
            else:
                position += 1
            copied = position
    output += lines[copied:]
    # Only the last line may lack its line feed.
    ended = [line if line.endswith(b"\n") else line + b"\n" for line in output[:-1]]
    return b"".join(ended + output[-1:])


def expected_place(hunk: Hunk) -> int:
    """Counted from 0. A hunk without old lines names the line after which it goes."""
    return hunk.old_start - 1 if hunk.old else hunk.old_start


class Text:
    """A file's lines, compared without regard to runs of blanks."""

    def __init__(self, lines: Sequence[bytes]) -> None:
        self._lines = [_normalise_blanks(line) for line in lines]

    def locate(
        self, hunk: Hunk, drift: int = 0, floor: int = 0, *, unless_applied: bool = False
    ) -> int | None:
        """The nearest place at which a hunk fits, with the least fuzz."""
        for fuzz in range(min(MAX_FUZZ, max(hunk.context)) + 1):
            if (place := self._locate(hunk, drift, floor, fuzz)) is not None:
                return place
            if unless_applied and self._locate(hunk.reversed(), drift, floor, fuzz) is not None:
                break
        return None

    def _locate(self, hunk: Hunk, drift: int, floor: int, fuzz: int) -> int | None:
        pattern = [_normalise_blanks(line) for line in hunk.old]
        guess = expected_place(hunk) + drift
        if not pattern:
            return guess
        # Less context on one side than on the other means that the hunk touches that end of the file.
        head, tail = (fuzz + count - max(hunk.context) for count in hunk.context)
        last = len(self._lines) - len(pattern)
        places: Iterator[int]
        if head < 0 and hunk.old_start <= 1:
            places = iter([0] if floor <= hunk.context[0] else [])
        elif tail < 0:
            places = iter([last] if last >= floor else [])
        else:
            places = _nearest_first(guess, floor, last + tail)
        head, tail = max(head, 0), max(tail, 0)
        core = pattern[head : len(pattern) - tail]
        return next((at for at in places if self._lines[at + head : at + head + len(core)] == core), None)


def _nearest_first(guess: int, lowest: int, highest: int) -> Iterator[int]:
    """Line numbers by their distance from `guess`. At equal distance the later line comes first."""
    places = range(max(min(lowest, guess), 0), highest + 1)
    return iter(sorted(places, key=lambda place: (abs(place - guess), -place)))


@lru_cache(maxsize=16384)  # each try of a patch reads the same lines
def _normalise_blanks(line: bytes) -> bytes:
    return re.sub(rb"[ \t]+", b" ", line.removesuffix(b"\n")).removesuffix(b" ")
