"""Worker processes that run models, so that a crash or a hang costs one test."""

import logging
import pickle
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Literal, TypeVar

from orchestrator.conformance import worker
from orchestrator.upstream.cases.content import Datum
from orchestrator.upstream.cases.interpreter import Interpreter, end_process, last_line, load_plain

log = logging.getLogger(__name__)

Role = Literal["runtime", "reference"]
Item = TypeVar("Item")
Answer = TypeVar("Answer")

_START_SECONDS = 120
_PROGRESS_SECONDS = 3


class StartError(Exception):
    """The worker's interpreter lacks what it needs. Holds that interpreter's last words."""


@dataclass(frozen=True)
class Outputs:
    values: list[Datum]
    """Those of all data sets in a row."""
    loaded: bytes | bool | None = None
    """From the runtime, the model as it was run. From the reference, whether it used a function body."""


@dataclass(frozen=True)
class Breakdown:
    stage: Literal["load", "run", "crash", "timeout"]
    message: str


class Worker:
    """One process, replaced when it dies."""

    def __init__(self, interpreter: Interpreter, role: Role, folder: Path, timeout: float) -> None:
        self._interpreter, self._role, self._folder, self._timeout = interpreter, role, folder, timeout
        self._log = folder / f"{id(self)}.log"
        self._guard = threading.Lock()
        self._closed = False
        self._start()

    def _start(self) -> None:
        self._about: dict[str, Any] | None = None
        self._timed_out = False
        with self._log.open("wb") as output:
            self._process = subprocess.Popen(
                self._interpreter.command(Path(worker.__file__), self._role),
                cwd=self._folder,
                env=self._interpreter.environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
            )

    def about(self) -> dict[str, Any]:
        """Waits until the process is ready."""
        if self._about is None:
            assert self._process.stdout
            with self._deadline(_START_SECONDS):
                # A start-up hook of the environment may have printed something first.
                self._about = self._receive() if worker.GREETING in self._process.stdout else None
            if self._about is None:
                end_process(self._process)
                raise StartError(
                    f"no answer in {_START_SECONDS} s"
                    if self._timed_out
                    else self._last_words() or self._fate()
                )
        return self._about

    def run(
        self, model: bytes, feeds: Sequence[dict[str, Datum]], *, as_written: bool = False
    ) -> Outputs | Breakdown:
        """`as_written` turns the runtime's graph optimizations off."""
        self.about()
        assert self._process.stdin
        packed = [{name: worker.pack(value) for name, value in feed.items()} for feed in feeds]
        answer = None
        with self._deadline(self._timeout), suppress(OSError):
            worker.send(self._process.stdin, {"model": model, "feeds": packed, "as_written": as_written})
            answer = self._receive()
        if answer is None or self._timed_out:
            return self._replace()
        if "error" in answer:
            return Breakdown(answer["stage"], answer["error"])
        return Outputs(worker.unpack(answer["outputs"]), answer["loaded"])

    def _receive(self) -> Any:
        assert self._process.stdout
        with suppress(pickle.UnpicklingError, EOFError, MemoryError, OverflowError):
            return load_plain(worker.receive(self._process.stdout) or b"")
        return None

    @contextmanager
    def _deadline(self, seconds: float) -> Iterator[None]:
        timer = threading.Timer(seconds, self._expire)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()

    def _expire(self) -> None:
        self._timed_out = True
        end_process(self._process)

    def _replace(self) -> Breakdown:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)  # its pipe closes a moment before its exit code is known
        end_process(self._process)
        breakdown = (
            Breakdown("timeout", f"{self._timeout:g} s")
            if self._timed_out
            else Breakdown("crash", self._fate())
        )
        log.debug("A worker ended (%s), having said: %s", breakdown.message, self._last_words())
        with self._guard:
            if not self._closed:
                self.release()
                self._start()
        return breakdown

    def _fate(self) -> str:
        code = self._process.returncode
        with suppress(ValueError):
            return signal.Signals(-code).name
        return f"exit code {code:#x}" if code > 255 else f"exit code {code}"

    def _last_words(self) -> str:
        with self._log.open("rb") as output:
            output.seek(max(0, self._log.stat().st_size - 4096))
            return last_line(output.read())

    def stop(self) -> None:
        with self._guard:
            self._closed = True
            end_process(self._process)

    def release(self) -> None:
        for stream in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                if stream:
                    stream.close()


@dataclass(frozen=True)
class Pool:
    workers: Sequence[Worker]
    threads: ThreadPoolExecutor

    def map(self, task: Callable[[Worker, Item], Answer], items: Sequence[Item], verb: str) -> list[Answer]:
        idle: SimpleQueue[Worker] = SimpleQueue()
        for member in self.workers:
            idle.put(member)

        def on_an_idle_worker(item: Item) -> Answer:
            member = idle.get()
            try:
                return task(member, item)
            finally:
                idle.put(member)

        answers, reported = [], time.monotonic()
        for answer in self.threads.map(on_an_idle_worker, items):
            answers.append(answer)
            if time.monotonic() - reported > _PROGRESS_SECONDS:
                log.info("%s %d of %d tests", verb, len(answers), len(items))
                reported = time.monotonic()
        return answers


@contextmanager
def start_pool(interpreter: Interpreter, role: Role, size: int, timeout: float) -> Iterator[Pool]:
    """Returns at once, while the processes are still starting."""
    workers: list[Worker] = []
    threads = ThreadPoolExecutor(size)
    with tempfile.TemporaryDirectory(prefix="integrate-", ignore_cleanup_errors=True) as folder:
        try:
            workers.extend(Worker(interpreter, role, Path(folder), timeout) for _ in range(size))
            yield Pool(workers, threads)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for member in workers:
                member.stop()
            threads.shutdown()
            for member in workers:
                member.release()
