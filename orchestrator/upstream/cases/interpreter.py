"""Runs one of the tool's standalone scripts in an interpreter that need not have the tool."""

import io
import os
import pickle
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from orchestrator.errors import UsageError
from orchestrator.upstream.trust import allowed_environment

# Unlike `python script.py`, this keeps the script's neighbours off the import path.
_RUN_SCRIPT = "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"


@dataclass(frozen=True)
class Interpreter:
    python: str = sys.executable
    packages: Path | None = None
    """A folder that is searched before the interpreter's own packages."""
    overlay: Path | None = None
    """A folder that is searched even before `packages`."""

    @classmethod
    def all_named(cls, onnx_pythons: Iterable[str] | None) -> tuple["Interpreter", ...]:
        return tuple(cls.named(path, "--onnx-python") for path in onnx_pythons or ())

    @classmethod
    def named(cls, given: str | None, option: str) -> "Interpreter":
        """A path, a command on the PATH or a virtual environment's folder. None is the tool's own."""
        if given is None:
            return cls()
        path = Path(given.strip()).expanduser()
        candidates = [path / "bin" / "python", path / "Scripts" / "python.exe"] if path.is_dir() else []
        for candidate in (*map(str, candidates), given.strip(), str(path)):
            if found := shutil.which(candidate):
                # Not resolved: a virtual environment's python is a link that leads out of it.
                return cls(str(Path(found).absolute()))
        raise UsageError(
            f"{option} {given} is not a program that can be run.",
            "Give the path of a Python interpreter, or the folder of a virtual environment.",
        )

    def command(self, script: Path, *arguments: str) -> list[str]:
        """To be run in an empty folder, since the working directory is searched for imports."""
        return [self.python, "-c", _RUN_SCRIPT, str(script), *arguments]

    def environment(self) -> dict[str, str]:
        env = allowed_environment()
        # "." would be the checkout, whose `onnxruntime` folder holds sources and no runtime.
        inherited = [Path(entry) for entry in env.pop("PYTHONPATH", "").split(os.pathsep)]
        folders = (self.overlay, self.packages, *inherited)
        search = [folder.absolute() for folder in folders if folder and folder != Path()]
        if search:
            env["PYTHONPATH"] = os.pathsep.join(map(str, search))
        # The cases are tiny, so a pool of threads costs more to start than it saves.
        return {"OPENBLAS_NUM_THREADS": "1", **env}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"{module}.{name} is not plain data")


def load_plain(data: bytes) -> Any:
    """What a script pickled. Only built-in values are accepted, so reading runs no code."""
    return _PlainUnpickler(io.BytesIO(data)).load()


def last_line(output: bytes) -> str:
    """Where Python puts the reason for giving up."""
    lines = output.decode("utf-8", "replace").strip().splitlines()
    return lines[-1].strip()[:300].rstrip(".") if lines else ""
