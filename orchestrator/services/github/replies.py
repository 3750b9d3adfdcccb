"""What a reply from GitHub means: data, a transient fault, a refusal, or a credential error."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

from pydantic import ValidationError

from orchestrator.errors import CredentialError, ServiceError
from orchestrator.redaction import printable
from orchestrator.services.github.model import Payload
from orchestrator.services.retry import RefusedError, UnavailableError, parse_retry_after
from orchestrator.words import clip

P = TypeVar("P", bound=Payload)

# What GitHub asks of a client when a secondary limit names no time.
SECONDARY_LIMIT_SECONDS = 60
_LACKS_PERMISSION = re.compile(r"not accessible by|must have|permission|scope|SAML|not authorized", re.I)
_LONGEST_MESSAGE = 300


class ForbiddenError(RefusedError, CredentialError):
    """The token is good, but may not do this."""


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    """With lower-case names."""
    text: str

    @property
    def data(self) -> Any:
        try:
            return json.loads(self.text)
        except ValueError:
            raise UnavailableError("GitHub's reply is not JSON: it was cut, or a proxy answered.") from None

    @property
    def next_page(self) -> str | None:
        link = re.search(r'<([^<>]+)>\s*;\s*rel="next"', self.headers.get("link", ""))
        return link[1] if link else None

    def one(self, kind: type[P]) -> P:
        return _parse(kind, self.data)

    def many(self, kind: type[P], key: str | None = None) -> list[P]:
        data = self.data
        items = data.get(key) if isinstance(data, dict) else data
        if not isinstance(items, list):
            raise UnavailableError("GitHub's reply is not the list that was asked for.")
        return [_parse(kind, item) for item in items if item is not None]


def _parse(kind: type[P], data: object) -> P:
    try:
        return kind.model_validate(data)
    except ValidationError:
        raise UnavailableError(f"GitHub's reply does not describe the {kind.__name__} asked for.") from None


def failure(reply: Reply, request: str, source: str, permission: str) -> ServiceError:
    """The error for an unsuccessful reply. `source` names where the token came from."""
    message = _message(reply)
    answer = f"{reply.status} {message}".strip().rstrip(".")
    if _is_rate_limit(reply, message):
        seconds = _seconds_to_wait(reply)
        cause = f"GitHub's rate limit is used up for the next {seconds:.0f} s."
        return UnavailableError(cause, retry_after=seconds, rate_limited=True)
    if reply.status == 408 or (reply.status >= 500 and reply.status != 501):
        asked = parse_retry_after(reply.headers.get("retry-after"))
        return UnavailableError(f"GitHub failed on {request} ({answer}).", retry_after=asked)
    if reply.status in (203, 401):
        return CredentialError(
            f"GitHub refused the token from {source} ({answer}).",
            "Put a valid token in GITHUB_TOKEN, or unset it and run `gh auth login`.",
        )
    if reply.status == 403 and "Actions is not permitted to create" in message:
        advice = "Allow that in the repository's settings for Actions, or use a person's or an app's token."
        return ForbiddenError("The token of GitHub Actions may not open pull requests.", advice, status=403)
    if reply.status == 403 and _LACKS_PERMISSION.search(message):
        advice = (
            "Authorise the token for the organisation's single sign-on."
            if "x-github-sso" in reply.headers
            else f"Give it the permission '{permission}', or the scope 'repo' if it is a classic token."
        )
        return ForbiddenError(f"The token from {source} may not {request} ({answer}).", advice, status=403)
    return RefusedError(
        f"GitHub refused {request} ({answer}).",
        "Fix that, then run the same command again.",
        status=reply.status,
    )


def _is_rate_limit(reply: Reply, message: str) -> bool:
    return reply.status == 429 or (
        reply.status in (403, 422)
        and (
            "retry-after" in reply.headers
            or (reply.status == 403 and reply.headers.get("x-ratelimit-remaining") == "0")
            or re.search(r"rate limit|abuse detection|submitted too quickly", message, re.I) is not None
        )
    )


def _seconds_to_wait(reply: Reply) -> float:
    if (asked := parse_retry_after(reply.headers.get("retry-after"))) is not None:
        return asked
    reset = reply.headers.get("x-ratelimit-reset", "")
    if reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0.0, int(reset) - _server_time(reply))
    return SECONDARY_LIMIT_SECONDS


def _server_time(reply: Reply) -> float:
    """This machine's clock may be wrong."""
    try:
        return parsedate_to_datetime(reply.headers.get("date", "")).timestamp()
    except ValueError:
        return time.time()


def _message(reply: Reply) -> str:
    """A 422 says only "Validation Failed", and keeps its reasons in `errors`."""
    try:
        data = reply.data
    except UnavailableError:
        return ""
    if not isinstance(data, dict):
        return ""
    errors = data["errors"] if isinstance(data.get("errors"), list) else []
    parts = [data.get("message"), *map(_reason, errors)]
    return clip(" ".join(printable(": ".join(map(str, filter(None, parts)))).split()), _LONGEST_MESSAGE)


def _reason(error: object) -> object:
    if isinstance(error, dict):
        return error.get("message") or f"{error.get('field', 'a field')} is {error.get('code', 'invalid')}"
    return error
