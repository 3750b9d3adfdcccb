"""Which build an onnxruntime is: by its files, and by the commit and version that it reports."""

import subprocess
import sys
import tempfile
from importlib.machinery import PathFinder
from pathlib import Path

from packaging.version import InvalidVersion, Version

from orchestrator.cache import digest_of
from orchestrator.conformance.model import Runtime
from orchestrator.conformance.provenance import Build
from orchestrator.git import Snapshot
from orchestrator.git.merging import changed_paths
from orchestrator.project import Project
from orchestrator.upstream.cases.interpreter import Interpreter

_SECONDS = 60
_PRINT_ITS_PLACE = (
    "import importlib.util, sys; "
    "sys.stdout.buffer.write(b'\\n' + importlib.util.find_spec('onnxruntime').origin.encode())"
)


def runtime_files(interpreter: Interpreter) -> str | None:
    """A digest that changes with each install or build. None if the interpreter has no onnxruntime."""
    module = _own_module() if interpreter == Interpreter() else _module_of(interpreter)
    return None if module is None else digest_of_runtime(module.parent)


def digest_of_runtime(package: Path) -> str:
    """A rebuild keeps its version and its commit, so only the files tell it apart."""
    files = sorted(filter(Path.is_file, [*package.glob("*.py"), *package.glob("capi/*")]))
    return digest_of([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def _own_module() -> Path | None:
    # The current folder can be the checkout, whose `onnxruntime` folder holds sources and no runtime.
    folders = [folder for folder in sys.path if Path(folder).absolute() != Path.cwd()]
    spec = PathFinder.find_spec("onnxruntime", folders)
    return Path(spec.origin) if spec and spec.origin else None


def _module_of(interpreter: Interpreter) -> Path | None:
    with tempfile.TemporaryDirectory(prefix="integrate-", ignore_cleanup_errors=True) as empty:
        try:
            found = subprocess.run(
                [interpreter.python, "-c", _PRINT_ITS_PLACE], cwd=empty, env=interpreter.environment(),
                stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=True,
            )  # fmt: skip
        except (OSError, subprocess.SubprocessError):
            return None
    # A start-up hook of the environment may have printed something first.
    module = Path(found.stdout.rpartition(b"\n")[2].decode("utf-8", "replace"))
    return module if module.is_file() else None


def compare_with_checkout(runtime: Runtime, project: Project | None) -> Build:
    if project is None:
        return "no-checkout"
    repository, rules = project.repository, project.playbook.conformance
    head = repository.head()
    if built := runtime.commit and repository.commit_of(runtime.commit):
        # Committing what --write wrote calls for no new build.
        if changed_paths(repository, built, head) <= {*rules.written_files}:
            return "branch"
        if repository.is_ancestor(built, head):
            return "older"
    version = Snapshot(repository, head).text(rules.version_file) if rules.version_file else None
    if _is_older(runtime.version, version or ""):
        return "older"
    return "other" if runtime.commit else "unknown"


def _is_older(version: str, other: str) -> bool:
    try:
        return Version(version).release < Version(other).release
    except InvalidVersion:
        return False
