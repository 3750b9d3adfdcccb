"""Lays out C++ as clang-format keeps it in Google style, where the author chooses the line breaks."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from orchestrator.cpp.comments import blank_comments
from orchestrator.cpp.macros import DEPTH_CHANGE, Call, tokenise
from orchestrator.cpp.source import CppFile

_HANG = 4
_MOST_LINES = 4
_CONTINUATION = re.compile(r"[ \t]*\\$", re.MULTILINE)
_VERSIONS_ON_TWO_LINES = re.compile(r"\b\d+,[ \\]*\n\s*\d+,")


@dataclass(frozen=True)
class Argument:
    gap: str
    """The blanks and comments before it."""
    text: str
    column: int = 0
    """Where it started, which its further lines are aligned with."""


@dataclass(frozen=True)
class FormattedCall:
    """A call with its author's line breaks and comments."""

    name: str
    arguments: tuple[Argument, ...]
    semicolon: str
    column: int
    end: int
    """The offset after the call and its semicolon."""
    lines: frozenset[str]
    """Its lines as they were. One that was too long already is no reason to wrap anew."""
    end_on_own_line: bool
    """The file puts the start and end of a range on separate lines."""

    @classmethod
    def of(cls, file: CppFile, call: Call) -> "FormattedCall":
        arguments = []
        for tokens, (before, after) in zip(call.arguments, pairwise(call.separators), strict=True):
            start = tokens[0].offset if tokens else after
            gap = without_continuations(file.text[before + 1 : start])
            text = without_continuations(file.text[start:after])
            arguments.append(Argument(gap, text, file.column(start)))
        semicolon = re.compile(r"[ \t]*;").match(file.code, call.end)
        end = semicolon.end() if semicolon else call.end
        column = file.column(call.start)
        lines = (" " * column + without_continuations(file.text[call.start : end])).split("\n")
        own_line = _VERSIONS_ON_TWO_LINES.search(file.code) is not None
        return cls(
            call.name, tuple(arguments), ";" if semicolon else "", column, end, frozenset(lines), own_line
        )

    def calling_instead(self, name: str, arguments: Sequence[str]) -> "FormattedCall":
        """Another call for the same place."""
        first, *others = arguments
        written = (Argument("", first), *(Argument(" ", text) for text in others))
        return replace(self, name=name, arguments=written, lines=frozenset())

    def calling(self, name: str, position: int, extra: Sequence[str]) -> "FormattedCall":
        """A call of another macro, which takes `extra` before the argument at `position`."""
        arguments = list(self.arguments)
        neighbours = [argument.gap for argument in arguments[max(position - 1, 0) : position + 1]]
        alone = self.end_on_own_line and all("\n" in gap for gap in neighbours)
        gap = "\n" + neighbours[0].rpartition("\n")[2] if alone else " "
        arguments[position:position] = [Argument(gap, text) for text in extra]
        if position == 0:
            # The new first argument takes over the gap after the bracket.
            displaced = arguments[len(extra)]
            arguments[0] = replace(arguments[0], gap=displaced.gap)
            arguments[len(extra)] = replace(displaced, gap=gap)
        return replace(self, name=name, arguments=tuple(arguments))

    def with_argument(self, position: int, text: str) -> "FormattedCall":
        arguments = list(self.arguments)
        arguments[position] = replace(arguments[position], text=text)
        return replace(self, arguments=tuple(arguments))

    def as_copy(self) -> "FormattedCall":
        return replace(self, lines=frozenset())

    def render(self, width: int, column: int | None = None) -> str:
        """With the author's breaks if they still fit, and else with the arguments below the name."""
        column = self.column if column is None else column
        kept = self._lay_out(column, None)
        lines = (" " * column + kept).split("\n")
        if all(len(line) <= width or line in self.lines for line in lines):
            return kept
        return self._lay_out(column, width)

    def _lay_out(self, column: int, wrap_at: int | None) -> str:
        """Keeps the author's line breaks, and with `wrap_at` adds those that this width needs."""
        text = f"{' ' * column}{self.name}("
        _, starts_below, indent = self.arguments[0].gap.rpartition("\n")
        can_keep_indent = starts_below and not indent.strip() and column == self.column
        if not can_keep_indent:
            indent = " " * (column + _HANG) if starts_below or wrap_at else " " * len(text)
        previous = None
        for argument in _with_template_arguments(self.arguments):
            if previous:
                text += ","
            gap = argument.gap
            if wrap_at and "\n" not in gap and _needs_own_line(text, previous, argument, wrap_at):
                gap = "\n" + gap.lstrip()
            text += re.sub(r"\n[ \t]*+(?![#\n])", f"\n{indent}", gap)
            start = len(text.rpartition("\n")[2])
            written = _shifted(argument.text, start - argument.column)
            if wrap_at and "\n" not in written and start + len(written) >= wrap_at:
                written = _chain_broken(written, start + _HANG, wrap_at)
            text += written
            previous = argument
        return f"{text}){self.semicolon}"[column:]


