"""The demo, and the commands that it tells people to try."""

from pathlib import Path

import onnxruntime
from onnx import defs

from tests.docs.json_keys import SHAPES
from tests.docs.json_shapes import differences, merged
from tests.support.cli import integrate, words_of
from tests.support.repos import git


def test_the_demo_runs_real_tests_from_the_first_command_to_finish(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "110")
    demo = integrate("demo", "--dir", "my démo", "--json", expect=0)

    newest = defs.onnx_opset_version()
    schemas = [
        it for it in defs.get_all_schemas_with_history() if (it.domain, it.since_version) == ("", newest)
    ]
    ops = [*demo.json["ops"]["ops"], *demo.json["ops"]["deferred"]]
    changed = {op["name"] for op in ops if (op["domain"], op["version"]) == ("ai.onnx", newest)}
    assert changed == {it.name for it in schemas}
    assert demo.json["pipelines"][0]["state"] == "passed"
    assert demo.json["pipelines"][0]["tested"]["runtime_version"] == onnxruntime.__version__
    assert demo.json["pipelines"][0]["note"].startswith("advice only: ")
    assert demo.json["pipelines"][0]["is_advice"]
    assert any("node tests" in line for line in demo.json["answer"]["tested"])
    assert [file["status"] for file in demo.json["generate"]["files"]] == ["written"]
    assert "This is a sample" in demo.stderr
    assert Path(demo.json["report"]).is_file()
    assert not [*differences(demo.json, merged(SHAPES["status"], SHAPES["demo"]))]

    lines = demo.stderr.splitlines()
    played = [words_of(line[2:])[0] for line in lines if line.startswith("$ integrate")]
    ref = demo.json["ref"]
    assert [word for word in played if word != "conformance"] == [ref, "decide", "refresh", ref, "finish"]
    assert len(lines) <= 180
    assert (demo.json["state"], demo.json["decide"]["decisions"]) == ("green", [])
    assert "pytest>=8" in git(demo.json["checkout"], "show", "HEAD:onnxruntime/test/python/requirements.txt")
    finished = tmp_path / "my démo" / "merged" / Path(demo.json["report"]).relative_to(demo.json["checkout"])
    assert "Merged: ONNX" in finished.read_text(encoding="utf-8")

    monkeypatch.chdir(demo.json["checkout"])
    for line in demo.stderr.partition("Try these")[2].splitlines():
        if line.startswith("  integrate "):
            integrate(*words_of(line), expect=0)
    assert integrate("status", "--json", expect=0).json["merge"]["stage"] == "open"


def test_a_folder_with_files_is_left_alone(tmp_path):
    (tmp_path / "mine.txt").touch()

    assert "not an empty folder" in integrate("demo", "--dir", tmp_path, expect=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
