"""Stopping a process together with all that it started."""

import signal
import subprocess
import threading
from collections.abc import Iterator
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


def end_process(process: "subprocess.Popen[bytes]", grace_seconds: float = 0) -> None:
    """With its children: a shell, a shim or a virtual environment's python only starts the real program.

    With `grace_seconds` they are first asked to stop, so that they can clean up.
    """
    if process.poll() is None:
        children = []
        with suppress(psutil.Error):
            children = psutil.Process(process.pid).children(recursive=True)
        # The parent goes first, or a shell would go on to its next command.
        if grace_seconds:
            process.terminate()
            for child in children:
                with suppress(psutil.Error):
                    child.terminate()
            psutil.wait_procs(children, timeout=grace_seconds)
            with suppress(subprocess.TimeoutExpired):
                process.wait(grace_seconds)
        process.kill()
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        if grace_seconds:
            psutil.wait_procs(children, timeout=grace_seconds)
    process.wait()