def _with_template_arguments(arguments: Iterable[Argument]) -> list[Argument]:
    """To the preprocessor `Pool<float, Max>` is two arguments, and to a reader one."""
    merged: list[Argument] = []
    for argument in arguments:
        if merged and merged[-1].text.count("<") > merged[-1].text.count(">"):
            merged[-1] = replace(merged[-1], text=f"{merged[-1].text},{argument.gap}{argument.text}")
        else:
            merged.append(argument)
    return merged


def _needs_own_line(so_far: str, previous: Argument | None, argument: Argument, width: int) -> bool:
    if previous is None or "(" in previous.text or "(" in argument.text:
        return True
    return len(so_far.rpartition("\n")[2] + argument.gap + argument.text) + len(");") > width


def _shifted(text: str, by: int) -> str:
    return re.sub(r"\n( *+)(?![#\n])", lambda line: "\n" + " " * max(len(line[1]) + by, 0), text)


def _chain_broken(text: str, indent: int, width: int) -> str:
    """One line for each call of `Builder().One().Two()`."""
    cuts, depth = [0], 0
    for before, token in pairwise(tokenise(blank_comments(text))):
        depth += DEPTH_CHANGE.get(before.text, 0)
        if depth == 0 and (before.text, token.text) == (")", "."):
            cuts.append(token.offset)
    first, *calls = (text[start:end] for start, end in pairwise([*cuts, len(text)]))
    return "\n".join([first, *(wrapped(" " * indent + call, width - len(",")) for call in calls)])


def wrapped(line: str, width: int) -> str:
    """Breaks a long line after its outermost commas. If that does not make it fit, it stays as it is."""
    if len(line) <= width or line.endswith("\\"):
        return line
    for comma, column in _break_points(line, width):
        rest = " " * column + line[comma + 1 :].lstrip()
        if len(rest) < len(line) and len(line) < _MOST_LINES * width:
            rest = wrapped(rest, width)
        if max(map(len, rest.split("\n"))) <= width:
            return f"{line[: comma + 1]}\n{rest}"
    return line


def _break_points(line: str, width: int) -> list[tuple[int, int]]:
    """The last comma that fits at each depth, from the outside in, with the column of its bracket."""
    columns, by_depth = [len(line) - len(line.lstrip())], {}
    for token, following in pairwise(tokenise(blank_comments(line))):
        if token.text in ("(", "{"):
            columns.append(token.offset + 1)
        elif token.text in (")", "}"):
            columns.pop()
            if not columns:  # the bracket opened on an earlier line, so its column is not known
                break
        elif token.text == "," and token.offset < width and not following.text.isdecimal():
            by_depth[len(columns)] = token.offset, columns[-1]
    return [by_depth[depth] for depth in sorted(by_depth)]


def filled(opening: str, arguments: Sequence[str], closing: str, width: int) -> str:
    """As many arguments on each line as fit, aligned after `opening`, which holds the indentation."""
    pieces = [*(f"{argument}," for argument in arguments[:-1]), arguments[-1] + closing]
    lines = [opening + pieces[0]]
    for piece in pieces[1:]:
        if len(lines[-1]) + 1 + len(piece) <= width:
            lines[-1] += f" {piece}"
        else:
            lines.append(" " * len(opening) + piece)
    return "\n".join(lines)


def without_continuations(text: str) -> str:
    return _CONTINUATION.sub("", text)


def with_continuations(define: str) -> str:
    """A `#define` with its backslashes in one column."""
    *lines, last = without_continuations(define).split("\n")
    column = max(map(len, lines), default=0) + 1
    return "\n".join([*(line.ljust(column) + "\\" for line in lines), last])


def comment(text: str, indent: str, width: int) -> str:
    prefix = f"{indent}// "
    return textwrap.fill(text, width, initial_indent=prefix, subsequent_indent=prefix)
