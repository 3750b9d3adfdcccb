"""The outcome of one check."""

from typing import Literal

from orchestrator.errors import ExitCode
from orchestrator.values import Value


class Check(Value):
    name: str
    status: Literal["ok", "warning", "failed"]
    message: str
    next_step: str = ""
    exit_code: ExitCode = ExitCode.DONE


def warning(name: str, message: str, next_step: str = "") -> Check:
    return Check(name=name, status="warning", message=message, next_step=next_step)
