"""`integrate generate`, and the step in `integrate REF`, `status` and `check`."""

import codecs
from pathlib import Path

import pytest

from orchestrator.blocks.view import View
from orchestrator.errors import UsageError
from orchestrator.generate.summary import GeneratedFile, GenerateSummary
from orchestrator.playbook import load_playbook
from orchestrator.predict.model import Prediction
from tests.generate import sample_compiler
from tests.generate.checkout import statuses
from tests.generate.sample_runtime import (
    FILES,
    GENERATED,
    KERNEL_DOC,
    OP_LIST,
    RESOLVER,
    WEBGL_DOC,
    transposes,
)  # fmt: skip
from tests.kernels.runtime import FLOAT

RELEASED_PLAYBOOK = Path(__file__).parents[1] / "formats/v1/onnxruntime.toml"


def test_whole_job_writes_the_files_and_the_checklist_keeps_only_what_needs_a_person(runtime):
    project = runtime()
    result = project.run("v1.18.0", "--json", "--no-wait").json
    assert statuses(result["generate"]) == dict.fromkeys(GENERATED, "written")
    assert "|||[21, 22]|**T** = tensor(float)|" in project.read(KERNEL_DOC)
    assert result["checklist"] == result["bump"]["todo"] == []
    steps = project.git("log", "--reverse", "--format=%(trailers:key=Onnx-Integrate,valueonly)", "main..")
    assert steps.split()[::2] == ["bump", "kernels", "generate"]
    assert "fails" not in project.git("log", "--format=%B", "main..")

    project.commit(transposes((21, 22), (23, None, FLOAT.replace("float", "double"))))
    [todo] = project.run("status", "--json").json["checklist"]
    assert "Transpose on CPU" in todo["detail"] and "constraints edited" in todo["detail"]
    result = project.generate()
    assert (result["commit"], statuses(result)[KERNEL_DOC]) == (None, "manual")
    project.commit(transposes((21, 22), (23, 23), (24, None, FLOAT.replace("float", "bool"))))
    assert project.generate("--dry-run")["todo"][0]["id"] != todo["id"]


def test_whole_job_predicts_once_for_the_plan_and_the_report(runtime, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "orchestrator.predict.step.predict", lambda tests, *_: calls.append(tests) or Prediction()
    )
    runtime().run("v1.18.0", "--no-wait")
    assert len(calls) == 1


def test_hand_made_bump_is_stale_in_check_until_it_is_generated_once(runtime):
    project = runtime()
    assert project.run("check", "--json").json["warnings"] == []
    project.git("switch", "-c", "mine")
    bumped = project.commit(transposes((21, 22), (23,)), onnx="v1.18.0")
    warnings = project.run("check", "--json").json["warnings"]
    assert [it["path"] for it in warnings if "is stale" in it["message"]] == list(GENERATED)

    dry = project.generate("--dry-run")
    assert (dry["commit"], project.git("rev-parse", "HEAD")) == (None, bumped)
    assert '+    OpIdentifierWithStringViews{kOnnxDomain, "Transpose", 23},' in dry["diff"]
    first, second = project.generate(), project.generate()
    assert (statuses(first), first["branch"]) == (statuses(dry), "integrate/onnx-1.18.0")
    assert (statuses(second), second["commit"]) == (dict.fromkeys(GENERATED, "current"), None)
    assert project.run("check", "--json").json["warnings"] == []


def test_status_calls_for_the_step_after_bump_alone(runtime):
    project = runtime()
    project.run("bump", "v1.18.0")
    files = project.run("status", "--json").json["generate"]["files"]
    assert {(file["status"], file["stale"]) for file in files} == {("manual", True)}


def test_bump_lists_the_files_only_until_they_are_generated(runtime):
    project = runtime()
    assert "resolver-bytes" in [it["id"] for it in project.run("bump", "v1.18.0", "--json").json["todo"]]
    assert "then test the branch: integrate v1.18.0 " in " ".join(project.run("generate").text.split())
    assert project.run("bump", "v1.18.0", "--json").json["todo"] == []


