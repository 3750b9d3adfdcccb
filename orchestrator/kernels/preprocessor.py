"""A C++ file as the preprocessor sees it: conditions, `#define`s and calls, each with its offsets."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

from orchestrator.files import Document
from orchestrator.ops.cpp import Source, blank_spans
from orchestrator.ops.model import Location

_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w+)(?:[^\\\n]++|\\\n?)*+", re.MULTILINE)
_DEFINE_HEAD = re.compile(r"#[ \t]*define[ \t]+(\w+)\(([^()]*)\)")
_TOKEN = re.compile(r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)'|\w+|##|[^\s\\]""")
_OPENING = ("if", "ifdef", "ifndef")
_BRANCHING = ("elif", "elifdef", "elifndef", "else")


class Token(NamedTuple):
    text: str
    offset: int = -1
    """Where the file spells it, however many macros it has passed through. -1 if nowhere."""


Tokens = tuple[Token, ...]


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


@dataclass(frozen=True)
class Call:
    name: str
    arguments: tuple[Tokens, ...]
    start: int
    separators: tuple[int, ...]
    """The offsets of the opening bracket, of each comma, and of the closing bracket."""

    @property
    def end(self) -> int:
        return self.separators[-1] + 1


@dataclass(frozen=True)
class Define:
    """A macro with parameters."""

    name: str
    parameters: tuple[str, ...]
    start: int
    end: int
    body: Tokens

    def substitute(self, arguments: Sequence[Tokens]) -> Tokens | None:
        """The body with these arguments in it. `None` if their number is wrong."""
        names, values = list(self.parameters), list(arguments)
        if names[-1:] == ["..."] and len(values) >= len(names) - 1:
            fixed = len(names) - 1
            names[-1], values[fixed:] = "__VA_ARGS__", [joined(values[fixed:])]
        if len(names) != len(values) and (names or values != [()]):
            return None
        by_name = dict(zip(names, values, strict=False))
        result: list[Token] = []
        for token in self.body:
            for value in by_name.get(token.text, (token,)):
                if len(result) > 1 and result[-1].text == "##":
                    result[-2:] = [Token(result[-2].text + value.text)]
                else:
                    result.append(value)
        return tuple(result)


def joined(arguments: Iterable[Tokens]) -> Tokens:
    return tuple(token for argument in arguments for token in (Token(","), *argument))[1:]


def spelling(tokens: Tokens) -> str:
    """The same for all ways to space and wrap these tokens."""
    return re.sub(r"(?<=[^\w,]) | (?=\W)", "", " ".join(token.text for token in tokens))


def tokenise(code: str, start: int = 0, end: int | None = None) -> Iterator[Token]:
    matches = _TOKEN.finditer(code, start, len(code) if end is None else end)
    return (Token(match[0], match.start()) for match in matches)


def read_call(name: Token, following: Iterator[Token]) -> Call | None:
    """Takes the brackets and arguments of a call from `following`."""
    opening = next(following, None)
    if opening is None or opening.text != "(":
        return None
    arguments: list[list[Token]] = [[]]
    separators, depth = [opening.offset], 0
    for token in following:
        if depth == 0 and token.text in (",", ")"):
            separators.append(token.offset)
            if token.text == ")":
                return Call(name.text, tuple(map(tuple, arguments)), name.offset, tuple(separators))
            arguments.append([])
        else:
            depth += (token.text == "(") - (token.text == ")")
            arguments[-1].append(token)
    return None


def apply_edits(text: str, edits: Iterable[Edit], base: int = 0) -> str:
    """`text` starts at offset `base`. Insertions at one place keep their order."""
    pieces, position = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        pieces += [text[position : edit.start - base], edit.text]
        position = edit.end - base
    return "".join([*pieces, text[position:]])


class CppFile:
    def __init__(self, path: str, text: str) -> None:
        """Lines of `text` end in a line feed alone."""
        self.path = path
        self.text = text
        self._source = Source(path, Document(text))

    def edited(self, edits: Iterable[Edit]) -> Self:
        return type(self)(self.path, apply_edits(self.text, edits))

    @property
    def code(self) -> str:
        return self._source.code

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
        return {
            name: define
            for name, define in latest.items()
            if holds_within(self.guards_at(define.start), guards)
            and not any(define.start < at < offset for at in self._undefined.get(name, ()))
        }

    def guards_at(self, offset: int) -> Guards:
        starts, stacks = self._conditions
        return stacks[bisect_right(starts, offset) - 1]

    def only_conditions_between(self, start: int, end: int) -> bool:
        """True if nothing but comments, commas and the directives of an `#if` stands there."""
        if self.statements[start:end].strip(" \t\n,"):
            return False
        kinds = {directive[1] for directive in _DIRECTIVE.finditer(self.code, start, end)}
        return kinds <= {*_OPENING, *_BRANCHING, "endif"}

    def location(self, offset: int) -> Location:
        return self._source.location(offset)

    def column(self, offset: int) -> int:
        return offset - self.text.rfind("\n", 0, offset) - 1

    def indentation(self, offset: int) -> str:
        line = self.text[offset - self.column(offset) : offset]
        return line[: len(line) - len(line.lstrip())]

    def line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    @cached_property
    def _directives(self) -> list[re.Match[str]]:
        return list(_DIRECTIVE.finditer(self.code))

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


def holds_within(outer: Guards, inner: Guards) -> bool:
    return inner[: len(outer)] == outer


def exclusive(one: Guards, other: Guards) -> bool:
    """True for two branches of one `#if` in a file, which are never compiled together."""
    return any(a.opened_at == b.opened_at and a != b for a, b in zip(one, other, strict=False))
