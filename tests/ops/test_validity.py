"""What stops a model that has its kernels."""

import onnx.parser
import pytest
from onnx import helper

from orchestrator.ops.folding import non_scalar_ranges
from orchestrator.ops.model_walk import Visit
from orchestrator.ops.validity import InferenceError, inferred_shapes, is_past, misfit
from orchestrator.playbook.ops import Limit
from orchestrator.upstream.changelog import Attribute, Parameter
from orchestrator.upstream.schemas import Schema, Schemas

DATA = Parameter("data", "T")
BY_ATTRIBUTE = Schema("ai.onnx", "Grow", 1, attributes={"axes": Attribute("ints", True)}, inputs=(DATA,))
BY_INPUT = Schema("ai.onnx", "Grow", 13, inputs=(DATA, Parameter("axes", "tensor(int64)")))


@pytest.mark.parametrize(
    ("inputs", "attributes", "schema", "reason"),
    [
        (["x"], {"axes": [0]}, BY_ATTRIBUTE, None),
        (["x"], {"axes": [0]}, BY_INPUT, "version 13 has no attribute axes"),
        (["x", "a"], {}, BY_ATTRIBUTE, "version 1 needs the attribute axes"),
        (["x", "a"], {"undeclared": 1}, BY_INPUT, None),
    ],
)
def test_a_node_that_is_written_for_another_version_does_not_fit(inputs, attributes, schema, reason):
    visit = Visit(helper.make_node("Grow", inputs, ["y"], **attributes), "", "ai.onnx", 13, schema, (), {})
    assert misfit(visit, schema, Schemas([BY_ATTRIBUTE, BY_INPUT])) == reason


@pytest.mark.parametrize(
    ("rule", "attributes", "expected"),
    [
        ({"values": ["UPPER"]}, {"mode": "UPPER"}, True),
        ({"values": [1]}, {"mode": 2}, False),
        ({}, {"mode": 0}, False),
        ({"unless": "heads"}, {"mode": 4}, True),
        ({"unless": "heads"}, {"mode": 4, "heads": 2}, False),
    ],
)
def test_a_limit_applies_to_the_values_that_it_names(rule, attributes, expected):
    limit = Limit(op="Op", attribute="mode", reason="", file="op.cc", text="", **rule)
    assert is_past(helper.make_node("Op", [], [], **attributes), limit) is expected


def multiplying(weights, output="float[2, 4]"):
    header = '<ir_version: 8, opset_import: ["" : 18]>'
    model = onnx.parser.parse_model(f"{header} g (float[2, 3] x) => ({output} y) {{ y = MatMul(x, w) }}")
    model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=weights)
    return model


def test_shapes_are_inferred_without_the_values_of_the_weights():
    assert len(inferred_shapes(multiplying([3, 4]))["w"].dim) == 2
    with pytest.raises(InferenceError, match="MatMul"):
        inferred_shapes(multiplying([5, 4]))


def test_a_wrongly_declared_output_is_no_error():
    assert inferred_shapes(multiplying([3, 4], "float[7]"))


def test_a_function_op_is_inferred_with_its_default_attributes():
    header = '<ir_version: 8, opset_import: ["" : 18]> g (float[1, 2, 3, 4] x) => (float[1, 2, 3, 4] y)'
    assert inferred_shapes(onnx.parser.parse_model(f"{header} {{ y = MeanVarianceNormalization(x) }}"))


@pytest.mark.parametrize(
    ("limit", "found"),
    [
        ("Shape(fixed)", [("limit", True)]),
        ("Shape(free)", [("limit", False)]),
        ("Identity(given)", []),
        ("Size(fixed)", []),
    ],
)
def test_a_range_of_a_non_scalar_is_refused_only_if_its_inputs_fold(limit, found):
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 18]>
        g (float[3] fixed, float[N] free, int64[1] given) => (int64[M] y) {{
            one = Constant<value_int = 1>()
            limit = {limit}
            y = Range(one, limit, one)
        }}""")
    assert [*non_scalar_ranges(model.graph, inferred_shapes(model))] == found
