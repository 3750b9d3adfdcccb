"""Keeps secrets and terminal control codes out of everything that is printed, posted or stored.

A secret is known by its value, which the environment or a login gave, or by the form in which it stands.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from urllib.parse import quote

TOKEN_VARIABLES = ("AZURE_DEVOPS_EXT_PAT", "SYSTEM_ACCESSTOKEN", "GITHUB_TOKEN", "GH_TOKEN")
MASK = "***"

# Masking a shorter value wherever it stands would shred ordinary words, and no service issues one.
_SHORTEST_SECRET = 6
_LONGEST_REMEMBERED = 2000
_registered: set[str] = set()

_SECRET_WORD = (
    r"password|passwd|passphrase|secret|token|credentials?|connection_?string"
    r"|(?:api|access|account|app|client|deploy|encryption|licen[cs]e|master|principal|private|secret"
    r"|signing|ssh|storage|subscription)_?key"
)
_SECRET_NAME = re.compile(rf"(?i)(?:{_SECRET_WORD}|(?:store|key)pass|_pat|_pwd|__auth|^_auth)$")
# These words are common in code, as in `past_key` or `token_ids`, so they count only in capitals.
_SECRET_VARIABLE = re.compile(
    rf"(?:{_SECRET_WORD.upper()}|SECRETS|SSHPASS|WEBHOOK|AUTH_CONFIG|(?:^|_)(?:PAT|JWT))(?:_|\d*$)"
    r"|_(?:KEY|PASS|PWD|PSW|AUTH|SAS|DSN|COOKIE)(?:_?\d+|_B64|_BASE64)?$"
)
_ONLY_ABOUT_A_SECRET = re.compile(
    r"(?i)_(?:file|path|dir|name|user|username|id|type|store|helper|provider|backend|limit|length|endpoint)$"
    r"|(?:cache|public|config|sort|primary|partition)_key|^no_|(?:bos|eos|pad|unk|sep|cls|mask)_token"
)
# A switch, or a reference to a variable such as $NAME, ${{ secrets.NAME }} or %NAME%.
_NO_SECRET = re.compile(
    r"(?i:[01]|true|false|yes|no|on|off|none|null|enabled|disabled|default|required)"
    r"|\.\.\.|\$[A-Z_][A-Z0-9_]*|\$env:\w+|\$\{[\w{ .}]*|\$\([\w.]+\)|%\w+%"
)

# Each pattern ends with the secret. Group 1 is kept, so that a reader still sees what kind stood there.
# A pattern is slow on a long log, so it is tried only on text that has one of its words.
_SHAPES = [
    (words.split(), re.compile(pattern))
    for words, pattern in (
        (
            "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ npm_ pypi-",
            r"()\b(?:gh[pousr]_|github_pat_|npm_|pypi-AgE)[A-Za-z0-9_-]{20,}",
        ),
        ("hf_", r"()\bhf_[A-Za-z0-9]{34,}"),
        ("eyj", r"()\beyJ[\w-]{8,4096}\.[\w-]{8,8192}\.[\w-]*"),
        ("azdo", r"()\b[A-Za-z0-9]{75,76}AZDO[A-Za-z0-9]{4,5}\b"),
        ("2 3 4 5 6 7", r"()\b(?=[a-z2-7]{52}\b)[a-z]*[2-7][a-z2-7]*"),
        ("://", r"(://)[^/\s]{1,512}(?=@)"),
        (
            "authorization",
            r"(?i)(\bauthorization[\"']?[ \t]{0,3}[:=][ \t]{0,3}[\"']?(?:(?:basic|bearer|token)[ \t]+)?)"
            r"[^\s\"']+(?: [\w+/=.:~-]{16,})?",
        ),
        ("bearer", r"(?i)(\bbearer\s)[\w.~+/=-]{16,}"),
        ("cookie:", r"(?i)(\bcookie: )[\w.-]+=[^\r\n\"']+"),
        (
            "sig= signature= jwt= token= credential=",
            r"(?i)([?&;](?:sig|signature|urlsignature|jwt|token|access_token|x-(?:amz|goog)-(?:signature"
            r"|credential|security-token))=)[^&\s\"'<>]+",
        ),
        ("pwd=", r"(?i)(;pwd=)[^;\s\"']+"),
        ("pass:", r"(-pass(?:in|out)? pass:)[^\s\"']+"),
        ("-----begin", r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*)(?:\s*[\w+/=\\]{4,}(?![^\r\n\"'-]))+"),
    )
]

# The patterns from here on end where a value begins, and `_value_span` finds its end.
_NAME_HINTS = (
    "pass", "secret", "token", "credential", "connection", "key", "pat", "pwd", "_psw", "auth", "jwt", "_sas",
    "_dsn", "cookie", "webhook",
)  # fmt: skip
_NEXT_ARGUMENT = r"(?:[ \t]+(?:\\\r?\n[ \t]*)?|[\"'], ?(?=[\"']))(?!-)"  # in a command, or in a list
_NAMED_VALUES = [
    re.compile(pattern)
    for pattern in (
        r"(?P<quote>[\"'])?(?<![\w-])(?P<name>[\w-]{3,100}+)(?:=(?!=)| = (?=[\"']))",  # NAME=X, --name=X
        r"(?<= )[-/](?P<name>\w{3,100}+):(?=\S)",  # /name:X, and CMake's -DNAME:STRING=X
        r"\b(?:config(?:ure)? set|setx) (?:\S{1,200}:)?(?P<name>[\w-]{3,100}+) +",
        rf"(?<![\w-])--?(?P<name>\w[\w-]{{2,100}}+){_NEXT_ARGUMENT}",  # --name X
        r"[\"'](?P<name>[\w-]{3,100}+)[\"'] ?: ?(?=[\"'])",  # "name": "X"
        r"(?im)(?P<quote>[\"'])?(?<![\w-])(?P<name>(?:x|private|job|api|ocp)-[\w-]{3,60}+): ?",  # a header
        # A line of a YAML or INI file. Code has such lines too, so a name in lower case needs a sure word.
        r"(?m)^[ \t]{0,40}(?P<name>(?=[\w-]{0,60}(?i:password|secret)|[A-Z0-9]{1,60}_)[\w-]{3,100}+)"
        r"(?::| =) +(?=\S+\r?$)",
    )
]
_IN_A_COMMAND = r"\\\r?\n|[^\n|;&]|&(?![& ])|;(?! )"
_SHORT_FLAGS = [
    (
        words.split(),
        re.compile(rf"\b(?:{program})\b(?:(?!\b(?:{program})\b)(?:{_IN_A_COMMAND}))*?[\s\"']{flag}"),
    )
    for words, program, flag in (
        (
            "curl",
            "curl",
            rf"(?:-[a-zA-Z]{{0,8}}[uU]|--(?:proxy-)?user)(?:=|{_NEXT_ARGUMENT})?"
            r"(?P<quote>[\"'])?[^\s:\"']{0,200}:(?!//)",
        ),
        ("login twine", r"(?:az|acr|docker|podman|registry|oras) login|twine", f"-p{_NEXT_ARGUMENT}"),
        ("sshpass", r"sshpass(?= -p)", f"-p(?:{_NEXT_ARGUMENT})?"),
        ("mysql", r"mysql|mysqldump", r"-p(?=\S)"),
        ("nuget", r"nuget push", f"-k{_NEXT_ARGUMENT}"),
        ("signtool", r"signtool", f"[-/]p{_NEXT_ARGUMENT}"),
    )
]
# `set -x` writes a quote inside quotes as '\''.
_QUOTED = {"'": re.compile(r"(?:'\\''|[^'\r\n])*"), '"': re.compile(r'(?:\\.|[^"\r\n])*')}
_OPENING_QUOTE = re.compile(r"[$\\]?([\"'])")
# It ends before what closes the text around it, and before the next pair of a URL or connection string.
_UNQUOTED = re.compile(r"(?:\\ |[^\s\"'`;&]|[\"'`](?=\w)|[;&](?!\w+=|&|\s|$))*")

_ADDRESS_VARIABLE = re.compile(r"(?i)url|uri|proxy|index|registry|feed")
_URL_PASSWORD = re.compile(r"://[^/\s:]*:([^/\s]+)@")

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

Span = tuple[int, int]
_looked_up: ContextVar[tuple[str, ...] | None] = ContextVar("looked_up", default=None)


def redact(text: str, secrets: Iterable[str] | None = None) -> str:
    """A caller with many texts passes `known_secrets()`, to have them looked up once."""
    for secret in known_secrets() if secrets is None else secrets:
        text = text.replace(secret, MASK)
    if len(text) <= _LONGEST_REMEMBERED:
        return _masked_by_form(text)
    return _masked(text, _secret_spans(text))


@lru_cache(maxsize=8192)
def _masked_by_form(text: str) -> str:
    """A report holds the same names many times, and is rendered again at each poll."""
    return _masked(text, _secret_spans(text))


def redact_part(before: str, part: str, after: str) -> str:
    """For a text that is cut out of a longer one, since half a secret no longer looks like one."""
    whole = before + part + after
    spans = list(_secret_spans(whole))
    for secret in known_secrets():
        if secret in whole:
            spans += [found.span() for found in re.finditer(re.escape(secret), whole)]
    in_part = ((max(start - len(before), 0), min(end - len(before), len(part))) for start, end in spans)
    return _masked(part, ((start, end) for start, end in in_part if start < end))


def _masked(text: str, spans: Iterable[Span]) -> str:
    parts, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            parts += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*parts, text[position:]])


def printable(text: str) -> str:
    """Foreign text, redacted and without codes that would steer a terminal. Tabs and newlines stay."""
    return redact(_CONTROL_CHARACTER.sub("", _ESCAPE_SEQUENCE.sub("", text)))


def register_secret(value: str) -> None:
    """Masks a value from now on. Those in the environment need no registering."""
    _registered.add(value)


def register_secrets_in(command: str) -> None:
    """What a command is given as a secret may come back in its output, in any form."""
    _registered.update(command[start:end] for start, end in _secret_spans(command))


@lru_cache(maxsize=4096)
def is_named_like_a_secret(name: str) -> bool:
    """For a variable, a flag or a key."""
    name = name.lstrip("-").replace("-", "_")
    if _ONLY_ABOUT_A_SECRET.search(name):
        return False
    return bool(_SECRET_NAME.search(name) or _SECRET_VARIABLE.search(name))


def holds_secret(name: str, value: str) -> bool:
    """For a variable. Its name counts in capitals, as it does on Windows."""
    return is_named_like_a_secret(name.upper()) or any(_secret_spans(value))


def known_secrets() -> tuple[str, ...]:
    """Longest first, so that one secret inside another leaves no remainder."""
    if (looked_up := _looked_up.get()) is not None:
        return looked_up
    secrets, addresses = _telling_variables(tuple(os.environ))
    passwords = [found for name in addresses for found in _URL_PASSWORD.findall(os.environ[name])]
    return _spellings(frozenset([*_registered, *passwords, *(os.environ[name] for name in secrets)]))


@contextmanager
def secrets_looked_up_once() -> Iterator[None]:
    """For pure code that redacts many texts. It must not learn a new secret meanwhile."""
    token = _looked_up.set(known_secrets())
    try:
        yield
    finally:
        _looked_up.reset(token)


@lru_cache(maxsize=1)
def _telling_variables(names: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Those that are named like a secret, and those that are named like an address."""
    secrets = [name for name in names if is_named_like_a_secret(name.upper())]
    return secrets, [name for name in names if _ADDRESS_VARIABLE.search(name)]


