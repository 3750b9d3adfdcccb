"""Shares tests out among worker processes, and reports progress.

onnx is slow to import, so nothing here does: the workers start while the tool imports it.
"""

import logging
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import TypeVar

from orchestrator.conformance.process import Role, Worker
from orchestrator.errors import UsageError
from orchestrator.upstream.cases.interpreter import Interpreter

log = logging.getLogger(__name__)

Test = TypeVar("Test")
Answer = TypeVar("Answer")

MAX_DEFAULT_JOBS = 8
_LARGEST_BATCH = 40
_PROGRESS_SECONDS = 3


@dataclass(frozen=True)
class Pool:
    workers: Sequence[Worker]
    threads: ThreadPoolExecutor

    def map(
        self, run: Callable[[Worker, Sequence[Test]], list[Answer]], tests: Sequence[Test], verb: str
    ) -> list[Answer]:
        """`run` gets a batch of tests, and gives an answer for each."""
        idle: SimpleQueue[Worker] = SimpleQueue()
        for worker in self.workers:
            idle.put(worker)

        def on_an_idle_worker(batch: Sequence[Test]) -> list[Answer]:
            worker = idle.get()
            try:
                return run(worker, batch)
            finally:
                idle.put(worker)

        size = min(1 + len(tests) // (4 * len(self.workers)), _LARGEST_BATCH)
        batches = [tests[start : start + size] for start in range(0, len(tests), size)]
        answers: list[Answer] = []
        reported = time.monotonic()
        for batch in self.threads.map(on_an_idle_worker, batches):
            answers += batch
            if time.monotonic() - reported > _PROGRESS_SECONDS:
                log.info("%s %d of %d tests", verb, len(answers), len(tests))
                reported = time.monotonic()
        return answers


class Workers(ExitStack):
    """All the processes of one run. They end when it is closed."""

    def __init__(self, python: Interpreter, jobs: int | None, timeout: float, provider: str = "cpu") -> None:
        super().__init__()
        if not 0 < timeout < math.inf:
            raise UsageError("--timeout must be a number of seconds above zero.", "Correct it.")
        self.python, self.provider, self._timeout = python, provider, timeout
        self._evaluators: dict[Interpreter, Pool] = {}
        size = jobs or min(os.cpu_count() or 1, MAX_DEFAULT_JOBS)
        self.runtime = self.enter_context(_start_pool(python, "runtime", size, timeout, provider))

    def evaluator(self, interpreter: Interpreter) -> Pool:
        """The reference evaluator of that interpreter's onnx, started at the first call."""
        if interpreter not in self._evaluators:
            pool = _start_pool(interpreter, "reference", 1, self._timeout)
            self._evaluators[interpreter] = self.enter_context(pool)
        return self._evaluators[interpreter]


@contextmanager
def _start_pool(
    interpreter: Interpreter, role: Role, size: int, timeout: float, provider: str = "cpu"
) -> Iterator[Pool]:
    """Returns at once, while the processes are still starting."""
    workers: list[Worker] = []
    threads = ThreadPoolExecutor(size)
    with tempfile.TemporaryDirectory(prefix="integrate-", ignore_cleanup_errors=True) as folder:
        try:
            workers.extend(Worker(interpreter, role, Path(folder), timeout, provider) for _ in range(size))
            yield Pool(workers, threads)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.stop()
            threads.shutdown()
            for worker in workers:
                worker.release()
