"""Comments and `#if 0` blocks are blanked and never cut out, so that offsets stay those of the file."""

import re
from collections.abc import Iterable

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
    matches = _COMMENT_OR_LITERAL.finditer(text)
    return blank_spans(text, (match.span() for match in matches if text[match.start()] == "/"))


def blank_literals(text: str) -> str:
    """Blanks strings and characters too."""
    return _COMMENT_OR_LITERAL.sub(lambda match: blank(match[0]), text)


def blank_disabled(code: str) -> str:
    """Blanks what stands between an `#if 0` and its `#else` or `#endif`. The directives stay."""
    if not _DISABLED.search(code):
        return code
    spans, start, depth = [], None, 0
    for directive in _CONDITIONAL.finditer(code):
        if start is None:
            if _DISABLED.search(directive[0]):
                start = directive.end()
        elif directive[1] == "if":
            depth += 1
        elif depth == 0:
            spans.append((start, directive.start()))
            start = None
        elif directive[1] == "endif":
            depth -= 1
    if start is not None:  # it is never closed
        spans.append((start, len(code)))
    return blank_spans(code, spans)
