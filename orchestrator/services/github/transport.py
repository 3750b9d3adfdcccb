"""Single requests through PyGithub. The only module that imports it.

It uses the SDK's requester, not its objects: reading an absent attribute of one sends a hidden request,
and several of their methods turn a refusal into `False`.
"""

import logging
import math
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from orchestrator import __version__
from orchestrator.config import is_safe_for_tokens
from orchestrator.errors import ServiceError
from orchestrator.files import MEGABYTE
from orchestrator.services.github.credentials import Token, find_token
from orchestrator.services.github.replies import Reply, failure
from orchestrator.services.retry import GONE, RefusedError, UnavailableError, timeout_seconds

if TYPE_CHECKING:
    from github.Requester import Requester

log = logging.getLogger(__name__)

LARGEST_DOWNLOAD = 1024 * MEGABYTE


class Transport:
    """Never retries. Safe to use from several threads."""

    def __init__(self, api_url: str) -> None:
        self._api_url = api_url
        self._token: Token | None = None
        self._finding_token = threading.Lock()
        self._writing = threading.Lock()
        self._idle: SimpleQueue[Requester] = SimpleQueue()

    @property
    def token(self) -> Token:
        with self._finding_token:
            self._token = self._token or find_token(self._api_url)
            return self._token

    def send(
        self,
        verb: str,
        path: str,
        *,
        permission: str,
        query: Mapping[str, str | int] | None = None,
        body: Mapping[str, object] | None = None,
    ) -> Reply:
        """Returns a success, or a download's redirect. `permission` is named if the token lacks it."""
        # GitHub's secondary limits punish concurrent writes.
        with nullcontext() if verb == "GET" else self._writing:
            reply = self._exchange(verb, path, query, body)
            moved_to = reply.headers.get("location", "")
            is_renamed = reply.status in (307, 308) and moved_to.startswith(f"{self._api_url}/")
            if is_renamed:
                reply = self._exchange(verb, moved_to.removeprefix(self._api_url), None, body)
        if reply.status in (200, 201, 202, 204) or (reply.status == 302 and path.endswith("/logs")):
            return reply
        raise failure(reply, f"{verb} {path}", self.token.source, permission)

    def _exchange(
        self, verb: str, path: str, query: Mapping[str, str | int] | None, body: Mapping[str, object] | None
    ) -> Reply:
        accept = {"Accept": "application/vnd.github+json"}
        with self._requester() as requester, _network_faults(self._api_url):
            try:
                reply = Reply(*requester.requestJson(verb, path, dict(query or {}), accept, body))
            except RuntimeError as error:  # the SDK does not follow a redirect to another host
                raise ServiceError(
                    f"{self._api_url} redirects to another address.", "Correct 'api_url' under [github]."
                ) from error
        log.debug("GitHub: %s %s %s: %d", verb, path, query or "", reply.status)
        return reply

    @contextmanager
    def _requester(self) -> Iterator["Requester"]:
        """Lends one out, since threads that share a requester get each other's replies."""
        try:
            requester = self._idle.get_nowait()
        except Empty:
            requester = self._new_requester()
        try:
            yield requester
        finally:
            self._idle.put(requester)

    def _new_requester(self) -> "Requester":
        from github import Auth, Github

        # At debug level the SDK logs whole replies, signed URLs included.
        logging.getLogger("github.Requester").setLevel(logging.WARNING)
        return Github(
            auth=Auth.Token(self.token.value),
            base_url=self._api_url,
            user_agent=f"onnx-integrate/{__version__}",
            timeout=math.ceil(timeout_seconds()),
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester


def download(url: str, path: Path) -> None:
    """Streams a signed URL to a file, without the token. Stops at `LARGEST_DOWNLOAD` bytes."""
    import requests

    if not is_safe_for_tokens(url):
        raise RefusedError("GitHub offered a log at an address that is not https.", status=302)
    with _network_faults(url), requests.get(url, stream=True, timeout=timeout_seconds()) as response:
        if response.status_code in GONE:
            raise RefusedError("The log is gone.", status=response.status_code)
        if response.status_code != 200:  # a 403 is an expired signature, and the next try gets a new one
            raise UnavailableError(f"GitHub's log storage answered {response.status_code}.")
        with path.open("wb") as file:
            for chunk in response.iter_content(MEGABYTE):
                file.write(chunk)
                if file.tell() >= LARGEST_DOWNLOAD:
                    log.warning("A log is cut at the limit of %d MB.", LARGEST_DOWNLOAD // MEGABYTE)
                    break


@contextmanager
def _network_faults(url: str) -> Iterator[None]:
    """Names only the host, since the library's own message quotes the whole URL."""
    import requests

    host = urlsplit(url).hostname
    try:
        yield
    except requests.RequestException as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise ServiceError(
                f"The certificate of {host} is not trusted.",
                "Set REQUESTS_CA_BUNDLE to a file with your organisation's certificates.",
            ) from None
        raise UnavailableError(f"No complete reply from GitHub at {host} ({type(error).__name__}).") from None
