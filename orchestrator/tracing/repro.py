"""Writes a stand-alone reproduction of each failure. It only ever adds folders."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from orchestrator.conformance.job import Report
from orchestrator.conformance.model import Cause, Result
from orchestrator.errors import UsageError
from orchestrator.failure_kinds import Owner
from orchestrator.files import remove_folder
from orchestrator.upstream.cases.content import DataFile
from orchestrator.upstream.cases.tree import MODEL, write_files

SCRIPT = "repro.py"
_TEMPLATE = Path(__file__).with_name("repro_script.py")
_NO_SETTINGS = "SETTINGS: dict[str, Any] = {}"
_LONGEST_NAME = 100
_NOISE = 1e-5


def require_folder(folder: Path) -> None:
    """Before the tests run, so that a wrong path costs no run."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise UsageError(f"{existing} is not a folder.", "Give --repro a folder, or a new name.")


def write_reproductions(
    report: Report, folder: Path, timeout: float, *, dry_run: bool, hidden: Sequence[Result] = ()
) -> dict[str, Path]:
    """The folder of each failing test. `hidden` are failures of tests that the branch skips."""
    failures = [result for result in (*report.results, *hidden) if result.outcome == "fail"]
    written = {}
    for result, test in zip(
        failures, report.runner.suite.tests(failure.test for failure in failures), strict=True
    ):
        files = {
            path: content for path, content in test.files.items() if path == MODEL or DataFile.named(path)
        }
        files[SCRIPT] = _script(report, result, timeout)
        written[test.name] = place(folder, safe_name(test.name), files, dry_run=dry_run)
    return written


def safe_name(test: str) -> str:
    """The prefix also rules out `..`, an option and the names that Windows reserves."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", test)[:_LONGEST_NAME]
    return name if name.startswith("test_") else f"test_{name}"


def place(parent: Path, name: str, files: Mapping[str, bytes], *, dry_run: bool = False) -> Path:
    """In the folder of that name if it is free or holds just these already, else in `name.2`, and so on."""
    folders = (parent / (name if number == 1 else f"{name}.{number}") for number in count(1))
    folder = next(path for path in folders if not (path.exists() or path.is_symlink()) or _holds(path, files))
    if not dry_run and not folder.exists():
        folder.mkdir(parents=True)
        try:
            write_files(folder, files)
        except OSError:
            with suppress(OSError):
                remove_folder(folder)  # half a reproduction would mislead
            raise
    return folder


def _holds(folder: Path, files: Mapping[str, bytes]) -> bool:
    return all(
        (folder / path).is_file() and (folder / path).read_bytes() == content
        for path, content in files.items()
    )


def _script(report: Report, result: Result, timeout: float) -> bytes:
    tolerance = report.runner.tolerance_of(result.test)
    settings = {
        "test": result.test,
        "onnx": report.tested.substitute or report.onnx.label,
        "runtime": report.tested.runtime,
        "provider": report.tested.provider,
        "no_node_on_cpu": result.cause is Cause.CPU_FALLBACK,
        "rtol": tolerance.rtol,
        "atol": tolerance.atol,
        # ONNX's bug is gone once only rounding is left.
        "noise": _NOISE if result.owner is Owner.ONNX else 0,
        "seconds": timeout,
    }
    entries = "".join(f"    {key!a}: {value!a},\n" for key, value in settings.items())
    return _TEMPLATE.read_text(encoding="utf-8").replace(_NO_SETTINGS, f"SETTINGS = {{\n{entries}}}").encode()
