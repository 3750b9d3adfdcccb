"""onnx's docs are checked against the schemas that its code registers."""

import onnx
import pytest

from orchestrator.git import Repository, Snapshot
from orchestrator.ops.model import OpsReport
from orchestrator.playbook import load_playbook
from orchestrator.predict.node_tests import NodeTests
from orchestrator.predict.step import predict
from orchestrator.steps.summary import work_of
from orchestrator.steps.work import Urgency
from orchestrator.upstream.refs import describe
from orchestrator.upstream.source import Upstream
from tests.generate.checkout import Checkout
from tests.generate.sample_runtime import OP_LIST
from tests.kernels.runtime import cpu_kernels
from tests.ops.samples import Op, world
from tests.ops.test_model import model, node
from tests.support.cli import integrate
from tests.testdata.cases import abs_case, in_onnx

HEADER = "onnx/defs/operator_sets.h"
OPS = [Op("Elu", 6), Op("ai.onnx.ml.Scaler", 1), Op("ai.onnx.preview.training.Adam", 1)]


def registered(*arguments, macro="ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME"):
    return "".join(f"    fn(GetOpSchema<{macro}({each})>());\n" for each in arguments)


HEADERS = {
    HEADER: "class ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME(Onnx, 9, OnlyDeclared);\n"
    + registered("Onnx, 6, Elu")
    + f"// {registered('Onnx, 9, CommentedOut')}",
    "onnx/defs/operator_sets_ml.h": registered("OnnxML, 1,\n Scaler"),
    "onnx/defs/operator_sets_preview.h": registered("1, Adam", macro="ONNX_PREVIEW_SCHEMA_CLASS_NAME"),
}


def bump(folder, new_ops=OPS, **headers):
    return world(folder, OPS, new_ops, cpu_kernels(Elu=6), old_files=HEADERS, new_files=headers)


@pytest.fixture(scope="module")
def lagging(tmp_path_factory):
    headers = {
        HEADER: registered("Onnx, 6, Elu", "Onnx, 22, Elu"),
        **in_onnx(abs_case()),
        "onnx/defs/operator_sets_later.h": registered("OnnxLater, 1, Fresh"),
    }
    return bump(tmp_path_factory.mktemp("lagging"), **headers)


def test_docs_that_agree_in_every_domain_get_the_all_clear(tmp_path):
    run = bump(tmp_path).run("1.2.0", "--json")
    assert (run.json["stale_docs"], run.json["warnings"]) == (None, [])


def test_schemas_that_the_docs_lack_are_named_and_hold_the_merge(lagging):
    report = lagging.report()
    assert report["stale_docs"] == {"missing": ["Elu-22", "Fresh-1"], "extra": []}
    summary = OpsReport.model_validate({**report, "old": report["from"], "new": report["to"]})
    [task] = work_of({"ops": summary}).tasks
    assert (task.kind, task.urgency, len(task.items)) == ("stale-docs", Urgency.HOLDS_THE_MERGE, 2)
    assert "gen_doc.py" in task.next_step


def test_a_schema_that_only_the_docs_have_is_named(tmp_path):
    report = bump(tmp_path, [*OPS, Op("Elu", 22)]).report()
    assert report["stale_docs"] == {"missing": [], "extra": ["Elu-22"]}


def test_no_command_says_that_nothing_changed(lagging):
    places = ("--repo", lagging.repo, "--upstream", lagging.onnx)
    for command in (["ops"], ["ops", "--all"], ["kernels", "--dry-run"]):
        said = " ".join(integrate(*command, "1.2.0", *places).text.split())
        assert "Elu-22" in said
        assert "No op" not in said
        assert "nothing here" not in said
    refusal = integrate("kernels", "1.2.0", "--op", "Elu", "--json", *places, expect=2).json["error"]
    assert "Elu-22" in refusal["cause"]


def test_a_model_with_such_an_op_is_not_said_to_load(lagging, tmp_path):
    onnx.save(model(node("Elu"), opset=6), tmp_path / "elu.onnx")
    [doubt] = lagging.report("--model", tmp_path / "elu.onnx")["model"]["doubts"]
    assert "Elu-22" in doubt


def test_registrations_in_a_new_form_are_no_all_clear(tmp_path):
    bumped = bump(tmp_path, **dict.fromkeys(HEADERS, "Register(Elu, 6);"))
    assert "Could not check" in bumped.report()["warnings"][0]
    assert "nothing here" not in bumped.run("1.2.0").text


def test_no_node_test_is_predicted_to_pass(lagging):
    playbook, upstream = load_playbook("onnxruntime"), Upstream(str(lagging.onnx))
    repository = Repository(lagging.repo)
    filters = {playbook.conformance.filters: b'{"current_failing_tests": []}'}
    tree = Snapshot(repository, repository.head()).with_changes(filters)
    assert (
        "Elu-22"
        in predict(NodeTests(playbook, tree, upstream, describe(upstream, lagging.new))).not_predicted
    )


def test_no_generated_file_is_called_current(tmp_path):
    bumped = bump(tmp_path, **{HEADER: registered("Onnx, 6, Elu", "Onnx, 22, Elu")})
    project = Checkout(bumped.repo, bumped.onnx)
    project.commit({OP_LIST: '    Op{kOnnxDomain, "Elu", 6},\n'}, onnx="v1.2.0")
    [reason] = project.draft(OP_LIST).left
    assert "Elu-22" in reason
