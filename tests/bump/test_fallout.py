"""What a bump breaks besides pins, as the commands show it."""

from tests.bump.sample_project import REQUIREMENTS, todo_ids
from tests.support.repos import SUBMODULE, commit, git

NODE = "onnx/backend/test/data/node"
USES = {"tools/a.py": "from onnx.mapping import A\n", "ci.yml": f"script: run {SUBMODULE}/{NODE}\n"}


def pin(project, version, files):
    commit(
        project.repo,
        {REQUIREMENTS: f"onnx=={version}\n"},
        "Pin",
        {SUBMODULE: project.release(version, files)},
    )
    git(project.repo, "push", "-q", "origin", "HEAD")


def proto(*types):
    values = "".join(f"{name} = {number};" for number, name in enumerate(("UNDEFINED", "FLOAT", *types)))
    return {"onnx/onnx.in.proto": f"enum DataType {{ {values} }}"}


def todo(result, start):
    return [item for item in result["todo"] if item["id"].startswith(start)]


def test_a_removal_is_on_the_checklist_and_in_the_check_until_its_use_is_gone(project):
    pin(project, "1.15.1", {"onnx/mapping.py": "A = 1\n", "onnx/backend/test/data/simple/a": ""})
    commit(project.repo, USES)
    project.release(files={"onnx/mapping.py": None, f"{NODE}/test_abs/model.onnx": None})
    bare = project.repo.parent / "bare.toml"
    bare.write_text(f'submodule = "{SUBMODULE}"\n', encoding="utf-8")

    assert len(project.bump("rel-1.16.0", "--dry-run", "--playbook", bare)["removed"]) == 2
    result = project.bump()

    assert [(removal["kind"], removal["name"], removal["uses"]) for removal in result["removed"]] == [
        ("path", NODE, [{"path": "ci.yml", "line": 1}]),
        ("python", "onnx.mapping", [{"path": "tools/a.py", "line": 1}]),
    ]
    assert todo_ids(result)[:2] == [f"removed-path-{NODE}", "removed-python-onnx.mapping"]
    assert "tools/a.py:1" in result["todo"][1]["detail"]
    assert project.run("check", "--json").json["removed"] == result["removed"]

    commit(project.repo, {"tools/a.py": "import onnx\n"})
    assert [item["id"] for item in todo(project.bump(), "removed-")] == [f"removed-path-{NODE}"]


def test_the_check_warns_of_a_use_that_has_been_stale_for_some_releases(project):
    pin(project, "1.16.0", {"onnx/mapping.py": "A = 1\n"})
    commit(project.repo, USES)
    pin(project, "1.17.0", {"onnx/mapping.py": None})
    pin(project, "1.18.0", {})

    warnings = project.run("check", "--json", expect=1).json["warnings"]

    assert [(found["path"], found["line"]) for found in warnings if "onnx.mapping" in found["message"]] == [
        ("tools/a.py", 1)
    ]


def test_a_clone_of_onnx_that_lacks_files_is_no_all_clear(project):
    pin(project, "1.15.1", {"onnx/common/a.h": "#define ONNX_A\n"})
    commit(project.repo, {"a.cc": "ONNX_A\n"})
    blob = git(project.onnx, "rev-parse", "HEAD:onnx/common/a.h")
    project.release(files={"onnx/common/a.h": None})
    lost = project.onnx / ".git" / "objects" / blob[:2] / blob[2:]
    lost.chmod(0o600)
    lost.unlink()

    assert "removed-not-checked" in todo_ids(project.bump())
    assert SUBMODULE in [found["path"] for found in project.run("check", "--json").json["warnings"]]


def test_new_element_types_name_the_lists_that_lack_them(project):
    pin(project, "1.15.1", proto("INT4", "INT2", "NEVER_ADDED"))
    lists = {
        "include/api.h": "TYPE_FLOAT,\nTYPE_INT2,\n",
        "Types.cs": "Float,\nInt2,\n",
        "older.py": "T.FLOAT, T.INT4\n",
        "kernel.cu": "int2 a; float b;\n// FLOAT or INT2\n",
    }
    commit(project.repo, lists)
    project.release(files=proto("INT4", "INT2", "NEVER_ADDED", "FLOAT6"))

    (item,) = todo(project.bump(), "element-types-")

    assert "float6" in item["title"]
    assert item["detail"].endswith(": include/api.h:2, Types.cs:2.")

    commit(
        project.repo,
        {"include/api.h": "TYPE_FLOAT, TYPE_INT2, TYPE_FLOAT6", "Types.cs": "Float, Int2, Float6"},
    )
    assert todo(project.bump(), "element-types-") == []


def test_an_onnx_with_no_version_is_listed_where_ci_installs_it(project):
    job = "tools/ci_build/job.yml"
    commands = (
        "# pip install onnx\npip install onnxruntime onnx-mlir && cd onnx\npip3 install a \\\n  onnx b\n"
    )
    bare = "pytest\r\nonnx  # any\r\nonnxscript\r\n"
    commit(project.repo, {REQUIREMENTS: bare, job: commands, "docs/requirements.txt": bare})
    project.release()

    misses = [miss for miss in project.bump()["near_misses"] if "no version" in miss["reason"]]

    assert [(miss["path"], miss["line"]) for miss in misses] == [(REQUIREMENTS, 2), (job, 4)]
