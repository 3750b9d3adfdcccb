"""Just enough C++: dead text is blanked and never cut out, so that offsets stay those of the file."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from orchestrator.errors import UsageError
from orchestrator.files import MEGABYTE, Document
from orchestrator.git import Snapshot
from orchestrator.ops.model import Location

MAX_SOURCE_BYTES = 16 * MEGABYTE

# Literals are matched only so that a `//` inside one starts no comment. Every branch begins with a
# fixed character, which lets the engine skip the code between them quickly.
_COMMENT_OR_LITERAL = re.compile(
    r"""/(?:/(?:[^\\\n]++|\\\r?\n|\\)*+|\*.*?(?:\*/|\Z))
      |"(?:(?<=R")([^\s()\\"]{0,16})\(.*?(?:\)\1"|\Z)|(?:[^"\\\n]++|\\.)*+"?)
      |'(?:[^'\\\n]|\\[^\n][^'\n]{0,8})'""",
    re.DOTALL | re.VERBOSE,
)
_WITHIN_A_LINE = re.compile(r"[^\r\n]+")
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if|elif|else|endif)(?:n?def)?\b(.*)", re.MULTILINE)
_DISABLED = re.compile(r"#[ \t]*if[ \t(]+(?:0|false)[ \t)\r]*$", re.MULTILINE)
_DEFINE = re.compile(r"#[ \t]*define[ \t]+(\w+)(?:\(([^()]*)\))?((?:[^\\\n]++|\\\r?\n|\\)*+)")


@dataclass(frozen=True)
class Macro:
    name: str
    parameters: tuple[str, ...] | None
    """`None` for a macro that takes no brackets."""
    body: str
    span: tuple[int, int]

    def expand(self, arguments: Iterable[str]) -> str:
        """Substitutes once. Macros in the result are left as they are."""
        values = dict(zip(self.parameters or (), arguments, strict=False))
        substituted = re.sub(r"\w+", lambda word: values.get(word[0], word[0]), self.body)
        return "".join(piece.strip() for piece in substituted.split("##"))


@dataclass(frozen=True)
class Source:
    path: str
    document: Document

    @property
    def text(self) -> str:
        return self.document.text

    @cached_property
    def code(self) -> str:
        """The text without comments and `#if 0` blocks. Every other condition counts as true."""
        return blank_disabled(blank_comments(self.text))

    @cached_property
    def macros(self) -> list[Macro]:
        """Every `#define`, in order. A name can be defined more than once."""
        return [
            Macro(
                match[1],
                None if match[2] is None else tuple(re.findall(r"\w+", match[2])),
                re.sub(r"\\\r?\n", " ", match[3]).strip(),
                match.span(),
            )
            for match in _DEFINE.finditer(self.code)
        ]

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset) + 1

    def location(self, offset: int) -> Location:
        return Location(path=self.path, line=self.line_at(offset))

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate(len(line) + 1 for line in self.text.split("\n")[:-1]))


def read_sources(snapshot: Snapshot, paths: Iterable[str]) -> list[Source]:
    """In the order given, without the paths that are no file."""
    sources = []
    for path, content in snapshot.read_many(paths).items():
        if len(content) > MAX_SOURCE_BYTES:
            raise UsageError(
                f"{path} is larger than the limit of {MAX_SOURCE_BYTES // MEGABYTE} MB.",
                "Check that the playbook names the right file.",
            )
        sources.append(Source(path, Document.decode(content)))
    return sources


def blank(text: str) -> str:
    """Spaces of the same length, with the line ends kept."""
    if "\n" not in text and "\r" not in text:
        return " " * len(text)
    return _WITHIN_A_LINE.sub(lambda run: " " * len(run[0]), text)


def blank_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """`spans` are in order and do not overlap."""
    pieces, position = [], 0
    for start, end in spans:
        pieces += [text[position:start], blank(text[start:end])]
        position = end
    return "".join([*pieces, text[position:]])


def blank_comments(text: str) -> str:
    return _COMMENT_OR_LITERAL.sub(lambda match: blank(match[0]) if match[0][0] == "/" else match[0], text)


def blank_disabled(code: str) -> str:
    """Blanks what stands between an `#if 0` and its `#else` or `#endif`. The directives stay."""
    if not _DISABLED.search(code):
        return code
    spans, start, depth = [], None, 0
    for directive in _CONDITIONAL.finditer(code):
        if start is None:
            start = directive.end() if _DISABLED.search(directive[0]) else None
        elif directive[1] == "if":
            depth += 1
        elif depth == 0:
            spans.append((start, directive.start()))
            start = None
        elif directive[1] == "endif":
            depth -= 1
    return blank_spans(code, spans if start is None else [*spans, (start, len(code))])