def test_run_that_commits_nothing_takes_its_todo_off_the_checklist(compiler):
    def is_listed():
        return "op-definitions" in [it["id"] for it in project.run("status", "--json").json["checklist"]]

    project = compiler()
    project.run("bump", "v1.17.0")
    project.generate()
    project.edit(sample_compiler.SCRIPT, "import os", "# The same output.\nimport os")
    assert is_listed()
    assert project.generate()["commit"] is None
    assert not is_listed()


def test_files_keep_their_line_ends_and_byte_order_mark(runtime):
    def saved(text):
        return codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()

    project = runtime()
    project.commit(transposes((21, 22), (23,)), onnx="v1.18.0")
    expected = {path: saved(file.draft.text) for path, file in project.drafts().items()}
    project.commit({path: saved(project.read(path)) for path in FILES})
    assert {path: file.content for path, file in project.drafts().items()} == expected


def test_copy_of_the_released_playbook_generates_too_and_loses_its_todos(runtime):
    project = runtime()
    result = project.run("v1.18.0", "--json", "--no-wait", "--playbook", RELEASED_PLAYBOOK).json
    assert statuses(result["generate"]) == dict.fromkeys(GENERATED, "written")
    assert result["checklist"] == []


@pytest.mark.parametrize(
    ("dropped", "kept"), [("generate", []), ("generate.file.kernel-doc", [OP_LIST, RESOLVER, WEBGL_DOC])]
)
def test_playbook_can_leave_files_out(runtime, tmp_path, dropped, kept):
    playbook = tmp_path / "mine.toml"
    playbook.write_text(f'extends = "onnxruntime"\nreplace = ["{dropped}"]\n', encoding="utf-8")
    assert list(statuses(runtime().generate("--playbook", playbook))) == kept


def test_kernels_without_the_bump_are_refused(runtime):
    project = runtime()
    project.run("kernels", "v1.18.0")
    assert "integrate bump 1.18.0" in " ".join(project.run("generate", expect=2).text.split())


def test_plan_says_that_it_runs_the_checkouts_code_and_only_the_real_run_does(compiler, tmp_path):
    runs = tmp_path / "runs"
    script = sample_compiler.script("1.16.0", f"open({str(runs)!r}, 'w').close()")
    project = compiler({sample_compiler.SCRIPT: script})
    said = " ".join(project.run("v1.17.0", "--dry-run").text.split())
    assert all(words in said for words in ("checkout's own code", sample_compiler.SCRIPT, "with onnx 1.17.0"))
    project.run("bump", "v1.17.0")
    checklist = project.run("status", "--json").json["checklist"]
    assert [it["command"] for it in checklist if it["id"] == "op-definitions"] == ["integrate generate"]
    assert not runs.exists()

    result = project.run("v1.17.0", "--json", "--no-wait").json
    assert "ops of 1.17.0" in project.read(sample_compiler.OPS)
    assert [it["id"] for it in result["checklist"]] == ["dialect-docs"]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ('kind = "script"', "needs 'inputs'"),
        ('kind = "op-list"\narguments = ["--all"]', "'arguments' goes only with"),
        ('kind = "script"\ninputs = ["../outside.py"]', "must be a path inside the checkout"),
    ],
)
def test_bad_rule_is_explained(tmp_path, keys, complaint):
    playbook = tmp_path / "mine.toml"
    playbook.write_text(f'submodule = "onnx"\n[generate.file.a]\nfiles = ["a"]\n{keys}\n', encoding="utf-8")
    with pytest.raises(UsageError, match=complaint):
        load_playbook(str(playbook))


def test_a_file_with_nothing_to_say_is_called_up_to_date_only_in_the_json():
    summary = GenerateSummary(files=[GeneratedFile(path="ops.md", status="current")])

    assert summary.as_json()["files"][0]["reason"] == "up to date"
    assert "up to date" not in str(summary.describe(View()))
