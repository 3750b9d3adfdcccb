"""Where the GitHub token comes from."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from orchestrator.errors import CredentialError
from orchestrator.redaction import register_secret

VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN")
LOGIN = "the gh login"
_LOGIN_SECONDS = 30


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    source: str


def find_token(api_url: str) -> Token:
    for variable in VARIABLES:
        if value := os.environ.get(variable, "").strip():
            return _checked(Token(value, variable))
    host = _login_host(api_url)
    if value := _ask_gh(host):
        register_secret(value)
        return _checked(Token(value, LOGIN))
    raise CredentialError(
        f"There is no GitHub token for {host}.", "Set GITHUB_TOKEN or GH_TOKEN, or run `gh auth login`."
    )


def _checked(token: Token) -> Token:
    # An HTTP library would refuse such a header with an error that quotes it.
    if not re.fullmatch(r"[!-~]+", token.value):
        raise CredentialError(
            f"The token from {token.source} holds a space, a line break or a character that is not ASCII.",
            "Copy it again.",
        )
    return token


def _login_host(api_url: str) -> str:
    """gh files a login under the web host, which on GitHub's own cloud lacks the `api.`."""
    host = urlsplit(api_url).netloc.lower()
    return host.removeprefix("api.") if host.endswith((".github.com", ".ghe.com")) else host


def _ask_gh(host: str) -> str:
    if (program := shutil.which("gh")) is None:
        return ""
    try:
        done = subprocess.run(
            [program, "auth", "token", "--hostname", host],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_LOGIN_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.strip() if done.returncode == 0 else ""
