"""Markdown in which foreign text stays text. Everything from a log, ref or config passes through here.

What could mean something to GitHub goes into a code span instead of being escaped: a backslash does not stop
a mention, and a name in a span can still be searched for.
"""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from orchestrator.redaction import printable

LONGEST_NAME = 300
LONGEST_SENTENCE = 1000
LONGEST_URL = 500
LONGEST_LOG_LINE = 400

_ACTIVE = re.compile(
    r"[`*~\[\]<\\@$]|#\S|&[#\w]+;"  # markup, mentions, maths, issue numbers, entities
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore inside a word is not emphasis
    r"|://|www\.|github\.com|\bgh-\d|:[\w+-]+:|\b(?:mailto|xmpp):",  # links and emoji
    re.IGNORECASE,
)
_OPENS_A_BLOCK = re.compile(r"[-+=#:|]+$|\d+[.)]$|>")
_WORD = re.compile(r"(?P<open>\(?)(?:`(?P<span>[^`]+)`|(?P<word>\S+?))(?P<close>[.,;:)]{0,3})(?!\S)")
_PLAIN_URL = re.compile(r"https://[\w./#?=%-]+", re.ASCII)


def clean(text: str) -> str:
    """Redacted, and unable to pass for one of the tool's markers."""
    return printable(text).replace("<!--", "<! --")


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def code(text: str, limit: int = LONGEST_NAME) -> str:
    return _span(_one_line(text, limit))


def prose(text: str, limit: int = LONGEST_SENTENCE, *, links: bool = False) -> str:
    """One line of words. Its own code spans stay. `links` is for text from a playbook, never from a log."""

    def defuse(found: re.Match[str]) -> str:
        word = found["word"]
        if word is None:
            return f"{found['open']}{_span(found['span'])}{found['close']}"
        if found.start() == 0 and _OPENS_A_BLOCK.match(found[0]):
            return _span(found[0])
        if not _ACTIVE.search(found[0]) or (links and _PLAIN_URL.fullmatch(word)):
            return found[0]
        return _span(found[0]) if "(" in word else f"{found['open']}{_span(word)}{found['close']}"

    return _WORD.sub(defuse, _one_line(text, limit))


def excerpt(text: str, lines: int | None, language: str = "text") -> str:
    """A fenced block of at most so many lines."""
    every = [clip(line.rstrip(), LONGEST_LOG_LINE) for line in clean(text).strip("\n").split("\n")]
    shown = every[:lines]
    return fence("\n".join(shown + (["…"] if len(shown) < len(every) else [])), language)


def fence(cleaned: str, language: str) -> str:
    bar = "`" * max(3, _longest_run(cleaned) + 1)
    return f"{bar}{language}\n{cleaned}\n{bar}"


def link(label: str, url: str) -> str:
    """`label` is Markdown. It stands alone unless `url` is a web address without a secret."""
    return f"[{label}]({quote(url, safe=':/?#@&=+,;%')})" if is_linkable(url) else label


def is_linkable(url: str) -> bool:
    return url.startswith(("https://", "http://")) and len(url) <= LONGEST_URL and clean(url) == url


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing when there are no rows. Columns that are empty throughout are dropped."""
    body = list(rows)
    used = [index for index in range(len(header)) if any(row[index] for row in body)]
    lines = [
        [row[index].replace("|", r"\|") for index in used] for row in (header, ["---"] * len(header), *body)
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if used else ""


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def folded(summary: str, *blocks: str) -> str:
    """`summary` is HTML, so it takes only the tool's own words."""
    body = join(blocks)
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def join(blocks: Iterable[str]) -> str:
    return "\n\n".join(block for block in blocks if block)


def series(items: Sequence[str], total: int = 0) -> str:
    """`a, b and c`, or `a, b and 7 more` out of a larger total."""
    words = [*items, f"{total - len(items):,} more"] if total > len(items) else list(items)
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def names(items: Sequence[str], limit: int | None = None) -> str:
    return series([code(item) for item in items[:limit]], len(items))


def _one_line(text: str, limit: int) -> str:
    # Cut after redaction, since half a token no longer looks like one.
    return clip(" ".join(clean(text).split()), limit)


def _span(text: str) -> str:
    bar = "`" * (_longest_run(text) + 1)
    pad = " " if "`" in text else ""
    return f"{bar}{pad}{text}{pad}{bar}" if text else ""


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
