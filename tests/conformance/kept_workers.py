"""Importing onnxruntime or onnx costs far more than a test does, so the tests share the real workers."""

import tempfile
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest

from orchestrator.conformance import pool
from orchestrator.conformance.process import Worker
from orchestrator.upstream.cases.interpreter import Interpreter

_IDLE = defaultdict(list)


@pytest.fixture(autouse=True, scope="module")
def kept_workers(pytestconfig, _own_environment):
    """Import it into a conftest.py. A worker of the tool's own Python then outlives its run."""

    def lend(interpreter, role, folder, timeout, provider="cpu"):
        if (interpreter, provider) != (Interpreter(), "cpu"):
            return Worker(interpreter, role, folder, timeout, provider)
        idle = _IDLE[role, timeout]
        if not idle:
            own_folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            idle.append(Worker(interpreter, role, Path(own_folder.name), timeout))
            for step in (own_folder.cleanup, idle[0].release, idle[0].stop):  # they run in reverse
                pytestconfig.add_cleanup(step)
        worker = idle.pop()
        return SimpleNamespace(
            about=worker.about, run=worker.run, stop=lambda: None, release=lambda: idle.append(worker)
        )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pool, "Worker", lend)
        yield
