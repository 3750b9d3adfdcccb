"""Masks secrets in what a local run keeps: its output as it comes, and its JUnit files."""

import codecs
import html
import re
from collections.abc import Iterable, Iterator

from orchestrator.files import Document
from orchestrator.redaction import known_secrets, redact

_LONGEST_LINE = 1 << 20
_LONGEST_SECRET = 1 << 14
_UNFINISHED_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\w+/=]*\Z")
_XML_TEXT = re.compile(
    r"""(?<=<!\[CDATA\[)(?P<raw>.*?)(?=\]\]>|\Z)|(?<==")[^"<]*(?=")|(?<==')[^'<]*(?=')|(?<=>)[^<]+""",
    re.DOTALL,
)


def masked_output(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes with the secrets masked, even a secret that is split between two chunks."""
    waiting = ""
    for text in codecs.iterdecode(chunks, "utf-8", "surrogateescape"):
        waiting += text
        if cut := _safe_cut(waiting):
            yield redact(waiting[:cut]).encode("utf-8", "surrogateescape")
            waiting = waiting[cut:]
    yield redact(waiting).encode("utf-8", "surrogateescape")


def _safe_cut(text: str) -> int:
    """How much of the text can be masked without knowing what follows."""
    cut = text.rfind("\n") + 1
    if key := _UNFINISHED_KEY.search(text, max(cut - _LONGEST_SECRET, 0), cut):
        cut = text.rfind("\n", 0, key.start()) + 1
    while text.endswith(("\\\n", "\\\r\n"), 0, cut):  # a command that goes on in the next line
        cut = text.rfind("\n", 0, cut - 1) + 1
    if cut or len(text) < _LONGEST_LINE:
        return cut
    # The line is too long to hold back. Cut it at a place that splits no secret.
    whole = redact(text)
    for place in range(len(text) - _LONGEST_SECRET, 0, -_LONGEST_SECRET)[:8]:
        if redact(text[:place]) + redact(text[place:]) == whole:
            return place
    return len(text)


def masked_xml(data: bytes) -> bytes:
    """Masks each text separately, so that no mask replaces markup. The file may be truncated."""
    secrets = known_secrets()

    def masked(found: re.Match[str]) -> str:
        if found["raw"]:
            return redact(found["raw"], secrets)
        plain = html.unescape(found[0])
        clean = redact(plain, secrets)
        if clean == plain:
            return found[0]
        return html.escape(clean).encode("ascii", "xmlcharrefreplace").decode()  # fits any encoding

    document = Document.detect(data)
    return document.encode(_XML_TEXT.sub(masked, document.text))