@lru_cache(maxsize=1)
def _spellings(values: frozenset[str]) -> tuple[str, ...]:
    """Each line of each value, also as a shell, JSON or a URL quotes it."""
    # A variable such as SSH_KEY may only say where the secret is.
    secrets = [value for value in values if not (os.path.isabs(value) and os.path.exists(value))]  # noqa: PTH110, PTH117
    # A script may take the key out of a connection string, or of credentials in JSON.
    secrets += [secret[start:end] for secret in secrets for start, end in _secret_spans(secret)]
    spellings = set()
    for line in (line.strip().strip("\"'") for secret in secrets for line in secret.splitlines()):
        if len(line) >= _SHORTEST_SECRET and not _NO_SECRET.fullmatch(line):
            spellings |= {line, json.dumps(line)[1:-1], repr(line)[1:-1]}
            spellings |= {line.replace("'", escaped) for escaped in (r"'\''", "'\"'\"'")}
            spellings |= {quote(line, safe=safe, errors="replace") for safe in ("", "/")}
            spellings.add("\0".join(line))  # UTF-16, which some Windows programs print
    return tuple(sorted(spellings, key=lambda spelling: (-len(spelling), spelling)))


def _secret_spans(text: str) -> Iterator[Span]:
    lowered = text.lower()
    for words, shape in _SHAPES:
        if any(word in lowered for word in words):
            yield from ((found.end(1), found.end()) for found in shape.finditer(text))
    for words, pattern in _SHORT_FLAGS:
        if any(word in lowered for word in words):
            yield from _values_after(pattern.finditer(text))
    if any(hint in lowered for hint in _NAME_HINTS):
        for pattern in _NAMED_VALUES:
            leads = (lead for lead in pattern.finditer(text) if is_named_like_a_secret(lead["name"]))
            yield from _values_after(leads)


def _values_after(leads: Iterable[re.Match[str]]) -> Iterator[Span]:
    """A lead is the flag or the name that a secret follows."""
    end = 0
    for lead in leads:
        if lead.end() > end:  # else it lies inside the value before
            start, end = _value_span(lead)
            if start < end and not _NO_SECRET.fullmatch(lead.string, start, end):
                yield start, end


def _value_span(lead: re.Match[str]) -> Span:
    """The quote may open before the value, or before its name, as in `export 'NAME=a b'`."""
    text, start, mark = lead.string, lead.end(), lead.groupdict().get("quote")
    opening = _OPENING_QUOTE.match(text, start)
    if opening and opening[0] != mark:
        start, mark = opening.end(), opening[1]
    value = (_QUOTED[mark] if mark else _UNQUOTED).match(text, start)
    assert value  # it may be empty
    return value.span()
