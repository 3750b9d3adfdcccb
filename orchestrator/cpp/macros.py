"""Tokens, calls and the substitution of a macro's arguments."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

MAX_MACRO_DEPTH = 16
DEPTH_CHANGE = {"(": 1, ")": -1}

_TOKEN = re.compile(r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)'|\w+|##|[^\s\\]""")


class Token(NamedTuple):
    text: str
    offset: int = -1
    """Where the file spells it, however many macros it has passed through. -1 if nowhere."""


Tokens = tuple[Token, ...]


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
        if not names and values == [()]:  # `MACRO()` reads as one empty argument
            values = []
        if names[-1:] == ["..."] and len(values) >= len(names) - 1:
            fixed = len(names) - 1
            names[-1] = "__VA_ARGS__"
            values[fixed:] = [joined(values[fixed:])]
        if len(names) != len(values):
            return None
        by_name = dict(zip(names, values, strict=True))
        tokens: list[Token] = []
        for token in self.body:
            tokens += by_name.get(token.text, (token,))
        for at in reversed(range(1, len(tokens) - 1)):
            if tokens[at].text == "##" and at + 1 < len(tokens):
                tokens[at - 1 : at + 2] = [Token(tokens[at - 1].text + tokens[at + 1].text)]
        return tuple(tokens)


Macros = Mapping[str, Define]


def joined(arguments: Iterable[Tokens]) -> Tokens:
    """With commas between them."""
    tokens: list[Token] = []
    for argument in arguments:
        tokens += (Token(","), *argument)
    return tuple(tokens[1:])


def spelling(tokens: Tokens) -> str:
    """The tokens as text, which is the same however the file spaces and wraps them."""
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
            depth += DEPTH_CHANGE.get(token.text, 0)
            arguments[-1].append(token)
    return None
