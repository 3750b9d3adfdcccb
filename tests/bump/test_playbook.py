from pathlib import Path

import pytest

from orchestrator import patterns
from orchestrator.errors import UsageError
from orchestrator.playbook import load_playbook
from tests.bump.sample_project import CAP, REQUIREMENTS, schema_header, todo_ids
from tests.ops.samples import Op, docs
from tests.support.repos import checkout, commit, git

LISTED_OPS = "onnxruntime/core/optimizer/layout_transformation_potentially_added_ops.h"
PROTO, NODE = "onnx/onnx.in.proto", "onnx/backend/test/data/node"


NEW_OPSET = {"onnx/defs/schema.h": schema_header(21)}
DOCS = ["operator-kernels-doc", "web-operators-doc"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({PROTO: "// A remark.\nmessage Model {\n  int64 ir_version = 1;\n}\n"}, []),
        ({PROTO: "message Model { int64 ir_version = 1; string name = 2; }\n"}, ["onnxml-cs"]),
        ({f"{NODE}/test_dft/model.onnx": "dft"}, ["deploy-test-data"]),
        ({f"{NODE}/test_abs/model.onnx": None}, ["deploy-test-data", "node-tests-removed"]),
        ({**NEW_OPSET, **docs([Op("Abs", 21), Op("Transpose", 13)])}, DOCS),
        ({**NEW_OPSET, **docs([Op("Transpose", 21)])}, [*DOCS, "resolver-bytes"]),
        ({"onnx/defs/schema.h": schema_header(20, released=19)}, ["unreleased-opset"]),
    ],
)
def test_a_manual_step_is_listed_only_when_the_bump_calls_for_it(project, change, expected):
    generated = ["docs/OperatorKernels.md", "js/web/docs/webgl-operators.md", "csharp/test/Common/OnnxMl.cs"]
    commit(project.repo, {**dict.fromkeys(generated, ""), LISTED_OPS: '{kOnnxDomain, "Transpose", 13},'})
    project.release(files=change)

    result = project.bump("rel-1.16.0", "--dry-run")

    assert todo_ids(result) == expected
    assert all(todo["command"] for todo in result["todo"])
    assert ("Transpose-21" in str(result["todo"])) == ("resolver-bytes" in expected)


def test_a_users_playbook_amends_the_built_in_one(project):
    playbook = project.playbook(
        f'[bump.pins.ci]\nexclude = ["{REQUIREMENTS}"]\n'
        '[bump.todo.announce]\nif_onnx_changed = ["onnx/*.cc"]\ntitle = "Announce {version} in ${CHANNEL}"\n'
    )
    project.release(files={"onnx/checker.cc": "new"})

    result = project.bump("rel-1.16.0", *playbook)

    assert REQUIREMENTS not in result["changed"]
    assert [todo["title"] for todo in result["todo"]] == ["Announce 1.16.0 in ${CHANNEL}"]


PIN = '[bump.pins.mine]\nkind = "pattern"\nfiles = ["x"]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[bump.pins.ci]\nfiles = ["../outside.txt"]', "inside the checkout"),
        ('[bump.patches.cmake]\nlisted_in = ".git/config"', "inside the checkout"),
        ("[bump.pins.ci]\nexlude = []", "Did you mean 'exclude'?"),
        (PIN, "go together"),
        (f"{PIN}pattern = '('", "not a regular expression"),
        (f"{PIN}pattern = 'onnx'", "needs a group"),
        (f"{PIN}pattern = '(?P<verison>.)'", "'verison' is none of"),
        (f"{PIN}pattern = '(?P<version>(a{{900}}){{900}}){{900}}'", "more than 1000 times"),
        ('[bump.todo.mine]\ntitle = "{verison}"', "Did you mean 'version'?"),
    ],
)
def test_a_wrong_playbook_is_explained(text, message):
    Path("mine.toml").write_text(f'extends = "onnxruntime"\n{text}', encoding="utf-8")

    with pytest.raises(UsageError) as refusal:
        load_playbook("mine.toml")

    assert message in str(refusal.value)


@pytest.mark.parametrize("pattern", [r"^onnx: (?P<version>.+)$", r"\[onnx\]\nonnx: (?P<version>\S+)$"])
def test_a_pattern_means_the_same_in_a_file_saved_on_windows(project, pattern):
    saved = "\r\n\r\n[onnx]\r\nonnx: {}\r\nlast\r\n"
    commit(project.repo, {"x": saved.format("1.15.0")})
    project.release()

    project.bump("rel-1.16.0", *project.playbook(f"{PIN}pattern = '{pattern}'"))

    assert (project.repo / "x").read_bytes() == saved.format("1.16.0").encode()


def test_an_archive_that_is_named_after_a_version_waits_for_the_release(project):
    commit(project.repo, {"x": "v1.15.0.zip 0123\n"})
    project.release("1.16.0rc1", tag=False)
    playbook = project.playbook(f"{PIN}pattern = 'v(?P<version>.+).zip (?P<zip_sha1>.+)'")

    result = project.bump("rel-1.16.0", *playbook)

    assert "x" not in result["changed"] and "x:1" in result["todo"][0]["detail"]


def test_a_rule_that_no_longer_finds_its_value_is_reported(project):
    commit(project.repo, {CAP: "constexpr int64_t kNewestOpset = 20;\n"})
    project.release(files=NEW_OPSET)

    note = project.bump()["notes"][-1]
    assert "bump.caps.transpose-optimizer finds nothing" in note and CAP in note
    assert project.run("check", "--json").json["warnings"][-1]["path"] == CAP


def test_a_pattern_that_would_run_for_ever_is_stopped(project, monkeypatch):
    monkeypatch.setattr(patterns, "PATTERN_SECONDS", 0.1)
    commit(project.repo, {"x": "a" * 5000 + "!"})
    playbook = project.playbook(f"{PIN}pattern = '(?P<version>(a|aa)+)$'")

    assert "bump.pins.mine took more than" in project.run("check", *playbook, expect=2).stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [("onnx==1.0 " * 100_000, "more than 1000 pins"), ("\n" * 5_000_000, "limit of 4 MB")],
    ids=["pins", "bytes"],
)
def test_a_file_past_the_limits_is_refused(project, content, message):
    commit(project.repo, {REQUIREMENTS: content})

    assert message in project.run("check", expect=2).stderr


def test_nothing_is_written_through_a_link(project, tmp_path):
    outside = tmp_path / "outside.txt"
    outside.write_text("onnx==1.15.0\n", encoding="utf-8")
    (project.repo / REQUIREMENTS).unlink()
    try:
        (project.repo / REQUIREMENTS).symlink_to(outside)
    except OSError:
        pytest.skip("this user cannot make links")
    git(project.repo, "commit", "-qam", "Link")
    project.release()

    assert REQUIREMENTS not in project.bump()["changed"]
    assert outside.read_text(encoding="utf-8") == "onnx==1.15.0\n"


def test_the_example_playbook_moves_a_readme(project, tmp_path):
    example = Path(__file__).parents[2] / "docs" / "examples" / "onnx-tensorrt.toml"
    readme = "It supports ONNX release {0}.\n\n    pip install onnx=={0}\n"
    project.repo = checkout(
        tmp_path / "parser", project.pinned, {"README.md": readme.format("1.15.0")}, "third_party/onnx"
    )
    project.release()

    project.bump("rel-1.16.0", "--playbook", example)

    assert project.read("README.md") == readme.format("1.16.0")
