"""Builds the node cases that an installed onnx holds only in memory, and caches them."""

import hashlib
import logging
import os
import pickle
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from orchestrator.cache import Cache, digest_of
from orchestrator.errors import UsageError
from orchestrator.upstream.cases.interpreter import Interpreter, last_line, load_plain
from orchestrator.upstream.cases.tree import NODE, write_files
from orchestrator.upstream.cases.versions import SOURCES

log = logging.getLogger(__name__)

_MAX_BUILDERS = 3  # two of onnx's modules take most of the time
_GENERATOR = Path(__file__).with_name("generator.py")
_BUILD_SECONDS = 15 * 60
_PROGRESS_SECONDS = 10
_CASES = Cache("cases")


@dataclass(frozen=True)
class InstalledOnnx:
    interpreter: Interpreter
    version: str
    folder: str
    libraries: tuple[str, ...]
    """The versions of the libraries that compute the expected outputs."""
    wraps_int4: bool
    """onnx's Cast cases count on it. ml_dtypes 0.7 gives 0 for a value that is out of range."""
    newest_ops: tuple[tuple[str, int], ...] = field(repr=False)
    """Each op's name and newest version, with which its tests are stamped."""

    @classmethod
    def own(cls) -> "InstalledOnnx":
        from orchestrator.upstream.cases import generator  # it imports onnx, which is slow

        return cls(Interpreter(), **generator.describe())

    @classmethod
    def of(cls, interpreter: Interpreter) -> "InstalledOnnx":
        return cls(interpreter, **_generate(interpreter, ["describe"]))

    @property
    def release(self) -> Version:
        """Without an rc or dev suffix."""
        try:
            return Version(Version(self.version).base_version)
        except InvalidVersion:
            return Version("0")

    @cached_property
    def sources(self) -> dict[str, bytes]:
        """The code that makes the cases, by path from the package, with git's line ends."""
        root = Path(self.folder)
        return {
            path.relative_to(root).as_posix(): path.read_bytes().replace(b"\r\n", b"\n")
            for glob in SOURCES
            for path in sorted(root.glob(glob))
        }

    def node_cases(self) -> dict[str, bytes]:
        """Every file of every node case, by its path below `data`."""

        def build() -> dict[str, bytes]:
            log.info("Building the node tests of onnx %s. They are then kept in the cache", self.version)
            files = _generate(self.interpreter, ["build"], min(os.cpu_count() or 1, _MAX_BUILDERS))
            if not files:
                raise _failure(self.interpreter, "its scripts made no test")
            return files

        return _cached(self.fingerprint, build)

    def cases_from(self, sources: Mapping[str, bytes], op: str, opset: int) -> dict[str, bytes]:
        """One op's cases from another commit's code, which is below `scripts/` and `onnx/reference/`."""

        def build() -> dict[str, bytes]:
            log.info("Building the tests of %s from a script, with onnx %s", op, self.version)
            with tempfile.TemporaryDirectory(prefix="integrate-", ignore_cleanup_errors=True) as folder:
                write_files(Path(folder), sources)
                return _generate(self.interpreter, ["build-from", folder, str(opset), op])

        return _cached((self.fingerprint, op, opset, sorted(sources.items())), build)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that can change the tests that it builds."""
        # The compiled library holds the function bodies, and a rebuild keeps its version number.
        libraries = [path.stat() for path in sorted(Path(self.folder).glob("onnx_cpp2py_export*.*"))]
        facts = (self.version, self.libraries, self.folder, [(s.st_size, s.st_mtime_ns) for s in libraries])
        parts = (repr(facts).encode(), generator_version().encode(), *self.sources.values())
        return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


@cache
def generator_version() -> str:
    return digest_of(_GENERATOR.read_bytes())


def cached_node_cases(fingerprint: str) -> dict[str, bytes] | None:
    """What `InstalledOnnx.node_cases` has built before, without that onnx."""
    saved = _CASES.get(fingerprint)
    return load_plain(saved) if saved else None


def _cached(inputs: object, build: Callable[[], dict[str, bytes]]) -> dict[str, bytes]:
    files: dict[str, bytes] = load_plain(_CASES.value(inputs, lambda: pickle.dumps(build())))
    return files


def write_installed_cases(folder: Path, ops: Iterable[str]) -> list[str]:
    """Writes the cases that the tool's own onnx has for these ops, `_expanded` forms included.

    `folder` stands for onnx's `data`, so they land in `folder/node/test_*`. Returns the tests' names.
    """
    files = _generate(Interpreter(), ["build", *ops])
    write_files(folder, files)
    return sorted({path.removeprefix(NODE).partition("/")[0] for path in files})


def _generate(interpreter: Interpreter, arguments: list[str], processes: int = 1) -> dict[str, Any]:
    """Runs the generator in processes that divide the work through a shared folder, and joins the answers."""
    from orchestrator.processes import end_process  # psutil is slow to import

    with ExitStack() as stack:
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="integrate-", ignore_cleanup_errors=True)
        )
        started = {}
        for number in range(processes):
            answer = Path(folder, f"answer-{number}")
            with answer.with_suffix(".log").open("wb") as output:
                process = subprocess.Popen(
                    interpreter.command(_GENERATOR, str(answer), *arguments), cwd=folder,
                    env=interpreter.environment(), stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                )  # fmt: skip
            started[answer] = process
            stack.callback(end_process, process)
        _wait_for(list(started.values()), Path(folder), interpreter)
        answers = [_answer_of(process, answer, interpreter) for answer, process in started.items()]
    return dict(sorted(item for answer in answers for item in answer.items()))


def _wait_for(processes: list["subprocess.Popen[bytes]"], folder: Path, interpreter: Interpreter) -> None:
    """Until all have ended, or one has failed."""
    deadline = time.monotonic() + _BUILD_SECONDS
    for process in processes:
        while process.poll() is None:
            if time.monotonic() > deadline:
                raise _failure(interpreter, f"no answer in {_BUILD_SECONDS // 60} minutes")
            try:
                process.wait(_PROGRESS_SECONDS)
            except subprocess.TimeoutExpired:
                log.info("Still building: %d test scripts so far", len(list(folder.glob("*.claimed"))))
        if process.returncode:
            return


def _answer_of(process: "subprocess.Popen[bytes]", answer: Path, interpreter: Interpreter) -> Any:
    if process.returncode == 0 and answer.exists():
        return load_plain(answer.read_bytes())
    output = answer.with_suffix(".log").read_bytes()
    log.debug("%s", output.decode("utf-8", "replace"))
    raise _failure(interpreter, last_line(output) or f"exit code {process.returncode}")


def _failure(interpreter: Interpreter, reason: str) -> UsageError:
    return UsageError(
        f"Cannot build onnx's node tests with {interpreter.packages or interpreter.python}: {reason}.",
        "Fix the onnx there, or pass --onnx-python with an interpreter whose onnx works.",
    )
