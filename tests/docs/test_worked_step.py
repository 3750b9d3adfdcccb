"""The step that the architecture page adds works as the page says."""

import sys
from pathlib import Path

import orchestrator
from orchestrator import registry
from tests.docs.test_manual import blocks
from tests.integration.conftest import shared_onnx, world
from tests.support.repos import commit, git

__all__ = ["shared_onnx", "world"]


def test_a_new_step_needs_only_its_folder_and_its_name(world, tmp_path, monkeypatch):
    [source] = blocks("architecture.md", "python")
    (tmp_path / "notice").mkdir()
    (tmp_path / "notice" / "__init__.py").touch()
    (tmp_path / "notice" / "step.py").write_text(source, encoding="utf-8")
    monkeypatch.setattr(orchestrator, "__path__", [*orchestrator.__path__, str(tmp_path)])
    monkeypatch.setattr(registry, "STEPS", (*registry.STEPS, "notice"))
    commit(world.repo, {"NOTICE": "Built with onnx 1.11.0\n"})
    try:
        done = world.start().json
        assert git(world.repo, "show", "HEAD:NOTICE") == "Built with onnx 1.12.0"
        commit(world.repo, {"NOTICE": "Built with love\n"})
        undone = world.run("report").json
    finally:
        for name in ("orchestrator.notice", "orchestrator.notice.step"):
            sys.modules.pop(name, None)

    assert (done["notice"]["is_current"], undone["notice"]["is_current"]) == (True, False)
    assert "notice" in [item["kind"] for item in undone["open"]]
    assert "<summary>Notice" in Path(undone["report"]).read_text(encoding="utf-8")
