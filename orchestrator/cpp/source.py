"""A C++ file as the preprocessor sees it: conditions, `#define`s and calls, each with its offsets."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Self

from orchestrator.cpp.comments import blank_comments, blank_disabled, blank_spans
from orchestrator.cpp.macros import Define, tokenise
from orchestrator.errors import UsageError
from orchestrator.files import MEGABYTE, Document
from orchestrator.git import Snapshot
from orchestrator.values import Location

MAX_SOURCE_BYTES = 16 * MEGABYTE

_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w+)(?:[^\\\n]++|\\\n?)*+", re.MULTILINE)
_DEFINE_HEAD = re.compile(r"#[ \t]*define[ \t]+(\w+)\(([^()]*)\)")
_OPENING = ("if", "ifdef", "ifndef")
_BRANCHING = ("elif", "elifdef", "elifndef", "else")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Guard:
    """One branch of an `#if`. Equal conditions are equal guards, wherever they stand."""

    directives: tuple[str, ...]
    """The `#if`, and each `#elif` or `#else` up to this branch."""
    opened_at: int = field(compare=False)


Guards = tuple[Guard, ...]


def apply_edits(text: str, edits: Iterable[Edit], base: int = 0) -> str:
    """`text` starts at offset `base`. Insertions at one place keep their order."""
    pieces, position = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        pieces += [text[position : edit.start - base], edit.text]
        position = edit.end - base
    return "".join([*pieces, text[position:]])


class CppFile:
    """Offsets count in `text`, whose lines end in a line feed alone."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text.replace("\r\n", "\n")

    def edited(self, edits: Iterable[Edit]) -> Self:
        return type(self)(self.path, apply_edits(self.text, edits))

    @cached_property
    def code(self) -> str:
        """The text without comments and `#if 0` blocks. Every other condition counts as true."""
        return blank_disabled(blank_comments(self.text))

    @cached_property
    def statements(self) -> str:
        """The code without its directives."""
        return blank_spans(self.code, (directive.span() for directive in self._directives))

    @cached_property
    def defines(self) -> list[Define]:
        defines = []
        for directive in self._directives:
            if directive[1] == "define" and (head := _DEFINE_HEAD.search(self.code, *directive.span())):
                parameters = tuple(re.findall(r"\w+|\.\.\.", head[2]))
                body = tuple(tokenise(self.code, head.end(), directive.end()))
                end = self.line_end(directive.end())
                defines.append(Define(head[1], parameters, directive.start(), end, body))
        return defines

    def define_around(self, offset: int) -> Define | None:
        return next((define for define in self.defines if define.start <= offset < define.end), None)

    def defines_at(self, offset: int) -> dict[str, Define]:
        """The macros that are certain to be defined there, whatever the build's switches."""
        guards = self.guards_at(offset)
        latest = {define.name: define for define in self.defines if define.start < offset}
        certain = {}
        for name, define in latest.items():
            is_undefined = any(define.start < undef < offset for undef in self._undefined.get(name, ()))
            if not is_undefined and holds_within(self.guards_at(define.start), guards):
                certain[name] = define
        return certain

    def guards_at(self, offset: int) -> Guards:
        starts, stacks = self._conditions
        return stacks[bisect_right(starts, offset) - 1]

    def only_conditions_between(self, start: int, end: int) -> bool:
        """True if nothing but comments, commas and the directives of an `#if` stands there."""
        if self.statements[start:end].strip(" \t\n,"):
            return False
        kinds = {directive[1] for directive in _DIRECTIVE.finditer(self.code, start, end)}
        return kinds <= {*_OPENING, *_BRANCHING, "endif"}

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset) + 1

    def location(self, offset: int) -> Location:
        return Location(path=self.path, line=self.line_at(offset))

    def column(self, offset: int) -> int:
        return offset - self.line_start(offset)

    def indentation(self, offset: int) -> str:
        line = self.text[self.line_start(offset) : offset]
        return line[: len(line) - len(line.lstrip())]

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate(len(line) + 1 for line in self.text.split("\n")[:-1]))

    @cached_property
    def _directives(self) -> list[re.Match[str]]:
        """Searching for `#` is far quicker than trying each start of a line."""
        found, end = [], 0
        while (mark := self.code.find("#", end)) >= 0:
            if directive := _DIRECTIVE.match(self.code, self.line_start(mark)):
                found.append(directive)
                end = directive.end()
            else:
                end = self.line_end(mark)
        return found

    @cached_property
    def _undefined(self) -> dict[str, list[int]]:
        offsets: dict[str, list[int]] = {}
        for directive in self._directives:
            if directive[1] == "undef":
                offsets.setdefault(directive[0].split()[-1], []).append(directive.start())
        return offsets

    @cached_property
    def _conditions(self) -> tuple[list[int], list[Guards]]:
        """The offsets at which the guards change, and the guards from each one on."""
        starts: list[int] = [0]
        stacks: list[Guards] = [()]
        for directive in self._directives:
            kind, stack = directive[1], stacks[-1]
            text = " ".join(directive[0].replace("\\\n", " ").split())
            if kind in _OPENING:
                stack = (*stack, Guard((text,), directive.start()))
            elif kind in _BRANCHING and stack:
                stack = (*stack[:-1], Guard((*stack[-1].directives, text), stack[-1].opened_at))
            elif kind == "endif":
                stack = stack[:-1]
            starts.append(directive.start())
            stacks.append(stack)
        return starts, stacks


def read_documents(snapshot: Snapshot, paths: Iterable[str]) -> Iterator[tuple[str, Document]]:
    """In the order given, without the paths that are no file."""
    for path, content in snapshot.read_many(paths).items():
        if len(content) > MAX_SOURCE_BYTES:
            raise UsageError(
                f"{path} is larger than the limit of {MAX_SOURCE_BYTES // MEGABYTE} MB.",
                "Check that the playbook names the right file.",
            )
        yield path, Document.decode(content)


def read_sources(snapshot: Snapshot, paths: Iterable[str]) -> list[CppFile]:
    return [CppFile(path, document.text) for path, document in read_documents(snapshot, paths)]


def holds_within(outer: Guards, inner: Guards) -> bool:
    """Whether `inner` is the same place as `outer`, or lies under further conditions within it."""
    return inner[: len(outer)] == outer


def exclusive(one: Guards, other: Guards) -> bool:
    """True for two branches of one `#if` in a file, which are never compiled together."""
    return any(a.opened_at == b.opened_at and a != b for a, b in zip(one, other, strict=False))
