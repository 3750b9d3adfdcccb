"""The one retry policy. Both SDKs' own retries are off, because they send writes twice."""

import logging
import os
import time
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TypeVar

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from orchestrator.errors import CredentialError, OutageError, ServiceError, UsageError

log = logging.getLogger(__name__)
T = TypeVar("T")

ATTEMPTS = 6
LOOK_UPS = 3
LONGEST_WAIT_SECONDS = 600
GONE = (404, 410)


class UnavailableError(OutageError):
    """A transient fault: no reply, a cut one, a 5xx or a rate limit."""

    def __init__(self, cause: str, *, retry_after: float | None = None, rate_limited: bool = False) -> None:
        super().__init__(cause, "Run the same command again: it repeats nothing.")
        self.retry_after = retry_after
        self.rate_limited = rate_limited
        """A rate-limited request was turned away. After any other fault it may have taken effect."""


class RefusedError(ServiceError):
    """The service understood the request and said no. Nothing took effect."""

    def __init__(self, cause: str, next_step: str = "", *, status: int) -> None:
        super().__init__(cause, next_step)
        self.status = status


class DeniedError(CredentialError):
    """The token may not make this write, which had no effect. It may well be allowed others."""


def timeout_seconds() -> float:
    return _seconds_from("INTEGRATE_TIMEOUT_SECONDS", 60)


def first_pause_seconds() -> float:
    return _seconds_from("INTEGRATE_RETRY_SECONDS", 0.25)


def confirmation_seconds() -> float:
    """How long a write that an interrupted run may have sent gets to show up in a list."""
    return 40 * first_pause_seconds()


def _seconds_from(variable: str, default: float) -> float:
    try:
        seconds = float(os.environ.get(variable) or default)
    except ValueError:
        seconds = 0
    if not 0 < seconds < float("inf"):
        raise UsageError(f"{variable} is not a positive number of seconds.", "Correct or unset it.")
    return seconds


def parse_retry_after(header: str | None) -> float | None:
    """Seconds to wait, from either form of the header."""
    if not header:
        return None
    try:
        return max(0.0, float(header))
    except ValueError:
        try:
            return max(0.0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
        except (TypeError, ValueError):
            return None


def read(request: Callable[[], T]) -> T:
    """For a request that is harmless to repeat."""
    return _policy()(request)


def unless_gone(request: Callable[[], T]) -> T | None:
    """None if the service says that there is no such thing, or no longer. It adds no retries."""
    try:
        return request()
    except RefusedError as error:
        if error.status in GONE:
            return None
        raise


def write_once(send: Callable[[], T], look_up: Callable[[], T | None]) -> T:
    """For a write that must not happen twice. `look_up` finds its effect, with retries of its own.

    It is never sent again before a look-up has answered.
    """
    unconfirmed = False

    def attempt() -> T:
        nonlocal unconfirmed
        if unconfirmed:
            if (found := _look_until_listed(look_up)) is not None:
                return found
            unconfirmed = False
        try:
            return send()
        except UnavailableError as error:
            unconfirmed = not error.rate_limited
            raise

    return _policy()(attempt)


def _look_until_listed(look_up: Callable[[], T | None]) -> T | None:
    """Looks more than once, since a list can lag behind a write."""
    for turn in range(LOOK_UPS):
        if turn:
            time.sleep(first_pause_seconds() * 4**turn)
        if (found := look_up()) is not None:
            return found
    return None


def _policy() -> Retrying:
    pause = first_pause_seconds()
    back_off = wait_exponential(multiplier=pause, max=30) + wait_random(0, pause)

    def wait(state: RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        asked = (error.retry_after or 0) if isinstance(error, UnavailableError) else 0
        seconds = max(asked, back_off(state))
        log.log(
            logging.INFO if asked > 5 else logging.DEBUG,
            "%s Trying again in %.1f s.",
            error.args[0] if error else "",
            seconds,
        )
        return seconds

    return Retrying(
        retry=retry_if_exception(_is_retryable), wait=wait, stop=stop_after_attempt(ATTEMPTS), reraise=True
    )


def _is_retryable(error: BaseException) -> bool:
    return isinstance(error, UnavailableError) and (error.retry_after or 0) <= LONGEST_WAIT_SECONDS
