"""The steps of an integration, in order. Each is the folder of that name: see docs/architecture.md."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

STEPS = ("bump", "kernels", "generate", "ops", "defer", "predict", "decide", "testdata", "preflight")


def modules(part: str) -> dict[str, ModuleType]:
    """One module of each step that has it: `rules`, `step` or `on_the_base`."""
    paths = {name: f"orchestrator.{name}.{part}" for name in STEPS}
    return {name: import_module(path) for name, path in paths.items() if find_spec(path)}
