"""Tells the lines that people wrote inside the report from the tool's own.

Two markers hold a short hash of each line that the tool wrote, taken after redaction. The hashes are
only ever compared, so a damaged list can make the tool keep too much, and nothing worse.
"""

import hashlib
import re
from collections.abc import Iterator, Set
from functools import lru_cache
from itertools import groupby, takewhile

from orchestrator.blocks.markdown import folded
from orchestrator.report.boxes import LINE_ID, without_ids

_HASH_LENGTH = 6
# Ticks, and the spacing and punctuation that an editor changes when it tidies a file.
_LAYOUT = re.compile(r"^\s*[-*+] +\[[ xX]\]|[\s|:*_\\-]")
_OPENS_FENCE = re.compile(r"[ \t]*`{3,}(?=[^`]*$)")
_VERDICT = re.compile(r"^## \S+ (Ready to merge|Green, but|Not ready to merge).*\n*", re.MULTILINE)
_LAST_LINE = re.compile(r"^(</details>|\*\*Test data:\*\*[^\r\n]*|onnx moves from [^\r\n]*)", re.MULTILINE)
_LINE = re.compile(r"[^\r\n]*\w[^\r\n]*|`{3,}")


def record_of(text: str) -> str:
    """In hexadecimal, so that no search for a name finds it here."""
    return "".join(dict.fromkeys(map(line_hash, text.split("\n"))))


def notes_in(text: str, record: str) -> str:
    """The lines that are not in the record, as one paragraph for each place where somebody wrote."""
    runs = groupby(_keep_foreign(text, hashes_in(record)), key=bool)
    return "\n\n".join("\n".join(run) for is_note, run in runs if is_note)


def first_own_line(text: str, record: str) -> int:
    known = hashes_in(record)
    return next((line.start() for line in _LINE.finditer(text) if line_hash(line[0]) in known), len(text))


def end_of_own_lines(text: str, start: int, record: str) -> int:
    """A line that only repeats one of the report, after other text, is a person's."""
    if not record:  # the first release kept none but in the closing marker
        return max((line.end() for line in _LAST_LINE.finditer(text, start)), default=start)
    known, seen, end, is_adjacent = hashes_in(record), set(), start, False
    for line in _LINE.finditer(text, start):
        hash_ = line_hash(LINE_ID.split(line[0])[0])
        is_adjacent = hash_ in known and (is_adjacent or hash_ not in seen)
        seen.add(hash_)
        end = line.end() if is_adjacent else end
    return end


def set_aside(text: str) -> str:
    """For lines that may be a person's or an old report's. Only the old verdict is surely not theirs."""
    summary = "Lines of the earlier report, whose end marker was missing. Delete them unless they are yours."
    return folded(summary, _VERDICT.sub("", text).strip())


def hashes_in(record: str) -> set[str]:
    return {record[at : at + _HASH_LENGTH] for at in range(0, len(record), _HASH_LENGTH)}


def _keep_foreign(text: str, known: Set[str]) -> Iterator[str]:
    """Empty text stands for each of the tool's own lines."""
    lines = iter(text.split("\n"))
    for line in lines:
        if bar := _OPENS_FENCE.match(line):
            yield _keep_fenced(line, bar[0], lines, known)
        else:
            yield "" if line_hash(line) in known else without_ids(line)


def _keep_fenced(opening: str, bar: str, rest: Iterator[str], known: Set[str]) -> str:
    """Still in a fence, since an edited line of a log must not come alive.

    A fence that is mostly new is a person's, and stays whole even if it repeats a line of the report.
    """
    lines = list(takewhile(lambda line: line.strip() != bar.strip(), rest))
    foreign = [line for line in lines if line_hash(line) not in known]
    is_theirs = 2 * len(foreign) > sum(bool(line.strip()) for line in lines)
    if not foreign:
        return ""
    return without_ids("\n".join([opening, *(lines if is_theirs else foreign), bar]))


@lru_cache(maxsize=8192)  # most lines are the same in each version of a report
def line_hash(line: str) -> str:
    words = _LAYOUT.sub("", without_ids(line))
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:_HASH_LENGTH]
