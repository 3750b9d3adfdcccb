"""The files that `integrate triage` is asked to read."""

import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

from orchestrator.errors import UsageError, did_you_mean
from orchestrator.playbook.failures import KnownFailure
from orchestrator.triage.model import Failure
from orchestrator.triage.reading import read_log
from orchestrator.triage.unpacking import MAX_FILES, NotRead, OpenLog, logs_in, not_read

STANDARD_INPUT = "-"

_NUMBERED_LOG = re.compile(r"(?P<folder>.*[/\\]|)-?\d+_(?P<title>[^/\\]*)\.txt")


@dataclass
class Reading:
    by_log: dict[str, tuple[Failure, ...]] = field(default_factory=dict)
    not_read: list[NotRead] = field(default_factory=list)


def read_sources(arguments: Sequence[str], known: Sequence[KnownFailure] = ()) -> Reading:
    reading = Reading()
    for source in _find_files(arguments):
        try:
            for log in (source,) if isinstance(source, NotRead) else _logs_of(source):
                _read_into(reading, log, known)
        except OSError as error:
            reading.not_read.append(not_read(str(source), error.strerror or str(error)))
    _drop_repeated_steps(reading.by_log)
    return reading


def _read_into(reading: Reading, log: OpenLog | NotRead, known: Sequence[KnownFailure]) -> None:
    if isinstance(log, NotRead):
        reading.not_read.append(log)
        return
    try:
        failures = read_log(log.file, log.name, known=known)
    except UsageError as error:
        reading.not_read.append(not_read(log.name, error.cause.replace(log.name, "it", 1).rstrip(".")))
    else:
        # A zip can hold one name twice.
        reading.by_log[log.name] = (*reading.by_log.get(log.name, ()), *failures)


def _logs_of(source: str) -> Iterator[OpenLog | NotRead]:
    with ExitStack() as stack:
        file = sys.stdin.buffer if source == STANDARD_INPUT else stack.enter_context(Path(source).open("rb"))
        if not file.seekable():
            shutil.copyfileobj(file, copy := stack.enter_context(TemporaryFile()))
            yield from logs_in(source, copy)
        else:
            yield from logs_in(source, file)


def _drop_repeated_steps(by_log: dict[str, tuple[Failure, ...]]) -> None:
    """Both services' downloads hold a job as `1_Job.txt`, and again as `Job/2_Step.txt`."""
    logs = [(Path(parts["folder"]), parts) for parts in map(_NUMBERED_LOG.fullmatch, by_log) if parts]
    shown: dict[tuple[Path, str], set[tuple[str | None, ...]]] = defaultdict(set)
    for folder, parts in logs:
        shown[_job(folder, parts["title"])].update(map(_identity, by_log[parts[0]]))
    for folder, parts in logs:
        whole = shown[_job(folder.parent, folder.name)]
        if _job(folder, parts["title"]) != _job(folder, folder.name):  # the whole can lie among its steps
            whole = whole | shown[_job(folder, folder.name)]
        by_log[parts[0]] = tuple(failure for failure in by_log[parts[0]] if _identity(failure) not in whole)


def _job(folder: Path, title: str) -> tuple[Path, str]:
    return folder, re.sub(r"[\W_]", "", title)


def _identity(failure: Failure) -> tuple[str | None, ...]:
    return (failure.test,) if failure.test else (failure.rule, failure.signature)


def _find_files(arguments: Sequence[str]) -> list[str | NotRead]:
    """Every argument is checked before any is read."""
    files: dict[str | NotRead, None] = {}
    for argument in arguments:
        for file in _expanded(argument):
            files[file] = None
            if len(files) > MAX_FILES:
                raise UsageError(
                    f"{argument} brings the logs to more than {MAX_FILES}.", "Name a smaller folder."
                )
    return list(files)


def _expanded(argument: str) -> Iterator[str | NotRead]:
    path = Path(argument)
    if argument != STANDARD_INPUT and path.is_dir():
        yield from _files_under(path)
    elif argument == STANDARD_INPUT or path.exists():
        yield argument
    else:
        beside = [neighbour.name for neighbour in path.parent.iterdir()] if path.parent.is_dir() else []
        raise UsageError(
            f"There is no file {argument}.", did_you_mean(path.name, beside, 1) or "Check the path."
        )


def _files_under(top: Path) -> Iterator[str | NotRead]:
    refused: list[OSError] = []
    is_empty = True
    for folder, folders, files in os.walk(top, onerror=refused.append):
        left_out = [name for name in folders if name == ".git" or Path(folder, name).is_symlink()]
        folders[:] = sorted(set(folders) - set(left_out))
        for path in sorted(Path(folder, name) for name in (*files, *left_out)):
            is_empty = False
            if path.name in left_out:
                yield not_read(str(path), "it is a link to a folder" if path.is_symlink() else "it is git's")
            else:
                # Opening a pipe would wait for ever.
                yield str(path) if os.path.isfile(path) else not_read(str(path), "it is no regular file")  # noqa: PTH113
    yield from (not_read(str(error.filename), error.strerror or "") for error in refused)
    if is_empty and not refused:
        raise UsageError(f"{top} holds no file.", "Name the folder that has the logs.")
