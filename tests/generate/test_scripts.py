"""onnx-mlir's files: those that its own script prints, and the list of test names."""

import re
import shutil

import pytest

from orchestrator.generate import running
from tests.generate.checkout import statuses
from tests.generate.sample_compiler import (
    BACKEND,
    BANNER,
    BUILD_TABLE,
    GENERATORS,
    NAMES,
    OPS,
    SCRIPT,
    cache_wheels,
    names,
    script,
)
from tests.support.wheels import open_index, publish_onnx

NEW_OPS = f"{BANNER}ops of 1.17.0\n"


def test_script_runs_only_when_it_is_to_be_committed_and_only_once(compiler, tmp_path):
    project, runs = compiler(), tmp_path / "runs"
    project.bump_by_hand("1.17.0", more=f"open({str(runs)!r}, 'a').write('x')")
    dry = project.run("generate", "--dry-run")
    assert all(words in " ".join(dry.text.split()) for words in ("Would run", SCRIPT, "with onnx 1.17.0"))
    warnings = project.run("check", "--json").json["warnings"]
    assert {it["path"] for it in warnings if "stale" in it["message"]} == {OPS, BUILD_TABLE, NAMES}
    assert not runs.exists()

    assert statuses(project.generate()) == {OPS: "written", BUILD_TABLE: "current", NAMES: "written"}
    assert (project.read(OPS), project.git("status", "--porcelain")) == (NEW_OPS, "")
    shutil.rmtree(tmp_path / "cache")  # as in another clone
    again = project.generate()
    assert (again["commit"], set(statuses(again).values()), runs.read_bytes()) == (None, {"current"}, b"xx")


def test_script_runs_with_the_wheel_of_a_candidate(compiler):
    project = compiler()
    cache_wheels("1.23.0rc1")
    project.bump_by_hand("1.23.0rc1", "candidate")
    assert project.draft(OPS, may_run=True).text == f"{BANNER}ops of 1.23.0rc1\n"


def test_script_gets_no_secret_and_runs_outside_the_checkout(compiler, monkeypatch):
    for name in ("GITHUB_TOKEN", "AZURE_CLIENT_SECRET"):
        monkeypatch.setenv(name, "a secret value")
    project = compiler()
    checks = "assert 'a secret value' not in os.environ.values()\nassert os.listdir() == ['utils']"
    project.bump_by_hand("1.17.0", more=checks)
    assert project.draft(OPS, may_run=True).text == NEW_OPS


@pytest.mark.parametrize(
    ("version", "ref", "more", "reason"),
    [
        ("1.16.0", "v1.17.0", "", "failed with onnx 1.17.0: version of expected onnx is 1.16.0"),
        ("1.17.0", None, "raise KeyError('Swish')", "failed with onnx 1.17.0: KeyError: 'Swish'"),
        ("1.18.0", "rel-1.18.0", "", "is no release"),
        ("1.23.0rc1", "after-the-candidate", "", "other op definitions"),
        ("1.18.1", None, "", "cannot be installed: ERROR"),
    ],
)
def test_failure_is_left_to_a_person_with_its_reason_also_afterwards(compiler, version, ref, more, reason):
    project = compiler({BUILD_TABLE: ""})
    project.commit({BUILD_TABLE: None})
    project.bump_by_hand(version, ref, more)
    for may_run in (True, False):
        file = project.drafts(may_run=may_run)[OPS]
        assert file.content is None
        assert reason in file.draft.left[0]


def test_script_that_hangs_is_stopped(compiler, monkeypatch):
    monkeypatch.setattr(running, "RUN_SECONDS", 0.2)
    project = compiler()
    project.bump_by_hand("1.17.0", more="import time; time.sleep(600)")
    assert project.draft(OPS, may_run=True).left == (f"{SCRIPT} did not finish in 0.2 seconds",)


def test_file_that_the_old_script_does_not_reproduce_is_kept(compiler):
    project = compiler({OPS: f"{BANNER}ops of 1.16.0\nand one by hand\n"})
    project.bump_by_hand("1.17.0")
    file = project.drafts(may_run=True)[OPS]
    assert file.content is None
    assert "line 3 differs" in file.draft.left[0]


def test_releases_wheel_serves_an_untagged_commit_with_the_same_ops(compiler):
    project = compiler()
    project.bump_by_hand("1.17.0", "same-ops")
    assert project.draft(OPS, may_run=True).text == NEW_OPS


def test_file_that_a_person_generated_without_a_wheel_is_no_todo(compiler):
    project = compiler()
    project.bump_by_hand("1.18.0", "rel-1.18.0")
    project.commit({OPS: f"{BANNER}ops of 1.18.0\n"})
    draft = project.draft(OPS)
    assert (draft.left, draft.note) == ((), "not checked; a person wrote it")


def test_file_follows_a_persons_later_edit_of_the_script(compiler):
    project = compiler()
    project.bump_by_hand("1.17.0")
    project.generate()
    project.commit({SCRIPT: script("1.17.0").replace("ops of", "more ops of")})
    assert statuses(project.generate())[OPS] == "written"
    assert project.read(OPS) == f"{BANNER}more ops of 1.17.0\n"


def test_names_are_onnxs_and_the_projects_own_in_the_runners_order(compiler):
    project = compiler(
        {"test/backend/onnxmlir_node_tests.py": 'text = """\ntest_onnxmlir_new\n(float x) => ()"""'}
    )
    project.bump_by_hand("1.17.0")
    expected = names("1.17.0", "add_bcast", "add", "onnxmlir_new", "onnxmlir_own", "xor")
    assert project.draft(NAMES).text == expected


def test_enabled_test_that_onnx_removed_is_a_todo(compiler):
    enabled = 'tests = {"test_add_cpu": {STATIC: {}}, "test_gone_cpu": {STATIC: {}}, "test_unused_cpu": {}}\n'
    project = compiler({BACKEND: enabled})
    project.bump_by_hand("1.17.0")
    todos = project.generate("--dry-run")["todo"]
    [todo] = todos
    assert (todo["id"], re.findall(r"test_\w+", todo["detail"])) == (f"generate-{BACKEND}", ["test_gone_cpu"])


def test_names_come_from_a_build_once_onnx_no_longer_stores_the_tests(compiler, tmp_path, monkeypatch):
    publish_onnx(open_index(tmp_path, monkeypatch), "1.23.0rc1", GENERATORS)
    project = compiler()
    project.bump_by_hand("1.23.0rc1", "main")
    assert "1.23.0rc1" in project.draft(NAMES).to_run
    assert project.draft(NAMES, may_run=True).text == names("1.23.0rc1", "built", "onnxmlir_own")


def test_list_with_a_name_from_nowhere_is_kept(compiler):
    project = compiler({NAMES: names("1.16.0", "add", "by_hand", "gone", "unused", "xor")})
    project.bump_by_hand("1.17.0")
    file = project.drafts()[NAMES]
    assert file.content is None
    assert "it differs at test_by_hand_cpu" in file.draft.left[0]
