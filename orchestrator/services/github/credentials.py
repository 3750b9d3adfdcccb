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

    @property
    def may_have_scopes(self) -> bool:
        """An app's or a fine-grained token has permissions instead, and can come with an empty list."""
        return not self.value.startswith(("ghu_", "ghs_", "github_pat_"))


def find_token(api_url: str) -> Token:
    for variable in VARIABLES:
        if value := os.environ.get(variable, "").strip():
            return _checked(Token(value, variable))
    host = urlsplit(web_url(api_url)).netloc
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


def web_url(api_url: str) -> str:
    """The site, under which gh files its login. On GitHub's own cloud it lacks the `api.`."""
    url = urlsplit(api_url)
    host = url.netloc.lower()
    is_cloud = host.endswith((".github.com", ".ghe.com"))
    return f"{url.scheme}://{host.removeprefix('api.') if is_cloud else host}"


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
