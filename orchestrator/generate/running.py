"""Runs a script with the wheel of a commit's onnx, and remembers what it printed."""

import hashlib
import logging
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from orchestrator.branch.commits import commits_mentioning
from orchestrator.cache import Cache
from orchestrator.errors import ServiceError, UsageError
from orchestrator.files import MEGABYTE, Document, write_atomically
from orchestrator.generate.model import CannotGenerate, Draft
from orchestrator.generate.revisions import History, Revision, first_difference
from orchestrator.generate.rules import FileRule
from orchestrator.processes import end_process
from orchestrator.redaction import printable
from orchestrator.upstream.cases.installing import InstallError, install_onnx
from orchestrator.upstream.cases.interpreter import Interpreter, last_line
from orchestrator.upstream.cases.versions import wheel_commit

log = logging.getLogger(__name__)

RECEIPT_TRAILER = "Onnx-Generated"
RUN_SECONDS = 5 * 60
MAX_OUTPUT_BYTES = 16 * MEGABYTE

_OUTPUTS = Cache("generator-outputs")
_FAILURES = Cache("generator-failures")


class NoWheel(CannotGenerate):
    pass


class NotRun(Exception):
    def __init__(self, what: str, failure: str | None) -> None:
        self.what = what
        self.failure = failure
        """Why it failed when it last ran on this machine."""


@dataclass(frozen=True)
class Script:
    description: str
    sources: Mapping[str, str]
    """By path. The first is run."""
    arguments: Sequence[str] = ()
    first_line: str | None = None
    """What a good output begins with: a generator may complain on stdout and exit with 0."""

    def output(self, revision: Revision) -> str:
        """From the cache if it is there. Else raises `NotRun`, unless the history allows running."""
        version = _wheel_version(revision)
        inputs = (version, dict(self.sources), self.arguments, self.first_line)
        if output := _OUTPUTS.get(inputs):
            return output.decode()
        if not revision.history.may_run:
            failure = _FAILURES.get(inputs)
            raise NotRun(f"{self.description} with onnx {version}", failure.decode() if failure else None)
        try:
            text = self._run(_interpreter(version), version)
        except CannotGenerate as error:
            _FAILURES.put(inputs, str(error).encode())
            raise
        _OUTPUTS.put(inputs, text.encode("utf-8", "replace"))
        return text

    def _run(self, interpreter: Interpreter, version: str) -> str:
        name = next(iter(self.sources))
        log.info("Running %s with onnx %s", " ".join([name, *self.arguments]), version)
        env = {**interpreter.environment(), "PYTHONHASHSEED": "0"}
        with (
            tempfile.TemporaryDirectory(prefix="integrate-", ignore_cleanup_errors=True) as folder,
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
        ):
            for path, text in self.sources.items():
                write_atomically(Path(folder, path), text.encode("utf-8", "replace"))
            process = subprocess.Popen(
                [interpreter.python, "-X", "utf8", str(Path(folder, name)), *self.arguments], cwd=folder,
                env=env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr,
            )  # fmt: skip
            try:
                status = process.wait(RUN_SECONDS)
            except subprocess.TimeoutExpired:
                raise CannotGenerate(f"{name} did not finish in {RUN_SECONDS} seconds") from None
            finally:
                end_process(process)
            stdout.seek(0)
            stderr.seek(max(stderr.seek(0, os.SEEK_END) - MEGABYTE, 0))
            output, complaints = stdout.read(MAX_OUTPUT_BYTES + 1), stderr.read()
        if len(output) > MAX_OUTPUT_BYTES:
            raise CannotGenerate(f"{name} printed more than {MAX_OUTPUT_BYTES // MEGABYTE} MB")
        text = Document.decode(output).text.replace("\r\n", "\n")
        if status or not text.strip() or not text.startswith(self.first_line or ""):
            said = last_line(complaints if status else output) or last_line(output) or f"exit code {status}"
            raise CannotGenerate(f"{name} failed with onnx {version}: {printable(said)}")
        return text


