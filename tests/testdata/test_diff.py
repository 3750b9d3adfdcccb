import numpy as np
import onnx
import pytest
from onnx import helper

from orchestrator.testdata.commits import summarise_changes
from orchestrator.upstream.cases.tree import DataTree, write_files
from orchestrator.upstream.source import Upstream
from tests.support import repos
from tests.support.cli import integrate
from tests.testdata.cases import X, abs_case, case, in_onnx, tensor


def with_explicit_domain(files):
    path = next(path for path in files if path.endswith("model.onnx"))
    model = onnx.load_from_string(files[path])
    model.graph.node[0].domain = ""
    return {**files, path: model.SerializeToString()}


def leaky(name, alpha):
    return case(name, [helper.make_node("LeakyRelu", ["x"], ["y"], alpha=alpha)], {"x": X}, {"y": X})


def sequence(last):
    return case("test_sequence", "Identity", {"x": [X, X]}, {"y": [X, X * last]})


OLD = {
    **abs_case("test_same"),
    **abs_case("test_gone"),
    **abs_case("test_restamped"),
    **abs_case("test_bytes"),
    **abs_case("test_noise"),
    **abs_case("test_real"),
    **abs_case("test_noise_and_bytes"),
    **abs_case("test_renamed"),
    **abs_case("test_reencoded"),
    **abs_case("test_model", kind="simple"),
    **leaky("test_attribute", 0.1),
    **leaky("test_body_expanded", 0.1),
    **sequence(1),
    **case("test_fewer", "Max", {"a": X, "b": X}, {"y": X}),
    "real/test_vgg/data.json": b"{}",
}
NEW = {
    **abs_case("test_same"),
    **abs_case("test_new"),
    **abs_case("test_restamped", opsets={"": 14}),
    **with_explicit_domain(abs_case("test_bytes")),
    **abs_case("test_noise", [1, 1e-7, 2], opsets={"": 14}),
    **abs_case("test_real", [1, 0.5, 2]),
    **with_explicit_domain(abs_case("test_noise_and_bytes", [1, 1e-7, 2])),
    **abs_case("test_renamed"),
    "node/test_renamed/test_data_set_0/input_0.pb": tensor(X, "other"),
    **abs_case("test_reencoded"),
    "node/test_reencoded/test_data_set_0/input_0.pb": helper.make_tensor("x", 1, [3], X).SerializeToString(),
    **abs_case("test_model", kind="simple", ir=9),
    **leaky("test_attribute", 0.2),
    **leaky("test_body_expanded", 0.2),
    **sequence(2),
    **case("test_fewer", "Max", {"a": X}, {"y": X}),
    "real/test_vgg/data.json": b'{"url": ""}',
}
CHANGES = {
    "node/test_attribute": ["graph"],
    "node/test_body_expanded": ["graph"],
    "node/test_bytes": ["bytes-only"],
    "node/test_fewer": ["files-deleted", "graph"],
    "node/test_gone": ["removed"],
    "node/test_new": ["added"],
    "node/test_noise": ["tensors"],
    "node/test_noise_and_bytes": ["tensors", "bytes-only"],
    "node/test_real": ["tensors"],
    "node/test_reencoded": ["bytes-only"],
    "node/test_renamed": ["tensors"],
    "node/test_restamped": ["restamped"],
    "node/test_sequence": ["tensors"],
    "simple/test_model": ["restamped"],
}


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    onnx_repo = repos.init(tmp_path_factory.mktemp("onnx"))
    repos.onnx_release(onnx_repo, "1.11.0", in_onnx(OLD))
    repos.onnx_release(onnx_repo, "1.12.0", in_onnx(dict.fromkeys(OLD) | NEW))
    repos.onnx_release(onnx_repo, "9.0.0", in_onnx({path: None for path in NEW if path.startswith("node/")}))
    return onnx_repo


def changes(*arguments):
    found = integrate("testdata", "diff", *arguments, "--json", expect=0).json
    return {each["name"]: each["changes"] for each in found["cases"]}


def test_each_case_is_classified_by_what_changed_in_its_content(upstream):
    assert changes("1.11.0", "rel-1.12.0", "--upstream", upstream) == CHANGES


def test_the_terminal_names_only_the_changes_that_matter(upstream):
    text = integrate("testdata", "diff", "1.11.0", "1.12.0", "--upstream", upstream, expect=0).stdout
    assert "node/test_fewer: deleted input_1.pb; inputs a, b became a" in text
    assert "node/test_attribute: attribute alpha changed" in text
    assert "2 by noise alone" in text
    assert "real/test_vgg/data.json" in text
    assert "test_noise" not in text
    assert "test_restamped" not in text
    assert max(map(len, text.partition("Next: ")[0].splitlines())) <= 80


def test_folders_need_no_onnx_repository(tmp_path):
    write_files(tmp_path / "old é", OLD)
    write_files(tmp_path / "new", in_onnx(NEW))
    assert changes("old é", "new") == CHANGES


def test_a_node_folder_is_compared_with_the_node_tests_of_a_ref(upstream, tmp_path):
    write_files(tmp_path / "copy", OLD)
    expected = {name: kinds for name, kinds in CHANGES.items() if name.startswith("node/")}
    assert changes("copy/node", "1.12.0", "--upstream", upstream) == expected


def test_a_damaged_file_is_a_change_that_matters(tmp_path):
    write_files(tmp_path / "old", abs_case())
    write_files(tmp_path / "new", {**abs_case(), "node/test_abs/test_data_set_0/input_0.pb": b"\xff\xff"})
    [found] = integrate("testdata", "diff", "old", "new", "--json", expect=0).json["cases"]
    assert found["matters"]
    assert "cannot be compared" in found["why"]


def test_equal_nans_are_no_change(tmp_path):
    write_files(tmp_path / "old", abs_case(y=[np.nan, 0, 2]))
    write_files(tmp_path / "new", abs_case(y=[-np.nan, 0, 2]))
    assert changes("old", "new") == {"node/test_abs": ["bytes-only"]}


@pytest.mark.parametrize(("side", "message"), [("./missing", "is not a folder"), ("empty", "holds no test")])
def test_a_folder_without_cases_is_an_error_and_not_an_empty_diff(tmp_path, side, message):
    (tmp_path / "empty").mkdir()
    assert message in integrate("testdata", "diff", side, side, expect=2).stderr


def test_the_tracking_issue_gets_counts_and_the_most_important_cases_first(upstream):
    onnx = Upstream(str(upstream))
    summary = summarise_changes(*(DataTree.in_git(onnx.snapshot(ref), ref) for ref in ("v1.11.0", "v1.12.0")))
    assert (summary.changed, summary.noise, summary.counts["tensors"]) == (14, 2, 5)
    assert [each.name.removeprefix("node/test_") for each in summary.notable] == [
        "fewer", "real", "renamed", "sequence", "gone", "attribute",
    ]  # fmt: skip
