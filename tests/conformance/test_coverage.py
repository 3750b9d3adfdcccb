"""How many tests of each op ran, and the changed ops of which none did."""

import pytest

from orchestrator.playbook import load_playbook
from tests.ops.samples import Op, docs
from tests.support import repos
from tests.support.cli import integrate
from tests.testdata.cases import X, abs_case, case, in_onnx

OLD_OPS = [Op("Abs", 13), Op("Neg", 6), Op("Floor", 6), Op("Ceil", 6), Op("Sign", 9)]
NEW_OPS = [*OLD_OPS, *(op.at(13) for op in OLD_OPS[1:])]


@pytest.fixture(scope="module")
def conformance(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coverage")
    onnx = repos.init(folder / "onnx")
    old = repos.onnx_release(onnx, "1.1.0", docs(OLD_OPS) | in_onnx(abs_case()))
    added = case("test_neg", "Neg", {"x": X}, {"y": -X}) | case("test_floor", "Floor", {"x": X}, {"y": X})
    added |= case("test_neg_expanded", "Floor", {"x": X}, {"y": X})
    added |= case("test_ceil", "Ceil", {"x": X}, {"y": X}, ir=999)
    repos.onnx_release(onnx, "1.2.0", docs(NEW_OPS) | in_onnx(added))
    filters = {load_playbook("onnxruntime").conformance.filters: '{"current_failing_tests": ["^test_floor"]}'}
    repo = repos.checkout(folder / "ort", old, filters)
    common = ("1.2.0", "--repo", repo, "--upstream", onnx, "--jobs", 1, "--json")
    return lambda *arguments: integrate("conformance", *common, *arguments, expect=1)


def counts(coverage):
    return {f"{op['op']}-{op['version']}": (op["ran"], op["skipped"], op["untestable"]) for op in coverage}


def test_each_changed_op_is_counted_and_named_if_nothing_of_it_ran(conformance):
    run = conformance("--trace")

    changed = {"Ceil-13": (0, 0, 1), "Floor-13": (0, 1, 0), "Neg-13": (2, 0, 0), "Sign-13": (0, 0, 0)}
    assert counts(run.json["coverage"]) == {"Abs-13": (1, 0, 0), **changed}
    assert counts(run.json["findings"]["coverage"]) == changed
    assert [label for label in changed if label in run.stderr] == ["Ceil-13", "Floor-13", "Sign-13"]


def test_a_pattern_limits_the_ops_to_cover(conformance):
    run = conformance("--changed", "--match", "ceil|neg")
    assert [*counts(run.json["coverage"])] == ["Ceil-13", "Neg-13"]
