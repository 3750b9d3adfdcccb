import pytest

from orchestrator.upstream.cases.tree import write_files
from tests.support.cli import integrate
from tests.testdata.cases import X, abs_case, case, tensor

SET = "node/test_add/test_data_set_0"
ADD = case("test_add", "Add", {"a": X, "b": X}, {"y": X + X})


def check(tmp_path, files, folder="data", expect=1):
    write_files(tmp_path / "data", {path: content for path, content in files.items() if content is not None})
    return integrate("testdata", "check", folder, "--json", expect=expect).json


def test_a_valid_copy_passes(tmp_path):
    files = {
        **ADD,
        **case("test_sequence", "Identity", {"x": [X]}, {"y": [X]}, opsets={"": 14}),
        f"{SET}/input_0.pb": tensor(X),
        f"{SET}/Thumbs.db": b"",
        "real/test_vgg/data.json": b"{}",
    }
    assert check(tmp_path, files, expect=0) == {"cases": 2, "problems": [], "warnings": []}


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        (f"{SET}/input_2.pb", tensor(X, "c"), "left over: the model has 2 inputs"),
        (f"{SET}/input_1 - Copy.pb", tensor(X), "left over"),
        (f"{SET}/input_1.pb", None, "missing: the model's input 'b'"),
        (f"{SET}/output_0.pb", None, "missing: the model's output 'y'"),
        (f"{SET}/input_1.pb", tensor(X, "a"), "duplicate name"),
        (f"{SET}/input_1.pb", tensor(X, "z"), "mismatched name: 'z', but the model's input is 'b'"),
        (f"{SET}/input_1.pb", tensor(X, "b")[:-3], "not a valid TensorProto"),
        (f"{SET}/input_1.pb", b"", "holds no valid value"),
        ("node/test_add/model.onnx", None, "is missing"),
        ("node/test_add/model.onnx", b"", "holds no graph"),
        ("node/test_add/model.onnx", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
    ids=range(11),
)
def test_each_fault_is_one_problem_at_its_file(tmp_path, path, content, message):
    [problem] = check(tmp_path, {**ADD, path: content})["problems"]
    assert problem["path"] == path
    assert message in problem["message"]


def test_copying_over_an_older_case_shows_both_the_stale_file_and_its_name(tmp_path):
    older = case("test_max", "Max", {"x": X, "roi": X, "sizes": X}, {"y": X})
    newer = case("test_max", "Max", {"x": X, "sizes": X}, {"y": X})
    problems = check(tmp_path, older | newer, "data/node/test_max")["problems"]
    assert [(each["path"], each["message"].partition(":")[0]) for each in problems] == [
        ("test_data_set_0/input_2.pb", "left over"),
        ("test_data_set_0/input_2.pb", "duplicate name"),
    ]


def test_a_model_that_the_checker_rejects_is_a_problem(tmp_path):
    [problem] = check(tmp_path, case("test_add", "Add", {"a": X}, {"y": X}))["problems"]
    assert "rejects it" in problem["message"]


def test_a_stamp_other_than_since_version_only_warns(tmp_path):
    late = {"opsets": {"": 15}}
    files = abs_case(**late) | abs_case("test_abs_expanded", **late) | abs_case(kind="simple", **late)
    [warning] = check(tmp_path, files, expect=0)["warnings"]
    assert "opset 15" in warning["message"] and "Abs is 13" in warning["message"]


def test_a_model_newer_than_the_tool_is_not_called_invalid(tmp_path):
    [warning] = check(tmp_path, case("test_new", "Novel", {"x": X}, {"y": X}, opsets={"": 999}), expect=0)[
        "warnings"
    ]
    assert "not checked: opset 999" in warning["message"]


def test_checking_no_case_is_an_error(tmp_path):
    assert "holds no test case" in check(tmp_path, {"readme.txt": b""}, expect=2)["error"]["cause"]


def test_endless_nesting_is_refused(tmp_path):
    assert "folders deep" in check(tmp_path, {"a/" * 12 + "file": b""}, expect=2)["error"]["cause"]
