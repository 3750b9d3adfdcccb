"""Finds the processes that tests have started and left running."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

# These serve many tests, and end when this process closes their pipe.
_KEPT_OPEN = ("cat-file", "multiprocessing")


def running_in(folder):
    """Those that work in the folder, or were given a path in it. A process may have lost its parent."""
    found = []
    for process in psutil.process_iter(["cwd", "cmdline"]):
        words = process.info["cmdline"] or []
        is_kept = any(name in word for word in words for name in _KEPT_OPEN)
        is_inside = any(Path(path).is_relative_to(folder) for path in [process.info["cwd"] or "", *words])
        if is_inside and not is_kept and _was_started_by_a_test(process):
            found.append(process)
    return found


def _was_started_by_a_test(process):
    """It has the home folder that conftest.py sets. A person's shell in the same folder has not."""
    with suppress(psutil.Error):
        return process != psutil.Process() and process.environ().get("HOME") == os.environ["HOME"]
    return False


def end_processes_in(folder, patience_seconds=0):
    """Returns the command lines of those that had not ended by themselves."""
    deadline = time.monotonic() + patience_seconds
    while (left := running_in(folder)) and time.monotonic() < deadline:
        time.sleep(0.05)
    for process in left:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return [process.info["cmdline"] for process in left]


def has_ended(process, seconds):
    """psutil's own wait counts a zombie as running."""
    deadline = time.monotonic() + seconds
    with suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
    return True
