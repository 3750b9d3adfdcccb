"""Tells one installed onnxruntime from another by its files, without loading it."""

import subprocess
import sys
import tempfile
from importlib.machinery import PathFinder
from pathlib import Path

from orchestrator.cache import digest_of
from orchestrator.upstream.cases.interpreter import Interpreter

_SECONDS = 60
_PRINT_ITS_PLACE = (
    "import importlib.util, sys; "
    "sys.stdout.buffer.write(b'\\n' + importlib.util.find_spec('onnxruntime').origin.encode())"
)


def runtime_files(interpreter: Interpreter) -> str | None:
    """A digest that changes with each install or build. None if the interpreter has no onnxruntime."""
    module = _own_module() if interpreter == Interpreter() else _module_of(interpreter)
    if module is None:
        return None
    files = sorted(filter(Path.is_file, [module, *module.parent.glob("capi/*")]))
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
