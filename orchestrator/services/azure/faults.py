"""Says what an unsuccessful reply means. The SDK's exceptions carry neither status nor headers."""

import json
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from orchestrator.errors import CredentialError, ServiceError
from orchestrator.redaction import printable
from orchestrator.services.retry import DeniedError, RefusedError, UnavailableError, parse_retry_after
from orchestrator.words import clip

if TYPE_CHECKING:
    from requests import Response

READ_SCOPE = "Build (read), vso.build"
EXECUTE_SCOPE = "Build (read and execute), vso.build_execute"
TEST_SCOPE = "Test Management (read), vso.test"

_LONGEST_BODY = 256 * 1024
_LONGEST_REASON = 1000
_SIGN_IN = re.compile(r"sign[ _-]?in|login\.", re.IGNORECASE)


@dataclass(frozen=True)
class Purpose:
    action: str
    """Completes "could not ...", such as "list the builds"."""
    scope: str = READ_SCOPE
    permission: str = ""


def fault_in(response: "Response", purpose: Purpose, token_source: str) -> ServiceError | None:
    status, headers = response.status_code, response.headers
    is_page = headers.get("Content-Type", "").lower().startswith("text/html")
    if 200 <= status < 300 and status != 203 and not is_page:
        return None
    body = next(response.iter_content(_LONGEST_BODY), b"").decode("utf-8-sig", "replace")
    answer = f"HTTP {status}" if is_page else f"HTTP {status}: {_reason_in(body)}".rstrip(": .")
    location = headers.get("Location", "")
    if status == 203 or (status < 400 and _SIGN_IN.search(location or body)):
        return _refused_token("it answered with a sign-in page", purpose, token_source)
    if status in (401, 403):
        # A missing permission is a 403, and a missing scope a 401.
        kind = DeniedError if purpose.scope == EXECUTE_SCOPE else CredentialError
        return _refused_token(answer, purpose, token_source, kind)
    if status < 300:
        return UnavailableError(f"A web page came in place of Azure DevOps when asked to {purpose.action}.")
    if status < 400:
        return RefusedError(
            f"Azure DevOps redirects the request to {purpose.action} to "
            f"{printable(urlsplit(location).netloc or 'another path')}, and tokens follow no redirect.",
            "Put the organization's present address in `organization`.",
            status=status,
        )
    if status in (408, 429) or (status >= 500 and status not in (501, 505)):
        return UnavailableError(
            f"Azure DevOps could not {purpose.action} ({answer}).",
            retry_after=parse_retry_after(headers.get("Retry-After")),
            rate_limited=status == 429,
        )
    return RefusedError(f"Azure DevOps refused to {purpose.action} ({answer}).", status=status)


def _refused_token(
    answer: str, purpose: Purpose, token_source: str, kind: type[CredentialError] = CredentialError
) -> CredentialError:
    permission = f' and the "{purpose.permission}" permission' if purpose.permission else ""
    return kind(
        f"Azure DevOps did not accept the token from {token_source} to {purpose.action} ({answer}).",
        f"Check that it has not expired, is for this organization, and has the scope {purpose.scope}"
        f"{permission}.",
    )


def _reason_in(body: str) -> str:
    try:
        fields = json.loads(body)
        # The message of a refused build is always the same, and the real reasons are kept apart.
        results = (fields.get("customProperties") or {}).get("ValidationResults") or []
        results = results or fields.get("validationResults") or []
        reason = " ".join(result.get("message") or "" for result in results).strip() or fields.get("message")
    except (ValueError, AttributeError, TypeError, RecursionError):
        reason = body
    return clip(" ".join(printable(str(reason or "")).split()), _LONGEST_REASON)
