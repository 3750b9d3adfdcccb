"""Words within a line. Everything from a log, ref or config passes through here, and stays text.

What could mean something to GitHub goes into a code span instead of being escaped: a backslash does not stop
a mention, and a name in a span can still be searched for.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Self
from urllib.parse import quote

from orchestrator import words
from orchestrator.redaction import printable

LONGEST_NAME = 300
LONGEST_SENTENCE = 1000
LONGEST_URL = 500

_ACTIVE = re.compile(
    r"[`*~\[\]<\\@$]|#\S|&[#\w]+;"  # markup, mentions, maths, issue numbers, entities
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore inside a word is not emphasis
    r"|://|www\.|github\.com|(?<![a-z0-9])gh-\d|:[\w+-]+:|\b(?:mailto|xmpp):",  # links and emoji
    re.IGNORECASE,
)
_OPENS_A_BLOCK = re.compile(r"[-+=#:|]+$|\d+[.)]$|>")
_RANGE = r"[\w=]{0,40}\[[\w.+-]+(?:, [\w.+-]+)+\]"  # one word, despite its spaces
_WORD = re.compile(
    rf"(?P<open>\(?)(?:`(?P<span>[^`]+)`|(?P<word>{_RANGE}|\S+?))(?P<close>[.,;:)]{{0,3}})(?!\S)"
)
_PLAIN_URL = re.compile(r"https://[\w./#?=%-]+", re.ASCII)


class Text(str):
    """Markdown that is safe to publish, with the same words for a terminal. Any other string is foreign."""

    plain: str

    def __new__(cls, markdown: str, plain: str) -> Self:
        made = super().__new__(cls, markdown)
        made.plain = plain
        return made


def clean(text: str) -> str:
    """Redacted, and unable to pass for one of the tool's markers."""
    return printable(text).replace("<!--", "<! --")


def code(text: str, limit: int = LONGEST_NAME) -> Text:
    return Text(_span(_one_line(text, limit)), text)


def command_line(text: str) -> Text:
    """A command within a sentence. Unlike `code`, it keeps its backticks on a terminal."""
    return Text(code(text), f"`{text}`")


def prose(text: str, limit: int = LONGEST_SENTENCE, *, links: bool = False) -> Text:
    """One line of words. Its own code spans stay. `links` is for text from a playbook, never from a log."""
    if isinstance(text, Text):
        return text
    return Text(_defused(_one_line(text, limit), links), text)


@lru_cache(maxsize=8192)  # a report is rendered several times to make it fit, and again at each poll
def _defused(line: str, links: bool) -> str:
    def defuse(found: re.Match[str]) -> str:
        word = found["word"]
        if word is None:
            return f"{found['open']}{_span(found['span'])}{found['close']}"
        if found.start() == 0 and _OPENS_A_BLOCK.match(found[0]):
            return _span(found[0])
        if not _ACTIVE.search(found[0]) or (links and _PLAIN_URL.fullmatch(word)):
            return found[0]
        if "(" in word:  # the closing bracket belongs to the word
            return _span(found[0])
        return f"{found['open']}{_span(word)}{found['close']}"

    return _WORD.sub(defuse, line)


def phrase(template: str, *parts: str) -> Text:
    """The template is the tool's own words, and may use `**`. Leave a space around each foreign part."""
    texts = [prose(part) for part in parts]
    plain = template.replace("**", "").format(*(text.plain for text in texts))
    return Text(template.format(*texts), plain)


def joined(separator: str, parts: Iterable[str]) -> Text:
    """Leaves out the parts that are empty."""
    texts = [prose(part) for part in parts if part]
    return Text(separator.join(texts), separator.join(text.plain for text in texts))


def lines(items: Iterable[str]) -> Text:
    texts = [prose(item) for item in items if item]
    return Text("<br>".join(texts), "\n".join(text.plain for text in texts))


def series_of(items: Sequence[str], most: int | None = None, shown_as: Callable[[str], Text] = prose) -> Text:
    """`a, b and c`, or `a, b and 7 more`."""
    shown = [shown_as(item) for item in items[:most]]
    rest = items[len(shown) :]
    plain = words.series([*(text.plain for text in shown), *rest], most)
    return Text(words.series([*shown, *rest], most), plain)


def names(items: Sequence[str], most: int | None = None) -> Text:
    return series_of(items, most, code)


def link(label: str, url: str) -> Text:
    """The label stands alone unless `url` is a web address without a secret."""
    text = prose(label)
    if not is_linkable(url):
        return text
    return Text(f"[{text}]({quote(url, safe=':/?#@&=+,;%')})", text.plain)


def is_linkable(url: str) -> bool:
    return url.startswith(("https://", "http://")) and len(url) <= LONGEST_URL and clean(url) == url


def anchored(label: Text, name: str) -> Text:
    return Text(f'<a name="{_anchor(name)}"></a>{label}', label.plain)


def link_to_anchor(label: Text, name: str) -> Text:
    return Text(f"[{label}](#{_anchor(name)})", label.plain)


def longest_backtick_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _anchor(name: str) -> str:
    """GitHub puts this prefix before any name that lacks it, and does not correct the links."""
    return "user-content-" + re.sub(r"[^a-z0-9]+", "-", name.lower())[:80]


def _one_line(text: str, limit: int) -> str:
    # Cut after redaction, since half a token no longer looks like one.
    return words.clip(" ".join(clean(text).split()), limit, "…")


def _span(text: str) -> str:
    bar = "`" * (longest_backtick_run(text) + 1)
    pad = " " if "`" in text else ""
    return f"{bar}{pad}{text}{pad}{bar}" if text else ""
