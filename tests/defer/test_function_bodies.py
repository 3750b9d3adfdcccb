"""Deferring an op that is a function, or that a function needs."""

import pytest

from orchestrator.branch.deferrals import Deferral, read_deferrals
from orchestrator.upstream.source import TEST_DATA
from tests.defer.sample import ENTRIES, FILTER_TEXT, FILTERS, NEW_OPS, OLD_OPS, UNIFORM, Sample, node_test
from tests.ops.samples import CPU, FLOATS, Op, docs, entry, proto, table
from tests.support.repos import checkout, commit, git, init, onnx_release

TESTS = {
    "test_bernoulli": node_test("Bernoulli"),
    "test_det": node_test("Det"),
    "test_det_expanded": node_test("RandomUniformLike"),
    "test_det_other": node_test("Det"),
    "test_det_other_expanded": node_test("Abs"),
    "test_cos": node_test("Cos"),
    "test_cos_expanded": node_test("RandomUniformLike"),
}


@pytest.fixture(scope="module")
def untouched(tmp_path_factory):
    """RandomUniformLike is new here, and the body of Bernoulli-22 needs it. Bernoulli-15 has a kernel."""
    folder = tmp_path_factory.mktemp("bodies")
    onnx = init(folder / "onnx")
    old = onnx_release(onnx, "1.1.0", docs([op for op in OLD_OPS if op != UNIFORM]) | proto(10))
    models = {f"{TEST_DATA}/node/{name}/model.onnx": model for name, model in TESTS.items()}
    onnx_release(onnx, "1.2.0", docs([op for op in NEW_OPS if op != UNIFORM]) | models)
    kernels = table(*(it for it in ENTRIES if UNIFORM.name not in it), entry("Bernoulli", 15))
    sample = Sample(onnx, checkout(folder / "runtime", old, {CPU: kernels, FILTERS: FILTER_TEXT}))
    sample.run("bump", "1.2.0")
    return sample


def test_an_ops_expanded_tests_are_skipped_with_it_if_they_would_fail(sample):
    assert sample.defer("Det")["skipped"] == ["test_det", "test_det_expanded", "test_det_other"]
    assert sample.summary("predict")["tests"] == ["test_bernoulli", "test_cos_expanded"]
    assert "test_det_expanded" in sample.defer("Det", "--undo")["unskipped"]


def test_a_new_op_that_a_function_body_needs_is_recorded_as_a_regression(sample):
    [shown] = sample.defer("RandomUniformLike")["deferred"]

    message = git(sample.repo, "log", "-1", "--format=%B")
    [recorded] = read_deferrals(message)
    assert (shown["regression"], shown["also_stops"]) == (True, ["Bernoulli-22"])
    assert (recorded.regression, recorded.also_stops) == (True, ("Bernoulli-22",))
    assert "use Bernoulli-22 will not load" in " ".join(message.split())


def test_a_deferral_that_was_no_regression_takes_none_along_until_it_is_made_again(sample):
    def is_open():
        return "Bernoulli" in [op["name"] for op in sample.plan()["ops"]["ops"]]

    earlier = Deferral(name="RandomUniformLike", version=22, providers=["cpu"], why="Later")
    commit(
        sample.repo, {}, f"Defer\n\nOnnx-Integrate: defer 1.2.0\nOnnx-Deferred: {earlier.model_dump_json()}"
    )
    assert is_open()

    sample.defer("RandomUniformLike")
    assert not is_open()


def test_what_is_newer_than_the_installed_onnx_is_predicted_too(tmp_path):
    """The tool's own onnx knows neither the function Twist nor the element type 99."""
    types = {"onnx/onnx.proto": "enum DataType { FLOAT = 1; INT1 = 99; }"}
    ops = [
        Op("Abs", 13, types={"T": f"{FLOATS}, tensor(int1)"}),
        Op("Det", 22),
        Op("Twist", 22, function=True),
    ]
    tests = {
        "test_abs": node_test("Abs"),
        "test_abs_int1": node_test("Abs", element=99),
        "test_twist": node_test("Twist"),
        "test_twist_expanded": node_test("Det"),
        "test_twist_simple": node_test("Twist"),
        "test_twist_simple_expanded": node_test("Abs"),
    }
    onnx = init(tmp_path / "onnx")
    old = onnx_release(onnx, "1.1.0", docs([Op("Abs", 13)]) | proto(10))
    models = {f"{TEST_DATA}/node/{name}/model.onnx": model for name, model in tests.items()}
    onnx_release(onnx, "1.2.0", docs(ops) | types | models)
    files = {CPU: table(entry("Abs", 13, type_="float")), FILTERS: FILTER_TEXT}

    prediction = Sample(onnx, checkout(tmp_path / "runtime", old, files)).plan()["predict"]

    assert prediction["tests"] == ["test_abs_int1", "test_twist", "test_twist_expanded"]
    assert prediction["kernels"][0]["through"] == ["Twist-22"]
