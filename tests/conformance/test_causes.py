"""One release with a fault of every kind, on the real runtime."""

import re

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.support import repos
from tests.support.cli import integrate
from tests.testdata.cases import X, abs_case, case, in_onnx, tensor

node = helper.make_node
FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, [None])
WORDS = np.array(["é", ""], dtype=object)
NARROW = X.astype(helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16))


def relu_pair(name, body, stored):
    return case(name, "Relu", {"x": X}, {"y": stored}) | case(
        f"{name}_expanded_ver18", body, {"x": X}, {"y": stored}
    )


RIGHT_BODY = [node("Sub", ["x", "x"], ["zero"]), node("Max", ["x", "zero"], ["y"])]
MAP = helper.make_map_type_proto(TensorProto.INT64, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
FILES = {
    **abs_case(),
    **case("test_scalar_axis_-1", "Neg", {"x": np.array(2.0)}, {"y": np.array(-2.0)}),
    **case("test_strings", "Identity", {"x": WORDS}, {"y": WORDS}),
    **case("test_sequence", "SequenceInsert", {"s": [X], "x": X[:1]}, {"y": [X, X[:1]]}),
    **case(
        "test_empty_optional", "OptionalHasElement", {"x": None}, {"y": np.array(False)},
        opsets={"": 18}, types={"x": helper.make_optional_type_proto(FLOATS)},
    ),
    **case(
        "test_maps", [node("ZipMap", ["x"], ["y"], domain="ai.onnx.ml", classlabels_int64s=[4, 5, 6])],
        {"x": X[None]}, {"y": [dict(zip([4, 5, 6], X, strict=True))]},
        opsets={"": 13, "ai.onnx.ml": 1}, types={"y": helper.make_sequence_type_proto(MAP)},
    ),
    **abs_case("test_wrong_values", [1, 0, 3]),
    **abs_case("test_wrong_shape"),
    "node/test_wrong_shape/test_data_set_0/output_0.pb": tensor(np.abs(X)[None]),
    **abs_case("test_wrong_type"),
    "node/test_wrong_type/test_data_set_0/output_0.pb": tensor(np.float64(np.abs(X))),
    **abs_case("test_stale_input"),
    "node/test_stale_input/test_data_set_0/input_1.pb": tensor(X),
    **abs_case("test_second_data_set"),
    "node/test_second_data_set/test_data_set_1/input_0.pb": tensor(X),
    "node/test_second_data_set/test_data_set_1/output_0.pb": tensor(X),
    **relu_pair("test_body", "Abs", np.maximum(X, 0)),
    **relu_pair("test_data", RIGHT_BODY, X),
    **relu_pair("test_both", "Abs", X),
    **case("test_noise", "Abs", {"x": X * 100}, {"y": np.float32([100, 6e-5, 200])}),
    **abs_case("test_slight", [1, 1e-4, 2]),
    **abs_case("test_own_tolerance", [1, 1e-4, 2]),
    "node/test_own_tolerance/data.json": b'{"rtol": 0.001, "atol": 0.001}',
    **case("test_random", "RandomUniformLike", {"x": X}, {"y": X}),
    **case("test_unknown_op", "Novel", {"x": X}, {"y": X}),
    **case("test_narrow_add", "Add", {"a": NARROW, "b": NARROW}, {"y": NARROW}, opsets={"": 14}),
    **abs_case("test_new_opset", opsets={"": 999}),
    **abs_case("test_new_ir", ir=999),
    **case("test_narrow", [node("Cast", ["x"], ["y"], to=TensorProto.FLOAT)], {"x": NARROW}, {"y": X}),
    **case("test_refused", "Reshape", {"x": X, "shape": np.int64([2])}, {"y": X}),
}  # fmt: skip


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    onnx = repos.init(tmp_path_factory.mktemp("onnx"))
    repos.onnx_release(onnx, "1.12.0", in_onnx(FILES))
    return integrate("conformance", "1.12.0", "--upstream", onnx, "--jobs", 2, "--json", expect=1)


@pytest.fixture(scope="module")
def results(run):
    return {each["test"].removeprefix("test_"): each for each in run.json["results"]}


def test_every_kind_of_value_reaches_the_runtime_and_comes_back(results):
    passed = {name for name, each in results.items() if each["outcome"] == "pass"}
    assert passed == {"abs", "scalar_axis_-1", "strings", "sequence", "empty_optional", "maps", "body"}


@pytest.mark.parametrize(
    ("name", "causes", "owner", "category"),
    [
        ("wrong_values", ["onnx-test-data"], "onnx", "numeric-mismatch"),
        ("wrong_shape", ["onnx-test-data"], "onnx", "shape-mismatch"),
        ("wrong_type", ["onnx-test-data"], "onnx", "shape-mismatch"),
        ("stale_input", ["onnx-test-data"], "onnx", "test-data"),
        ("second_data_set", ["onnx-test-data"], "onnx", "numeric-mismatch"),
        ("body_expanded_ver18", ["onnx-function-body"], "onnx", "numeric-mismatch"),
        ("data", ["onnx-test-data"], "onnx", "numeric-mismatch"),
        ("data_expanded_ver18", ["onnx-test-data"], "onnx", "numeric-mismatch"),
        ("both", ["onnx-test-data"], "onnx", "numeric-mismatch"),
        ("both_expanded_ver18", ["onnx-function-body", "onnx-test-data"], "onnx", "numeric-mismatch"),
        ("noise", ["tolerance"], "runtime", "numeric-mismatch"),
        ("own_tolerance", ["tolerance"], "runtime", "numeric-mismatch"),
        ("slight", ["disagreement"], "both", "numeric-mismatch"),
        ("random", ["nondeterministic"], "runtime", "numeric-mismatch"),
        ("unknown_op", ["missing-kernel"], "runtime", "missing-kernel"),
        ("new_opset", ["unsupported-opset"], "infrastructure", "unsupported-opset"),
        ("new_ir", ["unsupported-opset"], "infrastructure", "unsupported-opset"),
        ("narrow", ["environment"], "infrastructure", "unknown"),
        ("refused", ["undecided"], "both", "unknown"),
    ],
)
def test_each_failure_has_its_cause(results, name, causes, owner, category):
    found = results[name]
    assert (found["cause"], found["causes"], found["owner"], found["category"]) == (
        causes[0],
        causes,
        owner,
        category,
    )
    assert found["evidence"].endswith(".")


def test_a_kernel_that_lacks_only_a_type_is_reported_with_that_type(run):
    gaps = {
        gap["op"]: (gap["version"], gap["lack"], gap["types"], gap["tests"])
        for gap in run.json["missing_kernels"]
    }
    assert gaps == {
        "Add": (14, "types", ["bfloat16"], ["test_narrow_add"]),
        "Novel": (None, "schema", [], ["test_unknown_op"]),
    }
    assert re.search("Add-14 .*bfloat16: test_narrow_add", run.stderr)


def test_a_run_outside_a_checkout_is_advice(run):
    assert (run.json["tested"]["build"], run.json["tested"]["tests_run"]) == ("no-checkout", 27)
    assert "Advice only" in run.stderr


def test_only_noise_gets_a_tolerance(results):
    suggested = {name: each["suggested_atol"] for name, each in results.items() if each["suggested_atol"]}
    assert suggested == {"noise": 1e-4, "own_tolerance": 2e-4}


def test_an_expanded_test_belongs_to_the_op_that_it_expands(results):
    assert results["body_expanded_ver18"]["op"] == "Relu"


def test_what_cannot_be_tested_is_counted_apart(run):
    assert run.json["counts"] == {"pass": 7, "fail": 17, "untestable": 3, "skipped": 0}
    assert "7 passed, 17 failed, 3 cannot" in run.stderr
    results = [line for line in run.stderr.splitlines() if not line.startswith("warning: ")]
    assert max(map(len, results)) <= 80
