"""Locks between processes, and turns at the processor."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

log = logging.getLogger(__name__)

_QUIET_WAIT_SECONDS = 3

free_core = threading.BoundedSemaphore(os.cpu_count() or 1)
"""A thread holds it during long work. With more such threads than cores, the longest would end later."""


@contextmanager
def holding(path: Path) -> Iterator[None]:
    """Re-entrant, and released when the process dies."""
    from filelock import FileLock, Timeout  # it imports asyncio, which read-only commands need not wait for

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, is_singleton=True)
    try:
        held = lock.acquire(timeout=_QUIET_WAIT_SECONDS)
    except Timeout:
        log.info("Waiting for another run of integrate, which holds %s", path)
        held = lock.acquire()
    with held:
        yield
