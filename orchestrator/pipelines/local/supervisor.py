"""The process that runs one local pipeline, keeps its log and records how it ended."""

import contextlib
import os
import posixpath
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

from orchestrator.errors import IntegrateError
from orchestrator.files import patiently, write_atomically
from orchestrator.git import Repository
from orchestrator.git.snapshot import glob_matches
from orchestrator.pipelines.local import checkout
from orchestrator.pipelines.local.folder import JOB_VARIABLE, Job, Outcome, RunFolder
from orchestrator.pipelines.local.masking import masked_output, masked_xml
from orchestrator.pipelines.local.shell import for_the_shell
from orchestrator.pipelines.model import RunState
from orchestrator.pipelines.notes import NoteKind, Notes, noted
from orchestrator.processes import DEADLINE_VARIABLE, end_process
from orchestrator.redaction import TOKEN_VARIABLES, holds_secret, printable, register_secrets_in
from orchestrator.words import listing, series

_TICK_SECONDS = 0.1
_GRACE_SECONDS = 2
_DRAIN_SECONDS = 5
_CHUNK_BYTES = 1 << 16
_RESERVED_BYTES = 1 << 16


class Ending(NamedTuple):
    state: RunState
    notes: Notes = ()
    error: str = ""


def supervise(folder: RunFolder, job: Job) -> None:
    # The log is the claim on this run: of two processes started for it, only one makes the file.
    with folder.lock(), contextlib.suppress(FileExistsError), folder.log.open("xb", buffering=0) as log:
        with contextlib.suppress(OSError):
            folder.reserve.write_bytes(os.urandom(_RESERVED_BYTES))
        try:
            ending = _run(job, folder, log)
        except (OSError, IntegrateError) as error:
            ending = Ending(RunState.FAILED, (), f"The run could not be recorded: {error}")
        patiently(lambda: folder.reserve.unlink(missing_ok=True))
        outcome = Outcome(
            state=ending.state,
            notes=ending.notes,
            error=printable(ending.error),
            finished_at=datetime.now(UTC),
            result=folder.result() if ending.state.has_result else None,
        )
        folder.save(outcome)


def _run(job: Job, folder: RunFolder, log: IO[bytes]) -> Ending:
    """A result, good or bad, counts only if the checkout held the commit the whole time."""
    if folder.cancel_request.exists():
        return Ending(RunState.CANCELLED, noted(NoteKind.NEVER_STARTED))
    if job.masked_settings:
        return Ending(RunState.CANCELLED, noted(NoteKind.COMMAND_CHANGED))
    repository = Repository(job.checkout)
    baseline = checkout.Baseline(repository, job.commit, job.rewrites)
    if mismatch := checkout.mismatch(repository, job.commit):
        return Ending(RunState.CANCELLED, noted(NoteKind.CHECKOUT_DIFFERS, printable(mismatch)))
    untracked = checkout.untracked(repository, job.commit, (*job.junit, job.config_file or ""))
    stale = {path: checkout.stamp(path) for pattern in job.junit for path in _matches(job.checkout, pattern)}

    with tempfile.TemporaryDirectory(prefix="integrate-", ignore_cleanup_errors=True) as scripts:
        ending = _execute(job, folder, log, Path(scripts))

    if ending.state.has_result and (disturbance := baseline.disturbance()):
        return Ending(RunState.CANCELLED, noted(NoteKind.CHECKOUT_CHANGED, printable(disturbance)))
    unwritten = _keep_junit_files(job, folder, stale)
    if ending.state is not RunState.PASSED:
        return ending
    if unwritten:
        cause = f"The command exited with code 0, but wrote no JUnit file like {series(unwritten)}."
        return Ending(RunState.FAILED, noted(NoteKind.NO_JUNIT_FILE), cause)
    if untracked:
        names = printable(listing(untracked, checkout.MOST_NAMES))
        return Ending(RunState.PASSED, ending.notes + noted(NoteKind.UNTRACKED_FILES, names))
    return ending


