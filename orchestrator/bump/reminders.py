"""Comments and skips that wait for an onnx version. Their wording tells them from remarks on the past."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby

from packaging.version import Version

from orchestrator.bump.model import Reminder
from orchestrator.bump.pins.finders import MAX_FILE_BYTES
from orchestrator.bump.rules import BumpRules
from orchestrator.files import Document
from orchestrator.git import Repository, Snapshot, glob_matches
from orchestrator.redaction import printable
from orchestrator.steps.work import Todo
from orchestrator.words import clip, counted, listing

_LONGEST_LINE = 1000
_WRAPPED_LINES = 3

# For git: onnx before a number, or before the end of a line that may wrap. Every branch starts with the name,
# which makes the search three times quicker.
_IN_FILE = r"(onnx|ONNX|Onnx)(([^a-zA-Z_].*)?[1-9]\.[0-9]| (release|version|up|bump)|( [a-z]+)*.?$)"
# Then across lines, which git cannot do. Few files pass both.
_IN_CONTENT = re.compile(
    rb"(?:nnx|NNX)(?![a-zA-Z_])(?:.{0,120}?[1-9]\.\d| (?:release|version|up|bump)|(?<=\d of ....))", re.S
)
_IN_LINE = re.compile(r"[1-9]\.\d|(?:onnx|ONNX) (?:release|version|up|bump)")
_COMMENT = re.compile(r"\s*(?://+|#+(?!\w)|/?\*+)\s*")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|\s(?=TODO|FIXME)")

_ONNX = r"(?<![\w.-])onnx(?![a-z_]|[ -]?(?:runtime|mlir|tensorrt|script))"
_NUMBER = r"v?(?P<version>[1-9]\.\d{1,2}(?:\.\d{1,2})?)(?!\.?\d)"
# Any other word between the two may be the name of what the number belongs to.
_LINK = (
    r"(?:[\s(),:'`=>@-]|\b(?:is|has|have|been|gets?|to|at|least|in|the|a|its|rel|release[ds]?|version|tag|"
    r"submodule|package|dependency|commit|pin(?:ned)?|points?|reach(?:es)?|(?:bump|updat|upgrad|mov)e?[ds]?|"
    r"newer|later|than)\b){0,24}?"
)
_MENTIONS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_ONNX}(?P<link>{_LINK}){_NUMBER}",
        rf"(?<![\w.])(?P<link>){_NUMBER} of {_ONNX}",
        rf"\bnext {_ONNX} (?:release|version|update|upgrade|bump)\b(?P<link>)(?!{_LINK}{_NUMBER})",
    )
]
_ACTION = (
    r"\b(?:todo|fixme|skip\w*|disabled?|excluded?|work-?around|temporar\w+|remove|delete|drop|revert|revisit|"
    r"restore|uncomment|unskip|(?:re-?)?enable|(?:will|can|should|to) be [\w-]+ed)\b"
)
_CONDITION = r"\b(?:until|till|once|when|after|as soon as)\b(?:(?!\b(?:since|introduced|added)\b)[^;]){0,60}"
# In these, § stands for the onnx version.
_WAITS = re.compile(
    "|".join(
        (
            rf"^(?=.*{_ACTION}).*{_CONDITION}§",
            rf"{_CONDITION}§\W{{0,3}}(?:(?:is|gets|has been) (?:released|out|bundled|integrated)|lands)",
            r"\b(?:until|once|when|after)\b(?: we)? (?:bump|updat|upgrad|mov|integrat)(?:e|ing)?\b.{0,30}§",
            r"\b(?:wait(?:s|ing)? (?:for|on)|await(?:s|ing)?|pending|blocked (?:on|until))\b.{0,25}§",
            r"\b(?:todo|fixme)\W{1,3}§(?:\)|:)",
            r"§\S* (?:should|will) (?:fix|resolve|include|have|add|bring|support)\b",
            r"\b(?:will|should|to) be (?:fixed|resolved|removed|(?:re-?)?enabled) (?:in|with|by) (?:the )?§",
            r"\b(?:remove|delete|drop|revert|revisit|(?:re-?)?enable)(?: (?:this|these|it|them)(?: \w+)?)?"
            r" (?:in|with|at) (?:the )?§",
            r"\b(?:todo|fixme)\b.*\b(?:(?:bump|update|upgrade)(?: to)?|fixed in|needs|requires) §",
        )
    ),
    re.IGNORECASE,
)
_HISTORY = re.compile(
    r"§\S* (?:is no longer|is dropped|is installed|was|were|had)\b|§, [^,]*\b(?:was|were|had)\b"
)
_ENTRIES_BELOW = re.compile(r"\b(\d{1,3}) (?:entries|tests|skips|lines) below\b")


def find_reminders(
    files: Snapshot,
    rules: BumpRules,
    version: Version,
    written_earlier: Snapshot | None = None,
    *,
    base: Snapshot | None = None,
    old: Version | None = None,
) -> tuple[Reminder, ...]:
    """Those that `version` settles. A wait for "the next release" counts if `written_earlier` has it too.

    `base` is a commit that differs little from `files`. One search of it serves the plan and the report.
    Those that `old`, the onnx before the integration, had settled already are overdue.
    """
    if rules.reminders is None:
        return ()
    excluded = (*rules.exclude, *rules.reminders.exclude)
    candidates = _candidates(files, base or files, tuple(rules.reminders.files))
    paths = [path for path in candidates if not glob_matches(path, excluded)]
    found: dict[tuple[str, int], Reminder] = {}
    for path, content in files.read_up_to(MAX_FILE_BYTES, paths).items():
        for index, text, awaited in _waits_in_file(content):
            if awaited is None:
                is_due = written_earlier is not None and text in (written_earlier.text(path) or "")
            else:
                is_due = awaited <= version
            if is_due:
                is_overdue = bool(awaited and old and awaited <= old and awaited < version)
                found[path, index] = Reminder(
                    path=path, line=index + 1, text=clip(printable(text), 300), is_overdue=is_overdue
                )
    return tuple(found[place] for place in sorted(found))


@lru_cache(maxsize=2048)
def _waits_in_file(content: bytes) -> list[tuple[int, str, Version | None]]:
    lines = Document.decode(content).text.split("\n") if _IN_CONTENT.search(content) else []
    return [(index, lines[index].strip(), awaited) for index, awaited in waits_in(lines)]


def _candidates(files: Snapshot, base: Snapshot, globs: tuple[str, ...]) -> list[str]:
    if not globs:
        return []
    changed = {*files.changes, *(path for path, _ in files.entries.items() - base.entries.items())}
    found = _search(base.repository, base.commit, globs)
    return sorted({*found, *(path for path in changed if glob_matches(path, globs))})


@lru_cache(maxsize=1)
def _search(repository: Repository, commit: str, globs: tuple[str, ...]) -> list[str]:
    return Snapshot(repository, commit).grep(globs, "-I", "-E", "-e", _IN_FILE)


def waits_in(lines: Sequence[str]) -> Iterator[tuple[int, Version | None]]:
    """The index of each line that waits, and for which version. None is the next release."""
    naming_onnx = [index for index, line in enumerate(lines) if "onnx" in line.lower()]
    nearby = {index + below for index in naming_onnx for below in range(_WRAPPED_LINES + 1)}
    for index in sorted(nearby):
        if index >= len(lines) or len(lines[index]) > _LONGEST_LINE or not _IN_LINE.search(lines[index]):
            continue
        first, parts = _paragraph(lines, index)
        text, starts = " ".join(parts), list(accumulate((len(part) + 1 for part in parts), initial=0))
        for mention in (found for shape in _MENTIONS for found in shape.finditer(text)):
            if first + bisect_right(starts, mention.end() - 1) - 1 != index:
                continue
            before = _SENTENCE_END.split(text[: mention.start()] + "§")[-1]
            sentence = before + _SENTENCE_END.split(text[mention.end() :])[0]
            if _WAITS.search(sentence) and not _HISTORY.search(sentence):
                for waiting in (index, *_entries_below(lines, index, sentence)):
                    yield waiting, _awaited(mention)


def _paragraph(lines: Sequence[str], index: int) -> tuple[int, list[str]]:
    """The nearby lines of the same comment or string, without their marks, and the index of the first."""

    def carries_on(at: int) -> bool:
        if not 0 < at < len(lines) or max(len(lines[at - 1]), len(lines[at])) > _LONGEST_LINE:
            return False
        above, line = lines[at - 1].strip(), lines[at].strip()
        is_comment = all(_COMMENT.match(text) and _COMMENT.sub("", text) for text in (above, line))
        return is_comment or (above.endswith('"') and line.startswith('"'))

    first = last = index
    while index - first < _WRAPPED_LINES and carries_on(first):
        first -= 1
    while last - index < _WRAPPED_LINES and carries_on(last + 1):
        last += 1
    return first, [_without_marks(line) for line in lines[first : last + 1]]


def _without_marks(line: str) -> str:
    if mark := _COMMENT.match(line):
        line = line[mark.end() :]
    return line.strip(' \t\r"\\*/')


def _awaited(mention: re.Match[str]) -> Version | None:
    if mention["version"] is None:
        return None
    version = Version(mention["version"])
    if not re.search(r">(?!=)|than", mention["link"]):
        return version
    *series, last = version.release
    return Version(".".join(map(str, (*series, last + 1))))


def _entries_below(lines: Sequence[str], index: int, sentence: str) -> list[int]:
    """The skips of "remove the 7 entries below", which do not say themselves what they wait for."""
    count = int(found[1]) if (found := _ENTRIES_BELOW.search(sentence)) else 0
    below = range(index + 1, min(index + 1 + count + _WRAPPED_LINES, len(lines)))
    return [at for at in below if lines[at].strip() and not _COMMENT.match(lines[at])][:count]


def reminder_steps(reminders: Sequence[Reminder], version: Version) -> Iterator[Todo]:
    """One to-do for each file. That keeps the list short, and a tick still holds when lines move."""
    current = [reminder for reminder in reminders if not reminder.is_overdue]
    for path, group in groupby(current, lambda reminder: reminder.path):
        first, *others = group
        count = counted(len(others) + 1, "reminder")
        also = ""
        if others:
            noun = "line" if len(others) == 1 else "lines"
            also = f"Also at {noun} {listing([str(other.line) for other in others], 40)}. The first: "
        yield Todo(
            id=f"reminders-{path}",
            title=f"Act on {count} for onnx {version}: {path}:{first.line}",
            detail=f"{also}`{first.text.replace('`', '')}`",
        )
