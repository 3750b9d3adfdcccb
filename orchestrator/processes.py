"""Stopping a process together with all that it started."""

import signal
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil

DEADLINE_VARIABLE = "INTEGRATE_DEADLINE"
"""The Unix time at which the pipeline that runs this process times out."""


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """A CI service ends a job with SIGTERM, on which Python would leave its children and folders behind."""
    if threading.current_thread() is not threading.main_thread():  # no other may handle signals
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def descendants(process: "subprocess.Popen[bytes]") -> list[psutil.Process]:
    try:
        return psutil.Process(process.pid).children(recursive=True)
    except psutil.Error:
        return []


def end_process(
    process: "subprocess.Popen[bytes]", grace_seconds: float = 0, started: Iterable[psutil.Process] = ()
) -> None:
    """With its children: a shell, a shim or a virtual environment's python only starts the real program.

    With `grace_seconds` they are first asked to stop, so that they can clean up. `started` are descendants
    that were seen earlier, since they cannot be found once their parent has ended.
    """
    children = set(started)
    if process.poll() is None:
        children.update(descendants(process))
    # The parent goes first, or a shell would go on to its next command.
    if grace_seconds:
        process.terminate()
        for child in children:
            with suppress(psutil.Error):
                child.terminate()
        _wait_for(children, grace_seconds)
        with suppress(subprocess.TimeoutExpired):
            process.wait(grace_seconds)
    process.kill()
    for child in children:
        with suppress(psutil.Error):
            child.kill()
    _wait_for(children, grace_seconds)
    process.wait()


def _wait_for(processes: Iterable[psutil.Process], seconds: float) -> None:
    """psutil's own wait counts a zombie as running, and in a container nothing may ever collect it."""
    deadline = time.monotonic() + seconds
    for process in processes:
        with suppress(psutil.Error):
            while (
                process.is_running()
                and process.status() != psutil.STATUS_ZOMBIE
                and time.monotonic() < deadline
            ):
                time.sleep(0.01)
