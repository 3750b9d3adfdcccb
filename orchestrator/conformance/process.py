"""One worker process, replaced when it dies, so that a crash or a hang costs one test."""

import logging
import math
import pickle
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from orchestrator.conformance import worker
from orchestrator.processes import end_process
from orchestrator.upstream.cases.interpreter import Interpreter, last_line, load_plain

log = logging.getLogger(__name__)

Role = Literal["runtime", "reference"]

_START_SECONDS = 120
_WATCH_SECONDS = 0.1


class StartError(Exception):
    """The worker's interpreter lacks what it needs. Holds that interpreter's last output."""


@dataclass(frozen=True)
class Task:
    model: bytes
    feeds: Sequence[dict[str, Any]] = ()
    as_written: bool = False
    """Turns the runtime's graph optimizations off."""
    lists_kernels: bool = False
    """Asks for the runtime's registrations, and runs no model."""

    def packed(self) -> dict[str, Any]:
        feeds = [{name: worker.pack(value) for name, value in feed.items()} for feed in self.feeds]
        return {**vars(self), "feeds": feeds}


class Registration(NamedTuple):
    op: str
    first: int
    last: int
    types: Sequence[str]


@dataclass(frozen=True)
class Outputs:
    values: list[Any]
    """Those of all data sets in a row."""
    loaded: bytes | bool | None = None
    """From the runtime, the model as it was run. From the reference, whether it used a function body."""
    left_to_cpu: list[str] | None = None
    """The ops that another provider did not run. Empty if no node ran at all, and None if it ran them all."""
    kernels: Sequence[Registration] = ()


@dataclass(frozen=True)
class RunFailure:
    stage: Literal["load", "run", "crash", "timeout"]
    message: str


class Worker:
    def __init__(
        self, interpreter: Interpreter, role: Role, folder: Path, timeout: float, provider: str = "cpu"
    ) -> None:
        self._provider = provider
        self._interpreter, self._role, self._folder, self._timeout = interpreter, role, folder, timeout
        self._log = folder / f"{id(self)}.log"
        self._guard = threading.Lock()
        self._stopped = threading.Event()
        self._start()
        threading.Thread(target=self._watch, daemon=True).start()

    def _start(self) -> None:
        self._about: dict[str, Any] | None = None
        self._due, self._timed_out = math.inf, False
        with self._log.open("wb") as output:
            self._process = subprocess.Popen(
                self._interpreter.command(Path(worker.__file__), self._role, self._provider),
                cwd=self._folder, env=self._interpreter.environment(),
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=output,
            )  # fmt: skip

    def _watch(self) -> None:
        while not self._stopped.wait(_WATCH_SECONDS):
            with self._guard:
                if time.monotonic() > self._due:
                    self._due, self._timed_out = math.inf, True
                    end_process(self._process)

    def _allow(self, seconds: float) -> None:
        with self._guard:
            self._due = time.monotonic() + seconds

    def about(self) -> dict[str, Any]:
        """Waits until the process is ready."""
        if self._about is None:
            assert self._process.stdout
            self._allow(_START_SECONDS)
            # A start-up hook of the environment may have printed something first.
            self._about = self._receive() if worker.GREETING in self._process.stdout else None
            self._allow(math.inf)
            if self._about is None:
                reason = self._exit_reason()
                raise StartError(
                    f"no answer in {_START_SECONDS} s" if self._timed_out else self._last_output() or reason
                )
        return self._about

    def run(self, tasks: Sequence[Task]) -> list[Outputs | RunFailure]:
        """Sent together, which is quick, and answered one by one, which shows where a crash was."""
        packed = [task.packed() for task in tasks]
        answers: list[dict[str, Any] | RunFailure] = []
        while len(answers) < len(packed) and not self._stopped.is_set():
            answers.extend(self._run_until_crash(packed[len(answers) :]))
        return [answer if isinstance(answer, RunFailure) else _unpacked(answer) for answer in answers]

    def _run_until_crash(self, tasks: list[dict[str, Any]]) -> Iterator[dict[str, Any] | RunFailure]:
        self.about()
        assert self._process.stdin
        self._allow(self._timeout)
        with suppress(OSError):
            worker.send(self._process.stdin, tasks)
        for _ in tasks:
            answer = self._receive()
            self._allow(math.inf)
            if answer is None or self._timed_out:
                yield self._replace()
                return
            yield answer
            self._allow(self._timeout)
        self._allow(math.inf)

    def _receive(self) -> Any:
        assert self._process.stdout
        with suppress(OSError, pickle.UnpicklingError, EOFError, MemoryError, OverflowError):
            return load_plain(worker.receive(self._process.stdout) or b"")
        return None

    def _replace(self) -> RunFailure:
        reason = self._exit_reason()
        failure = (
            RunFailure("timeout", f"{self._timeout:g} s") if self._timed_out else RunFailure("crash", reason)
        )
        with self._guard:
            if not self._stopped.is_set():
                log.info("Replacing a worker after a %s (%s)", failure.stage, failure.message)
                log.debug("Its last output: %s", self._last_output())
                self.release()
                self._start()
        return failure

    def _exit_reason(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)  # its pipe closes a moment before its exit code is known
        end_process(self._process)
        code = self._process.returncode
        with suppress(ValueError):
            return signal.Signals(-code).name
        return f"exit code {code:#x}" if code > 255 else f"exit code {code}"

    def _last_output(self) -> str:
        with self._log.open("rb") as output:
            output.seek(max(0, self._log.stat().st_size - 4096))
            return last_line(output.read())

    def stop(self) -> None:
        """From any thread. The one that is reading then finds the pipe closed."""
        with self._guard:
            self._stopped.set()
            end_process(self._process)

    def release(self) -> None:
        for stream in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                if stream:
                    stream.close()


def _unpacked(answer: dict[str, Any]) -> Outputs | RunFailure:
    if "error" in answer:
        return RunFailure(answer["stage"], answer["error"])
    if "kernels" in answer:
        return Outputs([], kernels=[Registration(*fields) for fields in answer["kernels"]])
    return Outputs(worker.unpack(answer["outputs"]), answer["loaded"], answer["left_to_cpu"])
