"""The outcome of one check of the setup."""

from typing import Literal

from orchestrator.errors import ExitCode, IntegrateError
from orchestrator.values import Value


class Check(Value):
    name: str
    status: Literal["ok", "warning", "failed"]
    message: str
    next_step: str = ""
    exit_code: ExitCode = ExitCode.DONE


def ok(name: str, message: str) -> Check:
    return Check(name=name, status="ok", message=message)


def warning(name: str, message: str, next_step: str = "") -> Check:
    return Check(name=name, status="warning", message=message, next_step=next_step)


def failed(name: str, error: IntegrateError) -> Check:
    return Check(
        name=name, status="failed", message=error.cause, next_step=error.next_step, exit_code=error.exit_code
    )
