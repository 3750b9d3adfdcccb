"""Finds the token: a personal access token, a pipeline's own, or that of the `az` login."""

import base64
import logging
import os
import re
import threading
import time
from typing import Protocol

from orchestrator.errors import CredentialError
from orchestrator.redaction import printable, register_secret
from orchestrator.services.retry import UnavailableError

PAT_VARIABLE = "AZURE_DEVOPS_EXT_PAT"
JOB_VARIABLE = "SYSTEM_ACCESSTOKEN"
ENTRA_SCOPE = "499b84ac-1321-427f-aa17-267ca6975798/.default"
# `az` hands out its cached token until five minutes before the end, so asking sooner gains nothing.
RENEW_BEFORE_SECONDS = 240

_HOW_TO_SIGN_IN = (
    f"Set {PAT_VARIABLE} to a token with the scopes Build (read and execute) and Test Management (read), "
    f"set {JOB_VARIABLE} in a pipeline, or run `az login`."
)


class Credential(Protocol):
    source: str
    """Where the token comes from, for messages."""

    def header(self) -> str:
        """The value of `Authorization` for the next request."""

    def renew(self, refused_header: str) -> bool:
        """Whether there is now another token to try."""


def find_credential() -> Credential:
    if token := _token_in(PAT_VARIABLE):
        return FixedToken(PAT_VARIABLE, "Basic", base64.b64encode(f":{token}".encode()).decode())
    if token := _token_in(JOB_VARIABLE):
        return FixedToken(JOB_VARIABLE, "Bearer", token)
    return AzLogin()


def _token_in(variable: str) -> str:
    # `set NAME="value"` on Windows keeps the quotes.
    token = os.environ.get(variable, "").strip().strip("\"'")
    if token.startswith("$("):  # Azure Pipelines leaves an undefined variable as it was written
        return ""
    if not re.fullmatch(r"[!-~]*", token):
        raise CredentialError(
            f"{variable} holds a space or another character that no token has.", "Copy the token again."
        )
    register_secret(token)
    return token


class FixedToken:
    def __init__(self, source: str, scheme: str, secret: str) -> None:
        register_secret(secret)
        self.source = source
        self._header = f"{scheme} {secret}"

    def header(self) -> str:
        return self._header

    def renew(self, refused_header: str) -> bool:
        return False


class AzLogin:
    """An Entra token, which lasts about an hour."""

    source = "the `az` login"

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._header = ""
        self._expires = 0.0
        self._renew_at = 0.0

    def header(self) -> str:
        with self._lock:
            if time.time() >= self._renew_at:
                try:
                    self._fetch()
                except (CredentialError, UnavailableError):
                    if time.time() >= self._expires:
                        raise
                    self._renew_at = min(time.time() + 30, self._expires)
            return self._header

    def renew(self, refused_header: str) -> bool:
        with self._lock:
            if self._header == refused_header:
                self._fetch()
            return self._header != refused_header

    def _fetch(self) -> None:
        from azure.core.exceptions import ClientAuthenticationError
        from azure.identity import AzureCliCredential

        logging.getLogger("azure.identity").setLevel(logging.ERROR)  # it would repeat the message below
        try:
            token = AzureCliCredential(process_timeout=60).get_token(ENTRA_SCOPE)
        except ClientAuthenticationError as error:
            raise self._failure(printable(str(error.message))) from None
        register_secret(token.token)
        self._header = f"Bearer {token.token}"
        self._expires = token.expires_on
        self._renew_at = token.expires_on - RENEW_BEFORE_SECONDS

    def _failure(self, message: str) -> CredentialError | UnavailableError:
        reason = message.strip().split("\n")[0].rstrip(".")
        if not self._header:
            return CredentialError(
                f"There is no token for Azure DevOps: {PAT_VARIABLE} and {JOB_VARIABLE} are not set, "
                f"and `az` gave none ({reason}).",
                _HOW_TO_SIGN_IN,
            )
        if re.search(r"az login|AADSTS", message):
            return CredentialError(
                f"The `az` login has ended ({reason}).", "Run `az login`, then this again."
            )
        # It worked before and does not ask for a login, so the network is the likely cause.
        return UnavailableError(f"`az` could not renew the token for Azure DevOps ({reason}).")
