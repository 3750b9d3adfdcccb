"""What people write on an op's line or a checklist item, such as their name. It stays on that line."""

import re
from collections.abc import Mapping, Set
from typing import NamedTuple

from orchestrator.report.boxes import LINE_ID
from orchestrator.report.notes import hashes_in, line_hash

_MOST_WORDS = 200
_WORD = re.compile(r"[^\s|]+")


class LineNote(NamedTuple):
    subject: str
    """What the line was about, for when it leaves the report."""
    text: str


def take_line_notes(text: str, record: str) -> tuple[str, dict[str, LineNote]]:
    """The report without them, and the notes by their line's id."""
    known, lines = hashes_in(record), text.split("\n")
    edited = known - {line_hash(LINE_ID.split(line)[0]) for line in lines}
    kept: list[str] = []
    notes: dict[str, LineNote] = {}
    id_ = subject = ""
    for line in lines:
        if found := LINE_ID.search(line):
            head, added = _without_addition(line[: found.start()], known, edited)
            id_, subject = found[1], _subject(head)
            kept.append(head + found[0])
            note = f"{added} {line[found.end() :].strip(' |')}".strip()
        elif line.lstrip().startswith("```"):
            kept.append(line)  # a block of code does not fit on a line
            id_ = note = ""
        elif id_ and known and line.startswith((" ", "\t")) and line_hash(line) not in known:
            rest, added = _without_addition(line, known, edited)
            kept += [rest] if added else []
            note = added or line.strip().removeprefix("- ")
        else:
            kept.append(line)
            note = ""
            if not line.startswith(" "):
                id_ = ""
        if note:
            notes[id_] = LineNote(subject, f"{notes[id_].text} {note}" if id_ in notes else note)
    return "\n".join(kept), notes


def put_line_notes(markdown: str, notes: Mapping[str, LineNote]) -> tuple[str, str]:
    """The report with them, and a list of those whose line is gone."""
    left = dict(notes)

    def with_note(found: re.Match[str]) -> str:
        if (note := left.pop(found[1], None)) is None:
            return found[0]
        is_cell = found[1].startswith("op:")
        return f"{found[0]} " + (re.sub(r"(?<!\\)\|", r"\|", note.text) if is_cell else note.text)

    return LINE_ID.sub(with_note, markdown), "\n".join(
        f"- {note.subject}: {note.text}" for note in left.values()
    )


def _without_addition(line: str, known: Set[str], edited: Set[str]) -> tuple[str, str]:
    """Finds the run of words without which the line is one that the tool wrote."""
    words = list(_WORD.finditer(line)) if edited and line_hash(line) not in known else []
    for length in range(1, len(words) if len(words) <= _MOST_WORDS else 0):
        for first, last in zip(words, words[length - 1 :], strict=False):
            if line_hash(rest := line[: first.start()].rstrip() + line[last.end() :]) in edited:
                return rest, line[first.start() : last.end()]
    return line, ""


def _subject(line: str) -> str:
    label = re.search(r"`[^`]+`", line) if line.startswith("|") else None
    return label[0] if label else re.sub(r"^\s*[-*+] +\[[ xX]\]", "", line).strip()
