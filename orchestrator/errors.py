"""The failures that a user can act on, and the exit code of each."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum


class ExitCode(IntEnum):
    DONE = 0
    NEEDS_A_PERSON = 1
    BAD_INPUT = 2
    SERVICE_FAILED = 3
    INTERRUPTED = 130


class IntegrateError(Exception):
    """Shown as one message, without a traceback: what went wrong, then what to do."""

    exit_code = ExitCode.NEEDS_A_PERSON

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(cause, next_step)
        self.cause = cause
        self.next_step = next_step

    def __str__(self) -> str:
        return f"{self.cause} {self.next_step}".strip()


class UsageError(IntegrateError):
    """Bad usage, configuration or input. Nothing was changed."""

    exit_code = ExitCode.BAD_INPUT


class ServiceError(IntegrateError):
    """A service or the network failed. Running again is safe."""

    exit_code = ExitCode.SERVICE_FAILED


class OutageError(ServiceError):
    """A fault that may pass by itself, so a watch sits it out."""


class CredentialError(ServiceError):
    """A token is missing or refused. Waiting does not help."""


def nearest(word: str, choices: Iterable[str], limit: int = 3, cutoff: float = 0.6) -> list[str]:
    by_folded = {choice.casefold(): choice for choice in choices}
    return [by_folded[match] for match in get_close_matches(word.casefold(), by_folded, limit, cutoff)]


def did_you_mean(word: str, choices: Iterable[str], limit: int = 3) -> str:
    """A question that offers the nearest choices, or nothing when none is near."""
    matches = nearest(word, choices, limit)
    return f"Did you mean {' or '.join(repr(match) for match in matches)}?" if matches else ""
