"""Keeps secrets and terminal control codes out of everything that is printed, posted or stored."""

import os
import re
from collections.abc import Iterable

TOKEN_VARIABLES = ("AZURE_DEVOPS_EXT_PAT", "SYSTEM_ACCESSTOKEN", "GITHUB_TOKEN", "GH_TOKEN")
MASK = "***"

# Masking a shorter value would shred ordinary words, and no service issues one.
_SHORTEST_SECRET = 6
_secrets: set[str] = set()

# Group 1 of each pattern is kept, so that a reader still sees what kind of secret stood there.
_SECRET_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"()\b(?:gh[pousr]_|github_pat_|npm_|pypi-AgE)[A-Za-z0-9_-]{20,}",
        r"()\beyJ[\w-]{8,4096}\.[\w-]{8,8192}\.[\w-]*",
        r"()\b[A-Za-z0-9]{75,76}AZDO[A-Za-z0-9]{4,5}\b",
        r"()\b(?=[a-z]{0,51}[2-7])[a-z2-7]{52}\b",
        r"(://)[^/\s@]{1,512}(?=@)",
        r"(?i)(\bauthorization[\"']?\s{0,3}[:=]\s{0,3}[\"']?(?:(?:basic|bearer|token)\s+)?)[^\s\"']+",
        r"(?i)(\bbearer\s)[\w.~+/=-]{16,}",
        r"(?i)([?&;](?:sig|signature|urlsignature|jwt|token|access_token|x-(?:amz|goog)-(?:signature"
        r"|credential|security-token))=)[^&\s\"'<>]+",
        r"(?i)((?:password|passwd|secret|api[_-]?key|accountkey|(?:_|auth|access)token|_pat)=[\"']?)"
        r"[^\s\"';&]{6,}",
    )
]
_MAY_HOLD_A_SECRET = re.compile(r"[:=]|(?i:bearer)|eyJ|gh[pousr]_|github_pat_|npm_|pypi-|[A-Za-z0-9]{52}")
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def register_secret(value: str) -> None:
    """Masks a token from now on. Those in the token variables need no registering."""
    _secrets.add(value)


def known_secrets() -> list[str]:
    """Longest first, so that one secret inside another leaves no remainder."""
    values = _secrets | {os.environ.get(name, "").strip() for name in TOKEN_VARIABLES}
    return sorted((value for value in values if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)


def redact(text: str, secrets: Iterable[str] | None = None) -> str:
    """A caller with many texts passes `known_secrets()`, to have them looked up once."""
    for secret in known_secrets() if secrets is None else secrets:
        text = text.replace(secret, MASK)
    if not _MAY_HOLD_A_SECRET.search(text):
        return text
    for shape in _SECRET_SHAPES:
        text = shape.sub(rf"\g<1>{MASK}", text)
    return text


def printable(text: str) -> str:
    """Foreign text, redacted and without codes that would steer a terminal. Tabs and newlines stay."""
    return redact(_CONTROL_CHARACTER.sub("", _ESCAPE_SEQUENCE.sub("", text)))
