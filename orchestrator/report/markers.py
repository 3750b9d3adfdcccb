"""Hidden comments that mark the tool's own text: `<!-- onnx-integrate v1 KIND RELEASE key=value -->`."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from orchestrator.errors import UsageError

FORMAT = 1
Kind = Literal["report", "lines", "end", "link", "status", "owners", "merged", "follow_up"]

# Lenient after the release, so that a marker whose fields an editor has wrapped or damaged is still found.
_MARKER = re.compile(r"(?<!`)<!-- onnx-integrate v(\d{1,4}) (\w+) ([^\s<>]++)([^<>]*)-->")


@dataclass(frozen=True)
class Marker:
    format: int
    fields: dict[str, str]
    start: int
    end: int

    def require_known_format(self) -> None:
        if self.format > FORMAT:
            raise UsageError(
                f"The report was written by a newer integrate (format {self.format}; this one has {FORMAT}).",
                "Upgrade onnx-integrate.",
            )


def marker(kind: Kind, release: str, **fields: object) -> str:
    pairs = "".join(f" {key}={value}" for key, value in fields.items() if value)
    return f"<!-- onnx-integrate v{FORMAT} {kind} {_encode(release)}{pairs} -->"


def find_markers(text: str, kind: Kind, release: str) -> Iterator[Marker]:
    """Of any format. One that somebody quotes in a reply does not count."""
    for found in _MARKER.finditer(text):
        if (found[2], found[3]) == (kind, _encode(release)):
            before = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
            if not before.lstrip().startswith(">"):
                fields = dict(pair.split("=", 1) for pair in found[4].split() if "=" in pair)
                yield Marker(int(found[1]), fields, found.start(), found.end())


def find_marker(text: str, kind: Kind, release: str, start: int = 0) -> Marker | None:
    return next((found for found in find_markers(text, kind, release) if found.start >= start), None)


def digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:10]


def _encode(release: str) -> str:
    """Two dashes may not stand inside a comment."""
    return quote(release, safe="").replace("--", "%2D%2D")
