"""Comments and skips that wait for an onnx version. Their wording tells them from remarks on the past."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from packaging.version import Version

from orchestrator.bump.model import Reminder
from orchestrator.bump.pins.finders import MAX_FILE_BYTES, files_of
from orchestrator.bump.rules import BumpRules
from orchestrator.bump.source_file import SourceFile, decoded
from orchestrator.bump.sources import Search, Sources
from orchestrator.git import Snapshot
from orchestrator.redaction import printable
from orchestrator.steps.work import Todo
from orchestrator.words import clip, counted, listing

_LONGEST_LINE = 1000
_WRAPPED_LINES = 3

# A quick look at a whole file.
_AFTER_THE_NAME = rb"(?![a-zA-Z_])(?:.{0,120}?[1-9]\.\d| (?:release|version|up|bump)|(?<=\d of ....))"
_IN_CONTENT = [re.compile(name + _AFTER_THE_NAME, re.DOTALL) for name in (b"x(?<=nnx)", b"X(?<=NNX)")]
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


class _Wait(NamedTuple):
    line: int
    version: str | None
    """None is the next release."""


def find_reminders(
    sources: Sources,
    rules: BumpRules,
    version: Version,
    written_earlier: Snapshot | None = None,
    *,
    old: Version | None = None,
) -> tuple[Reminder, ...]:
    """Those that `version` settles. A wait for "the next release" counts if `written_earlier` has it too.

    Those that `old`, the onnx before the integration, had settled already are overdue.
    """
    if rules.reminders is None:
        return ()
    search = Search("reminders", _Wait, _waits_in_file, MAX_FILE_BYTES)
    waits = sources.search(search, files_of(rules.reminders, sources.files, rules))
    found: dict[tuple[str, int], Reminder] = {}
    for path, content in sources.files.read_many(waits).items():
        lines = decoded(content).split("\n")
        for wait in waits[path]:
            text, is_overdue = lines[wait.line - 1].strip(), False
            if wait.version is None:
                is_due = written_earlier is not None and text in (written_earlier.text(path) or "")
            else:
                awaited = Version(wait.version)
                is_due = awaited <= version
                is_overdue = old is not None and awaited <= old and awaited < version
            if is_due:
                found[path, wait.line] = Reminder(
                    path=path, line=wait.line, text=clip(printable(text), 300), is_overdue=is_overdue
                )
    return tuple(found[place] for place in sorted(found))


def _waits_in_file(file: SourceFile) -> Iterator[_Wait]:
    if file.names_onnx and any(mention.search(file.content) for mention in _IN_CONTENT):
        for index, awaited in waits_in(file.text.split("\n")):
            yield _Wait(index + 1, str(awaited) if awaited else None)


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
