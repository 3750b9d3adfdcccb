"""Which kernel is missing, and how the tracking issue groups that."""

import json

import pytest
from onnx import TensorProto, helper

from orchestrator.conformance.gaps import KernelGap
from orchestrator.conformance.missing_kernels import find_gap
from orchestrator.conformance.process import Registration
from orchestrator.pipelines.evidence import Evidence
from orchestrator.pipelines.model import RunState
from orchestrator.triage.grouping import group_failures
from orchestrator.triage.model import AttemptFindings, PipelineFindings, dump_failures, load_failures
from orchestrator.triage.reading import read_evidence

OPEN = 2**31 - 1


def model(*nodes):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph(nodes, "g", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


FORMS = [
    model(helper.make_node("Gelu", ["x"], ["y"])),
    model(
        helper.make_node("Cast", ["x"], ["narrow"], to=TensorProto.BFLOAT16),
        helper.make_node("Add", ["narrow", "narrow"], ["sum"]),
        helper.make_node("Cast", ["sum"], ["y"], to=TensorProto.FLOAT),
    ),
]


@pytest.mark.parametrize(
    ("registered", "lack", "types"),
    [
        ([("Abs", 13, OPEN, ["float"])], "op", ()),
        ([("Add", 13, OPEN, ["bfloat16"])], "version", ()),
        ([("Add", 13, 13, ["bfloat16"]), ("Add", 14, OPEN, ["float"])], "types", ("bfloat16",)),
        ([("Add", 13, 14, ["bfloat16"])], "match", ()),
        ([], "unknown", ("bfloat16",)),
    ],
)
def test_the_runtimes_own_kernels_tell_what_a_function_body_lacks(registered, lack, types):
    message = "NOT_IMPLEMENTED : Could not find an implementation for Add(14) node with name ''"
    gap = find_gap(message, FORMS, [Registration(*each) for each in registered])
    assert gap == KernelGap(op="Add", version=14, lack=lack, types=types)


def test_the_issue_has_one_cause_for_each_kernel(tmp_path):
    cast, add = (
        {"op": "Cast", "version": 24, "lack": "version"},
        {"op": "Add", "version": 14, "lack": "types"},
    )
    gaps = {
        "Attention": cast, "CastLike": cast, "Cast": cast,
        "Swish": add | {"types": ["bfloat16"]}, "Add": add | {"types": ["int4"]},
    }  # fmt: skip
    failed = {"outcome": "fail", "cause": "missing-kernel", "category": "missing-kernel"}
    results = [{"test": f"test_{op.lower()}", "op": op, "kernel": gap, **failed} for op, gap in gaps.items()]
    (tmp_path / "results.json").write_text(json.dumps({"results": results}), encoding="utf-8")
    read = tuple(read_evidence(Evidence(conformance_file=tmp_path / "results.json")))
    attempt = AttemptFindings(
        state=RunState.FAILED, failures=load_failures(b"".join(dump_failures(read)).decode())
    )

    version, types = group_failures([PipelineFindings(name="Conformance", attempts=(attempt,))])

    assert (version.title, len(version.tests)) == ("No kernel for Cast-24", 3)
    assert "integrate kernels --op Cast" in version.next_step
    assert "Add-14" in types.title and "bfloat16 and int4" in types.title
    assert "integrate kernels" not in types.next_step