def remembered_runs() -> list[str]:
    """Changes whenever a script has run anew, which can settle a file without a commit."""
    return [*_OUTPUTS.digests(), "failed:", *_FAILURES.digests()]


def _wheel_version(revision: Revision) -> str:
    """The wheel of a release or candidate also serves another commit that has the same op definitions."""
    onnx, upstream = revision.onnx, revision.history.upstream
    if onnx.tag:
        return onnx.version
    origin = wheel_commit(upstream, onnx, onnx.version)
    if origin is None:
        raise NoWheel(f"onnx {onnx.label} is no release, so no wheel matches it")
    ours, in_wheel = (upstream.repository.object_at(commit, "onnx/defs") for commit in (onnx.commit, origin))
    if not ours or ours != in_wheel:
        raise NoWheel(f"onnx {onnx.label} has other op definitions than the wheel of {onnx.version}")
    return onnx.version


def _interpreter(version: str) -> Interpreter:
    if version == metadata.version("onnx"):
        return Interpreter()
    try:
        return install_onnx(version)
    except (UsageError, ServiceError) as error:
        reason = error.reason if isinstance(error, InstallError) else error.cause
        raise NoWheel(f"the wheel of onnx {version} cannot be installed: {reason.rstrip('.')}") from error


def _digest(*parts: object) -> str:
    """Receipts in commit trailers hold it, so it must never change."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def draft_by_running(history: History, path: str, inputs: Sequence[str], make: Callable[[], Draft]) -> Draft:
    """What `make` gives. It is not called if git shows that the file was generated from these inputs."""
    tip, base = history.tip, history.base

    def receipt(revision: Revision, text: str) -> str:
        sources = revision.read(revision.snapshot.glob(*inputs)).values()
        pinned = revision.snapshot.gitlink(history.playbook.submodule)
        return _digest(path, pinned, [source.text for source in sources], text)

    def is_unchanged_since(revision: Revision) -> bool:
        return revision.identity(path) is not None and receipt(revision, revision.text(path)) == current

    saved = tip.text(path)
    current = receipt(tip, saved)
    writer = next(iter(history.writers(path, tip.snapshot.commit, most=1)), base)
    is_from_base = is_unchanged_since(base)
    if is_from_base and writer.snapshot.gitlink(history.playbook.submodule) == tip.pinned:
        return Draft(saved)
    trailer = f"{RECEIPT_TRAILER}: {current}"
    if commits_mentioning(history.repository, [trailer], [tip.snapshot.commit], [base.snapshot.commit]):
        return Draft(saved)
    unchecked = ""
    if is_from_base:
        unchecked = "not checked; the base branch has it so"
    elif is_unchanged_since(writer):
        unchecked = "not checked; a person wrote it"
    try:
        made = make()
    except NotRun as waiting:
        left = (waiting.failure,) if waiting.failure and not unchecked else ()
        return Draft(saved, unchecked, left, to_run=waiting.what, is_known=bool(unchecked))
    except NoWheel:
        if unchecked:
            return Draft(saved, unchecked)
        raise
    return replace(made, receipt=receipt(tip, made.text))


def draft_printed_file(history: History, path: str, rule: FileRule) -> Draft:
    """A file that one of the project's own Python scripts prints, given the right onnx."""
    saved = history.tip.text(path)

    def printed(revision: Revision) -> str:
        sources = {file.path: file.text for file in revision.matching(rule.inputs)}
        description = f"the checkout's own code, {next(iter(sources))},"
        return Script(description, sources, rule.arguments, saved.partition("\n")[0]).output(revision)

    def make() -> Draft:
        wanted = printed(history.tip)
        if wanted == saved:
            return Draft(saved)
        history.require_reproduced(path, saved, printed, first_difference)
        return Draft(wanted, f"as {rule.inputs[0]} prints it with onnx {history.tip.onnx.version}")

    return draft_by_running(history, path, rule.inputs, make)
