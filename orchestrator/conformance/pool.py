"""Shares tests out among worker processes, and reports progress.

onnx is slow to import, so nothing here imports it: the first worker starts while the tool does.
"""

import logging
import math
import os
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import TypeVar

from orchestrator.conformance.process import Worker
from orchestrator.errors import UsageError
from orchestrator.upstream.cases.interpreter import Interpreter

log = logging.getLogger(__name__)

Test = TypeVar("Test")
Answer = TypeVar("Answer")

MAX_DEFAULT_JOBS = 8
_TESTS_PER_DEFAULT_JOB = 50  # starting a worker takes longer than running these
_LARGEST_BATCH = 40
_PROGRESS_SECONDS = 3


class Pool:
    """Starts one worker at once, and more only when there are enough tests for them."""

    def __init__(self, start: Callable[[Path], Worker], most: int, tests_per_worker: int = 1) -> None:
        self._start, self._most, self._tests_per_worker = start, most, tests_per_worker
        self._folder = tempfile.TemporaryDirectory(prefix="integrate-", ignore_cleanup_errors=True)
        self._threads = ThreadPoolExecutor(most)
        self.workers: list[Worker] = []
        self.prepare_for(1)

    def prepare_for(self, tests: int) -> None:
        """Returns at once, while the processes are still starting."""
        while len(self.workers) < min(math.ceil(tests / self._tests_per_worker), self._most):
            self.workers.append(self._start(Path(self._folder.name)))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self.workers:
            worker.stop()
        self._threads.shutdown()
        for worker in self.workers:
            worker.release()
        self._folder.cleanup()

    def map(
        self, run: Callable[[Worker, Sequence[Test]], list[Answer]], tests: Sequence[Test], verb: str
    ) -> list[Answer]:
        """`run` gets a batch of tests, and gives an answer for each."""
        self.prepare_for(len(tests))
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
        for batch in self._threads.map(on_an_idle_worker, batches):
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
        self._guard = threading.Lock()
        start = partial(Worker, python, "runtime", timeout=timeout, provider=provider)
        if jobs:
            self.runtime = Pool(start, jobs)
        else:
            self.runtime = Pool(start, min(os.cpu_count() or 1, MAX_DEFAULT_JOBS), _TESTS_PER_DEFAULT_JOB)
        self.callback(self.runtime.close)

    def evaluator(self, interpreter: Interpreter) -> Pool:
        """The reference evaluator of that interpreter's onnx. The first call, from any thread, starts it."""
        with self._guard:
            if interpreter not in self._evaluators:
                pool = Pool(partial(Worker, interpreter, "reference", timeout=self._timeout), 1)
                self._evaluators[interpreter] = pool
                self.callback(pool.close)
            return self._evaluators[interpreter]
