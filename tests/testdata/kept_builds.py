"""Each build of node tests imports onnx anew, so the tests share the builds of equal wheels."""

import pytest

from orchestrator.upstream.cases import building

_ANSWERS = {}


@pytest.fixture(autouse=True)
def kept_builds(monkeypatch):
    """Import it into a conftest.py. The generator then runs once for each content of an installed onnx."""
    generate = building._generate

    def generate_once(interpreter, arguments, processes=1):
        folder = interpreter.overlay or interpreter.packages
        if folder is None:
            return generate(interpreter, arguments)
        sources = sorted((path.relative_to(folder), path.read_bytes()) for path in folder.rglob("*.py"))
        key = (*arguments, *sources)
        if key not in _ANSWERS:
            _ANSWERS[key] = generate(interpreter, arguments)
        return _ANSWERS[key] | ({"folder": str(folder / "onnx")} if arguments == ["describe"] else {})

    monkeypatch.setattr(building, "_generate", generate_once)
