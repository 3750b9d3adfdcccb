"""The process that runs one local pipeline, keeps its log and records how it ended."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

import psutil

from orchestrator.files import write_atomically
from orchestrator.git import Repository
from orchestrator.pipelines.local.folder import Job, Outcome, RunFolder
from orchestrator.pipelines.model import RunState
from orchestrator.redaction import MASK, TOKEN_VARIABLES, known_secrets

_TICK_SECONDS = 0.1
_DRAIN_SECONDS = 5
_LONGEST_LINE = 1 << 20


def supervise(folder: RunFolder) -> None:
    # The log is the claim on this run: of two processes started for it, only one makes the file.
    with folder.lock(), contextlib.suppress(FileExistsError), folder.log.open("xb", buffering=0) as log:
        state, note, error = _run(folder.job(), folder, log)
        outcome = Outcome(state=state, note=note, error=error, finished_at=datetime.now(UTC))
        write_atomically(folder.outcome_file, outcome.model_dump_json().encode())


def _run(job: Job, folder: RunFolder, log: IO[bytes]) -> tuple[RunState, str, str]:
    if folder.cancel_request.exists():
        return RunState.CANCELLED, "never started", ""
    stale = dict(_junit_files(job))
    try:
        with folder.results.open("wb") if job.prints_results else contextlib.nullcontext() as results:
            process = subprocess.Popen(
                job.command,
                shell=isinstance(job.command, str),
                cwd=job.checkout,
                env=_environment(job),
                stdin=subprocess.DEVNULL,
                stdout=results or subprocess.PIPE,
                stderr=subprocess.PIPE if results else subprocess.STDOUT,
            )
    except (OSError, ValueError) as error:
        return RunState.FAILED, "never started", f"The command could not be started: {error}"
    copier = threading.Thread(target=_copy_masked, args=(process.stdout or process.stderr, log), daemon=True)
    copier.start()
    ending = _wait(process, job, folder)
    copier.join(_DRAIN_SECONDS)  # a daemon that the command left behind keeps the pipe open
    for index, (path, modified) in enumerate(_junit_files(job)):
        if stale.get(path) != modified:
            write_atomically(folder.junit / f"{index}-{path.name}", _masked(path.read_bytes()))
    return ending


def _wait(process: "subprocess.Popen[bytes]", job: Job, folder: RunFolder) -> tuple[RunState, str, str]:
    seconds = (job.timeout_minutes or float("inf")) * 60
    deadline = time.monotonic() + seconds
    while process.poll() is None:
        if folder.cancel_request.exists():
            _kill_tree(process.pid)
            return RunState.CANCELLED, "", ""
        if time.monotonic() > deadline:
            _kill_tree(process.pid)
            limit = f"The command timed out after {seconds:g} seconds."
            return RunState.FAILED, "timed out", limit
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_TICK_SECONDS)
    if Repository(job.checkout).commit_of("HEAD") != job.commit:
        return RunState.CANCELLED, "the checkout moved to another commit while it ran", ""
    if process.returncode:
        return RunState.FAILED, "", f"The command exited with code {process.returncode}."
    return RunState.PASSED, "", ""


def _environment(job: Job) -> dict[str, str]:
    """The commit under test is code from upstream, so it does not get the release manager's tokens."""
    inherited = {name: value for name, value in os.environ.items() if name not in TOKEN_VARIABLES}
    return {**inherited, "INTEGRATE_COMMIT": job.commit, "INTEGRATE_BRANCH": job.branch}


def _copy_masked(source: IO[bytes], log: IO[bytes]) -> None:
    with contextlib.suppress(ValueError):  # the log is closed once the run has ended
        while line := source.readline(_LONGEST_LINE):
            log.write(_masked(line))


def _masked(data: bytes) -> bytes:
    for secret in known_secrets():
        data = data.replace(secret.encode(), MASK.encode())
    return data


def _junit_files(job: Job) -> Iterator[tuple[Path, int]]:
    for pattern in job.junit:
        for path in sorted(job.checkout.glob(pattern)):
            if path.is_file():
                yield path, path.stat().st_mtime_ns


def _kill_tree(pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        family = [root, *root.children(recursive=True)]
        for signal in (psutil.Process.terminate, psutil.Process.kill):
            for member in family:
                with contextlib.suppress(psutil.Error):
                    signal(member)
            _, family = psutil.wait_procs(family, timeout=2)


if __name__ == "__main__":
    supervise(RunFolder(Path(sys.argv[1])))