def _execute(job: Job, folder: RunFolder, log: IO[bytes], scripts: Path) -> Ending:
    register_secrets_in(job.command if isinstance(job.command, str) else " ".join(job.command))
    try:
        command = for_the_shell(job.command, scripts) if isinstance(job.command, str) else job.command
        with folder.results.open("wb") if job.prints_results else contextlib.nullcontext() as results:
            process = subprocess.Popen(
                command,
                shell=isinstance(job.command, str),
                cwd=job.checkout,
                env=_environment(job),
                stdin=subprocess.DEVNULL,
                stdout=results or subprocess.PIPE,
                stderr=subprocess.PIPE if results else subprocess.STDOUT,
            )
    except (OSError, ValueError) as error:
        return Ending(
            RunState.FAILED, noted(NoteKind.NEVER_STARTED), f"The command could not be started: {error}"
        )
    output, write_errors = process.stdout or process.stderr, list[OSError]()
    copier = threading.Thread(target=_copy_masked, args=(output, log, write_errors), daemon=True)
    copier.start()
    ending = _wait(process, job, folder)
    copier.join(_DRAIN_SECONDS)  # a daemon that the command left behind keeps the pipe open
    if write_errors and not ending.notes:
        return ending._replace(notes=noted(NoteKind.LOG_CUT_SHORT, str(write_errors[0].strerror)))
    return ending


def _wait(process: "subprocess.Popen[bytes]", job: Job, folder: RunFolder) -> Ending:
    seconds = (job.timeout_minutes or float("inf")) * 60
    deadline = time.monotonic() + seconds
    while process.poll() is None:
        if folder.cancel_request.exists():
            end_process(process, _GRACE_SECONDS)
            return Ending(RunState.CANCELLED)
        if time.monotonic() > deadline:
            end_process(process, _GRACE_SECONDS)
            error = f"The command timed out after {seconds:g} seconds."
            return Ending(RunState.FAILED, noted(NoteKind.TIMED_OUT), error)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_TICK_SECONDS)
    if process.returncode:
        return Ending(RunState.FAILED, (), f"The command exited with code {process.returncode}.")
    return Ending(RunState.PASSED)


def _environment(job: Job) -> dict[str, str]:
    """The commit under test is code from upstream, so it does not get the release manager's tokens."""
    inherited = {name: value for name, value in os.environ.items() if name not in TOKEN_VARIABLES}
    if job.runs_foreign_code and isinstance(job.command, str):  # `conformance` has its own allow-list
        # A build needs too many variables to list. Emptied, since git stops at a missing GIT_CONFIG_VALUE_n.
        inherited |= {name: "" for name, value in inherited.items() if holds_secret(name, value)}
    if job.timeout_minutes:
        inherited[DEADLINE_VARIABLE] = f"{time.time() + job.timeout_minutes * 60:.0f}"
    return {**inherited, "INTEGRATE_COMMIT": job.commit, "INTEGRATE_BRANCH": job.branch}


def _copy_masked(source: IO[bytes], log: IO[bytes], write_errors: list[OSError]) -> None:
    """Keeps reading when the log cannot be written, since the command would block on a full pipe."""
    chunks = iter(lambda: os.read(source.fileno(), _CHUNK_BYTES), b"")
    with contextlib.suppress(ValueError):  # the log is closed once the run has ended
        for masked in masked_output(chunks):
            try:
                if not write_errors:
                    log.write(masked)
            except OSError as error:
                write_errors.append(error)


def _keep_junit_files(job: Job, folder: RunFolder, stale: Mapping[Path, checkout.Stamp | None]) -> list[str]:
    """Copies the JUnit files that the command wrote. Returns the patterns that match none of them."""
    written = {
        pattern: [
            path for path in _matches(job.checkout, pattern) if checkout.was_written(path, stale.get(path))
        ]
        for pattern in job.junit
    }
    for index, path in enumerate(dict.fromkeys(chain.from_iterable(written.values()))):
        write_atomically(folder.junit / f"{index}-{path.name}", masked_xml(patiently(path.read_bytes)))
    return [pattern for pattern, paths in written.items() if not paths]


def _matches(root: Path, pattern: str) -> list[Path]:
    if re.search(r"[^/]\*\*|\*\*(?!/)", pattern):  # pathlib knows `**` only as a folder's whole name
        below = root.glob(posixpath.join(posixpath.dirname(pattern.partition("**")[0]), "**/*"))
        found = [path for path in below if glob_matches(path.relative_to(root).as_posix(), [pattern])]
    else:
        found = list(root.glob(pattern))
    return sorted(filter(Path.is_file, found))


if __name__ == "__main__":
    given = RunFolder(Path(sys.argv[1]))
    unmasked = os.environ.pop(JOB_VARIABLE, None)
    given_job = Job.model_validate_json(unmasked) if unmasked else given.job()
    if given_job:
        supervise(given, given_job)
