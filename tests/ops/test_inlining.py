"""`function` is said only where the runtime would inline the body."""

import onnx
import pytest

from orchestrator.upstream.functions import parse_bodies
from tests.ops.samples import CPU, Op, by_label, entry, table, world
from tests.ops.test_model import model, node

DEFS = """
ONNX_OPERATOR_SET_SCHEMA(Glow, 3, OpSchema().FunctionBody(R"ONNX({
    One = Constant <value_float: float = @alpha>()
    Y = Mul(X, One) })ONNX"));
ONNX_OPERATOR_SET_SCHEMA(
    Calm,
    2,
    OpSchema().FunctionBody(R"ONNX({ Y = Tame(X) })ONNX").FunctionBody(
        R"ONNX({ Y = Tame (X) })ONNX",
        3));
ONNX_OPERATOR_SET_SCHEMA(Tame, 1, OpSchema().FunctionBody(R"ONNX({ Y = Abs (X) })ONNX"));
ONNX_OPERATOR_SET_SCHEMA(Tame, 3, OpSchema().FunctionBody(R"ONNX({ Y = Abs (X) })ONNX"));
ONNX_PREVIEW_OPERATOR_SET_SCHEMA(Flex, 1, OpSchema().SetContextDependentFunctionBodyBuilder(Build));
ONNX_OPERATOR_SET_SCHEMA(Fresh, 4, OpSchema().SetContextDependentFunctionBodyBuilder(Build));
ONNX_OPERATOR_SET_SCHEMA(Helped, 1, OpSchema().FunctionBody(BuildNodes()));
"""
OLD = [Op("Mul", 1), Op("Abs", 1), Op("Glow", 3, function=True), Op("Calm", 2, function=True)]
OLD += [Op("Tame", version, function=True) for version in (1, 3)]  # the docs tell only of the newest
NEW = [*OLD, Op("Mul", 4), Op("Fresh", 4, function=True), Op("ai.onnx.preview.Flex", 1, function=True)]
FILES = {
    CPU: table(entry("Mul", 1, 3), entry("Mul", 4), entry("Abs", 1)),
    "onnxruntime/core/session/environment.cc": (
        "RegisterOnnxOperatorSetSchema();\n// RegisterOnnxPreviewOperatorSetSchema();\n"
    ),
}


@pytest.fixture(scope="module")
def bump(tmp_path_factory):
    sources = {"onnx/defs/math/defs.cc": DEFS}
    return world(tmp_path_factory.mktemp("bump"), OLD, NEW, FILES, old_files=sources)


@pytest.fixture(scope="module")
def report(bump):
    return bump.report("--all")


def test_bodies_are_read_with_the_opsets_that_they_are_for():
    assert dict(parse_bodies(DEFS)) == {
        ("Glow", 3): {3: {"Constant", "Mul"}},
        ("Calm", 2): {2: {"Tame"}, 3: {"Tame"}},
        ("Tame", 1): {1: {"Abs"}},
        ("Tame", 3): {3: {"Abs"}},
        ("Flex", 1): {1: None},
        ("Fresh", 4): {4: None},
    }


def test_a_function_of_a_domain_that_is_never_registered_is_missing(report):
    found = by_label(report["ops"])["Flex-1"]["coverage"]["cpu"]
    assert found["support"] == "missing"
    assert "domain ai.onnx.preview" in found["not_inlined"]


def test_an_unchanged_op_whose_body_stops_fitting_is_a_regression(report, bump):
    [glow] = report["broken_functions"]
    assert (glow["name"], glow["action"], glow["support"]["cpu"]) == ("Glow", "regression", "missing")
    assert by_label(report["backlog"])["Calm-2"]["support"]["cpu"] == "function"
    regressions = " ".join(bump.run("1.2.0").stdout.split()).partition("Regressions")[2].partition("New k")[0]
    assert "Glow-3 unchanged missing" in regressions
    assert "opset 3" in regressions and "Mul changed" in regressions


def test_the_whole_table_has_only_the_opsets_that_a_body_fits(report):
    opsets = {row["name"]: row["function_opsets"] for row in report["supported"]["cpu"]}
    assert (opsets["Glow"], opsets["Calm"], opsets["Flex"]) == ([[3, 3]], [[2, 4]], [])


def test_a_body_that_cannot_be_expanded_is_said_not_to_be_known(report, bump, tmp_path):
    assert by_label(report["ops"])["Fresh-4"]["coverage"]["cpu"]["body_needs"] is None
    onnx.save(model(node("Fresh"), node("Glow"), opset=4), tmp_path / "m.onnx")
    checked = bump.report("--model", tmp_path / "m.onnx")["model"]
    assert [(it["name"], it["support"]) for it in checked["findings"]] == [
        ("Glow", "missing"),
        ("Fresh", "function"),
    ]
    assert [doubt.split()[0] for doubt in checked["doubts"]] == ["Fresh"]
    assert checked["problems"] == [f"It may not load. {checked['doubts'][0]}"]
