"""The demo, and the commands that it tells people to try."""

import shlex
from pathlib import Path

import onnxruntime
from onnx import defs

from tests.support.cli import integrate
from tests.support.repos import git


def test_the_demo_runs_real_tests_and_its_next_commands_lead_to_green(tmp_path, monkeypatch):
    demo = integrate("demo", "--dir", "my démo", "--json", expect=0)

    newest = defs.onnx_opset_version()
    schemas = [
        it for it in defs.get_all_schemas_with_history() if (it.domain, it.since_version) == ("", newest)
    ]
    assert {op["name"] for op in demo.json["ops"]["ops"] if op["domain"] == "ai.onnx"} == {
        it.name for it in schemas
    }
    assert demo.json["pipelines"][0]["state"] == "passed"
    assert demo.json["pipelines"][0]["tested"]["runtime_version"] == onnxruntime.__version__
    assert demo.json["pipelines"][0]["note"].startswith("advice only: ")
    assert demo.json["pipelines"][0]["is_advice"]
    assert any("node tests" in line for line in demo.json["answer"]["tested"])
    assert [file["status"] for file in demo.json["generate"]["files"]] == ["written"]
    assert "This is a sample" in demo.stderr
    assert Path(demo.json["report"]).is_file()

    monkeypatch.chdir(demo.json["checkout"])
    suggested = [
        shlex.split(line) for line in demo.stderr.partition("Next: ")[2].splitlines() if line[:2] == "  "
    ]
    for program, *words in suggested[1:]:
        assert git(".", *words) if program == "git" else integrate(*words).code in (0, 1)
    assert integrate("status", "--json", expect=0).json["state"] == "green"


def test_a_folder_with_files_is_left_alone(tmp_path):
    (tmp_path / "mine.txt").touch()

    assert "not an empty folder" in integrate("demo", "--dir", tmp_path, expect=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
