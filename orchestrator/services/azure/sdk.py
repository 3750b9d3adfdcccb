"""The only module that imports `azure.devops`. It takes the SDK's unsafe defaults away."""

import functools
import importlib
import json
import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from orchestrator.config import is_safe_for_tokens
from orchestrator.errors import CredentialError, UsageError
from orchestrator.files import MEGABYTE
from orchestrator.redaction import printable
from orchestrator.services import retry
from orchestrator.services.azure.credentials import Credential
from orchestrator.services.azure.faults import Purpose, fault_in
from orchestrator.services.retry import RefusedError, UnavailableError

if TYPE_CHECKING:
    from requests import PreparedRequest, Response, Session

log = logging.getLogger(__name__)
T = TypeVar("T")

_CACHE_VARIABLE = "AZURE_DEVOPS_CACHE_DIR"
_importing = threading.Lock()


@functools.cache
def _package(area: str) -> Any:
    """The SDK makes its cache folder on import, which fails in a read-only home. It is never used."""
    with _importing:
        before = os.environ.get(_CACHE_VARIABLE)
        os.environ[_CACHE_VARIABLE] = tempfile.gettempdir()
        try:
            return importlib.import_module(f"azure.devops.v7_1.{area}")
        finally:
            del os.environ[_CACHE_VARIABLE]
            if before is not None:
                os.environ[_CACHE_VARIABLE] = before


def model(area: str, name: str, /, **fields: object) -> Any:
    """A request body of the SDK."""
    return getattr(_package(area), name)(**fields)


@dataclass
class _Exchange:
    """What the hooks know of the request that their thread is making."""

    purpose: Purpose
    authorization: str = ""
    continuation: str | None = None


class Connection:
    """One organization. Safe to use from several threads."""

    def __init__(self, organization: str, credential: Credential) -> None:
        if not is_safe_for_tokens(organization):
            raise UsageError("Tokens go only to https or loopback addresses.", "Correct `organization`.")
        self._organization = organization
        self._credential = credential
        self._thread = threading.local()
        self._lock = threading.RLock()
        self._clients: dict[str, Any] = {}
        self._locations: dict[str, Any] = {}
        self._rate_limited_until = 0.0

    def send(self, area: str, purpose: Purpose, request: Callable[[Any], T]) -> T:
        """Makes one request with the SDK's client for `area`. Every failure is a `ServiceError`."""
        exchange = self._thread.exchange = _Exchange(purpose)
        try:
            return self._send(area, purpose, request)
        except CredentialError:
            # A request with a refused token had no effect, so a write may go again too.
            if not (exchange.authorization and self._credential.renew(exchange.authorization)):
                raise
        return self._send(area, purpose, request)

    @property
    def continuation(self) -> str | None:
        """The token for the page after this thread's last reply, which the SDK discards."""
        exchange: _Exchange = self._thread.exchange
        return exchange.continuation

    def _send(self, area: str, purpose: Purpose, request: Callable[[Any], T]) -> T:
        from msrest.exceptions import ClientException
        from requests import RequestException

        client = self._client(area)
        if (pause := self._rate_limited_until - time.monotonic()) > 0:
            level = logging.INFO if pause > 5 else logging.DEBUG
            log.log(level, "Rate limited by Azure DevOps; waiting %.0f s.", pause)
            time.sleep(pause)
        try:
            return request(client)
        except (ClientException, RequestException, ValueError) as error:
            raise UnavailableError(
                f"Could not {purpose.action} at {self._organization}: {_describe(error)}."
            ) from error

    def _client(self, area: str) -> Any:
        with self._lock:
            if area not in self._clients:
                self._clients[area] = self._new_client(area)
            return self._clients[area]

    def _new_client(self, area: str) -> Any:
        # The SDK's `Connection` would ask which host serves the area, and may send the token elsewhere.
        client = getattr(_package(area), f"{area.title()}Client")(self._organization, self)
        client._get_resource_location = lambda _, location_id: self._location(client, location_id)
        # Its models lack fields that the service sends, and one odd date makes them reject a whole list.
        client._deserialize = _plain_json
        client._unwrap_collection = _items_of
        config = client.config
        config.retry_policy.retries = 0
        config.retry_policy.policy.status_forcelist = []
        config.retry_policy.policy.respect_retry_after_header = False
        config.connection.timeout = retry.timeout_seconds()
        config.connection.data_block_size = MEGABYTE
        config.keep_alive = True
        # A proxy would see the token of a plain http request.
        config.proxies.use_env_settings = self._organization.lower().startswith("https:")
        config.hooks.append(self._inspect)
        return client

    def _location(self, client: Any, location_id: str) -> Any:
        """In place of the SDK's look-up, which shares a file with other processes and takes no lock."""
        from msrest.universal_http import ClientRequest

        with self._lock:
            if not self._locations:
                headers = {"Accept": "application/json", "X-TFS-FedAuthRedirect": "Suppress"}
                headers["X-VSS-ForceMsaPassThrough"] = "true"
                reply = client._send_request(ClientRequest("OPTIONS", f"{self._organization}/_apis"), headers)
                found = client._base_deserialize("[ApiResourceLocation]", _items_of(reply))
                self._locations = {location.id: location for location in found}
        if location_id not in self._locations:
            raise RefusedError(
                f"The server at {self._organization} has no call to {self._thread.exchange.purpose.action}.",
                status=501,
            )
        return self._locations[location_id]

    def signed_session(self, session: "Session") -> "Session":
        """The SDK calls this before each request. Unlike a header, `auth` is not overruled by ~/.netrc."""
        session.auth = self._sign
        return session

    def _sign(self, request: "PreparedRequest") -> "PreparedRequest":
        self._thread.exchange.authorization = request.headers["Authorization"] = self._credential.header()
        return request

    def _inspect(self, response: "Response", **_: object) -> None:
        """Sees each reply before a redirect is followed, and before the SDK can take it for success."""
        exchange: _Exchange = self._thread.exchange
        log.debug("%s %s: %s", response.request.method, response.url, response.status_code)
        exchange.continuation = response.headers.get("x-ms-continuationtoken")
        asked = retry.parse_retry_after(response.headers.get("Retry-After"))
        if asked and asked <= retry.LONGEST_WAIT_SECONDS:  # it can come with a 200, and holds for all threads
            self._rate_limited_until = max(self._rate_limited_until, time.monotonic() + asked)
        if fault := fault_in(response, exchange.purpose, self._credential.source):
            response.close()
            raise fault


def _plain_json(_model: str, reply: Any) -> Any:
    if isinstance(reply, list):
        return reply
    return json.loads(reply.content) if reply.content else None


def _items_of(response: "Response") -> list[Any]:
    body = json.loads(response.content)  # unlike `response.json()`, this allows a byte order mark
    items = body.get("value") if isinstance(body, dict) else body
    if not isinstance(items, list):
        raise ValueError("no list")
    return items


def _describe(error: Exception) -> str:
    from requests import RequestException, exceptions

    cause = getattr(error, "inner_exception", None) or error
    if isinstance(cause, exceptions.SSLError):
        return "TLS failed (for a private certificate authority, set REQUESTS_CA_BUNDLE)"
    if isinstance(cause, exceptions.Timeout) or "timed out" in str(cause):
        return f"no reply within {retry.timeout_seconds():g} s"
    log.debug("%s", printable(repr(cause)))
    if isinstance(cause, RequestException) and not isinstance(cause, ValueError):
        return "the connection failed or was cut"
    return "the reply could not be read"
