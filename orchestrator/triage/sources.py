"""The files that `integrate triage` is asked to read."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrator.errors import UsageError, did_you_mean
from orchestrator.playbook.failures import KnownFailure
from orchestrator.triage.model import Failure
from orchestrator.triage.reading import read_log

STANDARD_INPUT = "-"
MAX_FILES = 10_000
SUFFIXES = (".log", ".txt", ".xml", ".out")

_ARCHIVES = (b"PK\x03\x04", b"\x1f\x8b", b"\xfd7zXZ", b"7z\xbc\xaf", b"\x28\xb5\x2f\xfd")


def find_logs(arguments: Sequence[str]) -> list[str]:
    """Every argument is checked before any is read."""
    logs: dict[str, None] = {}
    for argument in arguments:
        for log in _expanded(argument):
            logs[log] = None
            if len(logs) > MAX_FILES:
                raise UsageError(
                    f"{argument} brings the logs to more than {MAX_FILES}.", "Name a smaller folder."
                )
    return list(logs)


def read_source(log: str, known: Sequence[KnownFailure]) -> list[Failure]:
    if log == STANDARD_INPUT:
        return read_log(sys.stdin.buffer, log, known=known)
    with Path(log).open("rb") as file:
        # Reading an archive as text would find nothing, and call it a pass.
        if file.peek(8).startswith(_ARCHIVES):
            raise UsageError(
                f"{log} is compressed.", "Unpack it, and name the file or folder that comes out."
            )
        return read_log(file, log, known=known)


def _expanded(argument: str) -> Iterator[str]:
    path = Path(argument)
    if argument != STANDARD_INPUT and path.is_dir():
        found = sorted(each for each in path.rglob("*") if each.suffix.lower() in SUFFIXES and each.is_file())
        if not found:
            raise UsageError(
                f"{argument} holds no {', '.join(SUFFIXES)} file.", "Name the log files themselves."
            )
        yield from map(str, found)
    elif argument == STANDARD_INPUT or path.exists():
        yield argument
    else:
        beside = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
        raise UsageError(
            f"There is no file {argument}.", did_you_mean(path.name, beside, 1) or "Check the path."
        )
