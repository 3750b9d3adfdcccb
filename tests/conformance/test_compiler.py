"""onnxruntime's missing kernels are no work for onnx-mlir."""

from orchestrator.blocks.markdown import render
from orchestrator.blocks.model import Section
from orchestrator.blocks.view import View
from orchestrator.playbook import load_playbook
from orchestrator.predict.node_tests import NodeTests
from orchestrator.predict.step import predict
from tests.support import repos
from tests.support.cli import integrate
from tests.testdata.cases import X, abs_case, case, in_onnx


def test_a_kernel_that_onnxruntime_lacks_fails_no_test_of_a_compiler(tmp_path):
    onnx = repos.init(tmp_path / "onnx")
    files = abs_case() | case("test_novel", "Novel", {"x": X}, {"y": X})
    commit = repos.commit(onnx, {"VERSION_NUMBER": "1.20.0\n", **in_onnx(files)})
    repo = repos.init(tmp_path / "mlir")
    repos.commit(repo, {"README.md": ""})
    where = ("--repo", repo, "--playbook", "onnx-mlir", "--upstream", onnx)

    run = integrate("conformance", commit, *where, "--jobs", "1", "--json", expect=0).json

    assert [each["outcome"] for each in run["results"]] == ["pass", "skipped"]
    assert "onnxruntime lacks a kernel" in run["results"][1]["evidence"]


def test_a_project_without_test_filters_gets_no_section_of_predictions():
    prediction = predict(NodeTests(load_playbook("onnx-mlir"), None, None, None))
    assert prediction.not_predicted
    assert not render([Section(prediction.title, prediction.describe(View()))])
