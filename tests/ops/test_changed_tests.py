"""What onnx's changed tests tell the op report, and versions that come late."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from orchestrator.cpp.source import CppFile
from orchestrator.ops.enabled_tests import parse_enabled
from orchestrator.upstream.source import TEST_DATA
from tests.ops.samples import CPU, Op, by_label, docs, entry, table, world
from tests.support.repos import git, onnx_release
from tests.support.wheels import SCRIPTS, open_index, publish_onnx, script

GENERATORS = {"onnx/backend/test/case/node/abs.py": ""}


def case(name, op, given=1.0, expected=1.0, opset=13, **attributes):
    x, y = (helper.make_tensor_value_info(it, TensorProto.FLOAT, [1]) for it in "xy")
    graph = helper.make_graph([helper.make_node(op, ["x"], ["y"], **attributes)], name, [x], [y])
    files = {
        "model.onnx": helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]),
        "test_data_set_0/input_0.pb": numpy_helper.from_array(np.float32([given])),
        "test_data_set_0/output_0.pb": numpy_helper.from_array(np.float32([expected])),
    }
    return {f"{TEST_DATA}/node/{name}/{file}": it.SerializeToString() for file, it in files.items()}


def terminal(bump):
    return " ".join(bump.run("1.2.0").stdout.split())


CHANGES = {
    "Swapped": ({"mode": 2}, {"mode": 1, "expected": 2.0}),
    "Meant": ({}, {"expected": 2.0}),
    "Rounded": ({}, {"expected": 1.000001}),
    "Refed": ({}, {"given": 2.0, "expected": 2.0}),
    "Retuned": ({"alpha": 1}, {"alpha": 2, "expected": 2.0}),
    "Fixed": ({}, {"expected": 2.0}),
}


@pytest.fixture(scope="module")
def reworded(tmp_path_factory):
    old = [*(Op(name, 13) for name in CHANGES), Op("Meant", 1), Op("Meant", 14)]
    prose = {("Fixed", 13): Op.doc, ("Meant", 1): f"{Op.doc}\nSee below."}
    new = [op.at(op.version, doc=prose.get((op.name, op.version), "The mode is new.")) for op in old]
    before, after = (
        {
            path: data
            for op, sides in CHANGES.items()
            for path, data in case(f"test_{op}", op, **sides[at]).items()
        }
        for at in (0, 1)
    )
    files = {CPU: table(*(entry(op.name, op.version) for op in old))}
    return world(tmp_path_factory.mktemp("reworded"), old, new, files, old_files=before, new_files=after)


def test_a_rewording_is_an_edit_if_the_outputs_changed_for_the_same_inputs(reworded):
    report = reworded.report()
    assert [*by_label(report["ops"])] == ["Meant-13", "Meant-14", "Swapped-13"]
    assert {(op["change"], op["action"]) for op in report["ops"]} == {("edited", "changed-behaviour")}
    assert report["reworded"] == ["Meant-1", "Refed-13", "Retuned-13", "Rounded-13"]
    assert [found["test"] for found in report["ops"][0]["changed_outputs"]] == ["test_Meant"]
    assert "(test_Meant: output 0" in terminal(reworded)


def test_a_comparison_of_outputs_is_kept_only_if_the_clone_had_every_file(tmp_path):
    ops = [Op("Abs", 13)], [Op("Abs", 13, doc="Else.")]
    before, after = (case("test_abs", "Abs", expected=value) for value in (1.0, 2.0))
    bump = world(tmp_path, *ops, {CPU: table(entry("Abs", 13))}, old_files=before, new_files=after)
    blob = git(bump.onnx, "rev-parse", f"HEAD:{TEST_DATA}/node/test_abs/model.onnx")
    stored, aside = bump.onnx / ".git/objects" / blob[:2] / blob[2:], tmp_path / "blob"

    stored.rename(aside)
    incomplete = bump.report()
    assert (incomplete["reworded"], incomplete["reworded_unchecked"]) == (["Abs-13"], True)
    aside.rename(stored)
    complete = bump.report()
    assert [*by_label(complete["ops"])] == ["Abs-13"]
    stored.rename(aside)
    assert bump.report() == complete


def test_rewordings_are_named_where_the_tests_cannot_be_had(tmp_path):
    files = {CPU: table(entry("Abs", 13))}
    bump = world(tmp_path, [Op("Abs", 13)], [Op("Abs", 13, doc="Else.")], files, new_files=GENERATORS)
    assert "changes to Abs-13" in terminal(bump)


def test_a_version_in_a_released_opset_leads_the_list(tmp_path):
    old = [Op("Abs", 13), Op("Mix", 12, function=True)]
    new = [*old, old[0].widened(14), old[1].widened(13), Op("Young", 13)]
    bump = world(tmp_path, old, new, {CPU: table(entry("Abs", 13), entry("Mix", 12))})
    assert [(op["name"], op["in_released_opset"]) for op in bump.report()["ops"]] == [
        ("Mix", True),
        ("Abs", False),
        ("Young", False),
    ]
    text = terminal(bump)
    assert text.index("already released") < text.index("Mix-13") < text.index("Regressions")


def test_an_opset_is_not_released_by_a_release_candidate(tmp_path):
    old = [Op("Abs", 13), Op("Mix", 12)]
    bump = world(tmp_path, old, old, {CPU: table(entry("Abs", 13))})
    git(bump.onnx, "checkout", "-q", "--detach", "v1.2.0")
    onnx_release(bump.onnx, "1.3.0rc1", docs([*old, Op("Abs", 14)]))
    onnx_release(bump.onnx, "1.3.0", docs([*old, Op("Abs", 14), Op("Mix", 14)]))
    [mix] = bump.run("v1.3.0", "--from", "v1.3.0rc1", "--json").json["ops"]
    assert not mix["in_released_opset"]


PYTHON_LIST = """# ==ARCH== cpu
# ==OP== Abs
tests = {
    "test_same_cpu": {STATIC_SHAPE: {}},
    "test_moved_cpu": {
        STATIC_SHAPE: {},
    },
    "test_gone_cpu": {STATIC_SHAPE: {}},
    "test_other_cpu": {STATIC_SHAPE: {}},
    "test_noisy_cpu": {STATIC_SHAPE: {}},
    "test_off_cpu": {},  # unsupported
    "test_off_too_cpu": {
        # STATIC_SHAPE: {},
    },
    # "test_commented_cpu": {STATIC_SHAPE: {}},
}
"""


def test_an_entry_that_is_empty_or_commented_is_not_enabled():
    assert [*parse_enabled(CppFile("a.py", PYTHON_LIST))] == [
        f"test_{name}" for name in ("same", "moved", "gone", "other", "noisy")
    ]
    cmake = "set(LIST\r\n  test_a_cpu,zdnn_add\r\n  # test_b_cpu\r\n  test_c_cpu # slow\r\n  test_d_cpu)\r\n"
    assert [*parse_enabled(CppFile("CMakeLists.txt", cmake))] == ["test_a", "test_c", "test_d"]


def compiler(folder, before, after):
    files = {
        "utils/gen_onnx_mlir.py": 'version_dict = {"Abs": [13]}',
        "test/backend/inference_backend.py": PYTHON_LIST,
    }
    old = [Op("Abs", 13), Op("Neglected", 13)]
    new = [*old, Op("Abs", 14), Op("Young", 14)]
    return world(folder, old, new, files, old_files=before, new_files=after, submodule="third_party/onnx")


def test_a_compiler_is_told_first_which_of_its_tests_changed(tmp_path):
    names = ("same", "moved", "gone", "other", "noisy", "off")
    before = {path: data for name in names for path, data in case(f"test_{name}", "Abs").items()}
    after = dict.fromkeys(case("test_gone", "Abs")) | case("test_moved", "Abs", opset=14)
    for name, expected in (("other", 2.0), ("noisy", 1.000001), ("off", 2.0)):
        after |= case(f"test_{name}", "Abs", expected=expected)
    bump = compiler(tmp_path, before, after)
    changed = bump.report()["enabled_tests"]["changed"]
    assert [(it["name"], it["change"], it["enabled_at"]["cpu"]["line"]) for it in changed] == [
        ("test_gone", "removed", 8),
        ("test_moved", "new-opset", 5),
        ("test_other", "changed", 9),
    ]
    text = terminal(bump)
    assert text.index("test_gone") < text.index("opset 13 to 14 (1): test_moved") < text.index("Abs-14")
    assert "Ops to import and lower" in text
    assert "Neglected" not in text
    assert "kernel" not in text


def test_built_tests_are_compared_with_stored_ones(tmp_path, monkeypatch):
    monkeypatch.setenv("INTEGRATE_CACHE_DIR", str(tmp_path / "cache"))
    before = case("test_same", "Abs") | case("test_gone", "Abs")
    scripts = {SCRIPTS + "abs.py": script("Abs", "test_same", "np.float32([3])", x="np.float32([1])")}
    publish_onnx(open_index(tmp_path, monkeypatch), "1.2.0", scripts)
    bump = compiler(tmp_path, before, dict.fromkeys(before) | scripts)

    changed = bump.report()["enabled_tests"]["changed"]

    assert [(it["name"], it["change"]) for it in changed] == [
        ("test_gone", "removed"),
        ("test_same", "changed"),
    ]


def test_a_substitute_does_not_show_that_no_enabled_test_changed(tmp_path, monkeypatch):
    monkeypatch.setenv("INTEGRATE_CACHE_DIR", str(tmp_path / "cache"))
    before = case("test_not_enabled", "Abs")
    scripts = {SCRIPTS + "abs.py": script("Abs", "test_not_enabled", "abs(x)")}
    publish_onnx(open_index(tmp_path, monkeypatch), "1.2.0", scripts)
    bump = compiler(tmp_path, before, dict.fromkeys(before) | scripts | {SCRIPTS + "new.py": "import novel"})

    assert bump.report()["enabled_tests"] == {"total": 5, "compared": True, "is_exact": False, "changed": []}


def test_tests_that_cannot_be_had_are_not_called_removed(tmp_path):
    before = case("test_same", "Abs")
    bump = compiler(tmp_path, before | GENERATORS, dict.fromkeys(before))
    assert bump.report()["enabled_tests"] == {"total": 5, "compared": False, "is_exact": False, "changed": []}
