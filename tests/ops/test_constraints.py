"""A kernel counts only if its type constraints fit the schema."""

import re

import pytest

from orchestrator.cpp.constraints import read_constraints
from orchestrator.runtime.matching import lost_types, mismatch, renamed
from orchestrator.upstream.changelog import Parameter
from orchestrator.upstream.schemas import Schema
from tests.ops.samples import CPU, KERNEL_DOC, Op, by_label, entry, kernel_doc, table, world

FLOAT, INT8, INT64 = (frozenset([f"tensor({name})"]) for name in ("float", "int8", "int64"))


def quantize(version, scale, output, **types):
    inputs = (Parameter("x", "T1"), Parameter("scale", scale), Parameter("axes", "tensor(int64)", "optional"))
    return Schema("ai.onnx", "Q", version, inputs=inputs, outputs=(Parameter("y", output),), types=types)


Q21 = quantize(21, "T1", "T2", T1=FLOAT | INT64, T2=INT8)
Q23 = quantize(23, "T2", "T3", T1=FLOAT | INT64, T2=FLOAT, T3=INT8)


@pytest.mark.parametrize(
    ("constraints", "ending"),
    [
        ({"T1": FLOAT, "T2": INT8}, "scale in Q-23.*rename it to T3"),
        ({"T1": INT8}, "allow float, int64"),
        ({"T": FLOAT}, "variable T: use T1, T2, axes, T3"),
        ({"x": None}, "variable x: use T1, T2, axes, T3"),
    ],
)
def test_a_mismatch_names_the_constraint_to_change(constraints, ending):
    assert re.search(f"{ending}$", mismatch(constraints, Q23, Q21))


@pytest.mark.parametrize(
    "constraints",
    [{}, {"T1": FLOAT, "T3": INT8}, {"T2": FLOAT | INT8}, {"T2": None}, {"axes": INT64}, {"axes": FLOAT}],
)
def test_constraints_that_some_node_can_meet_are_no_mismatch(constraints):
    assert mismatch(constraints, Q23, Q21) is None


def test_a_variable_is_renamed_when_it_binds_none_of_its_old_parameters():
    assert renamed(Q21, Q23) == {"T2": "T3"}
    assert renamed(Q23, Q23) == {}


def test_lost_types_follow_the_parameter_and_not_the_name():
    was = {"T1": FLOAT | INT64, "T2": INT8}
    assert lost_types(was, Q21, {"T1": FLOAT, "T2": FLOAT, "T3": INT8}, Q23) == {"T1": INT64}
    assert lost_types(was, Q21, {"T1": None}, Q23) == {}


def test_types_are_known_only_where_a_definition_spells_all_of_them_out():
    builder = (
        'KernelDefBuilder().TypeConstraint("A", {DataTypeImpl::GetTensorType<float>(), '
        'DataTypeImpl::GetTensorType<int8_t>()}).TypeConstraint("B", BuildKernelDefConstraints<int64_t>())'
        '.TypeConstraint("C", Join(DataTypeImpl::GetTensorType<float>(), More())).TypeConstraint("D", All())'
    )
    assert read_constraints(builder).types == {"A": FLOAT | INT8, "B": INT64, "C": None, "D": None}


@pytest.mark.parametrize(
    ("builder", "expressions", "is_complete"),
    [
        ('KernelDefBuilder().TypeConstraint("T", A(B(C(D(1, 2)))))', {"T": "A(B(C(D(1, 2))))"}, True),
        ('(*KernelDefBuilder::Create()).TypeConstraint("T", A).TypeConstraint("T", B)', {"T": "B"}, True),
        ('KernelDefBuilder().TypeConstraint(name, A).TypeConstraint("U", B)', {"U": "B"}, False),
        ('MakeBuilder().TypeConstraint("T", A)', {"T": "A"}, False),
    ],
)
def test_a_builder_says_whether_all_of_its_constraints_were_read(builder, expressions, is_complete):
    assert read_constraints(builder) == (expressions, is_complete)


OLD = Op("Q", 21, types={"T": "tensor(int8), tensor(uint8)"}, inputs=(("scale", " : tensor(float)"),))
NEW = OLD.at(
    23,
    types={"T": "tensor(float)", "U": OLD.types["T"]},
    inputs=(("scale", " : T"),),
    outputs=(("Y", " : U"),),
)
SOURCE = "onnxruntime/core/providers/cpu/math/q.cc"
STALE_DOC = [("Q", "21+", OLD.types["T"])]
FRESH_DOC = [("Q", "23+", OLD.types["T"]), ("", "[21, 22]", OLD.types["T"])]


def source(name, types):
    builder = 'KernelDefBuilder().TypeConstraint("{}", {})'
    return (
        f"ONNX_CPU_OPERATOR_VERSIONED_KERNEL(Q, 21, 22, {builder.format('T', 'Bytes()')}, Q);\n"
        f"ONNX_CPU_OPERATOR_KERNEL(Q, 23, {builder.format(name, types)}, Q);\n"
    )


def branch(folder, doc, more=()):
    files = {CPU: table(entry("Q", 21, 22), entry("Q", 23)), KERNEL_DOC: kernel_doc(CPU=doc)}
    return world(folder, [OLD], [OLD, NEW, *more], files | {SOURCE: source("T", "Bytes()")})


@pytest.mark.parametrize("doc", [STALE_DOC, FRESH_DOC], ids=["doc lags", "doc regenerated"])
def test_a_copied_kernel_is_a_regression_until_its_definition_is_corrected(tmp_path, doc):
    bump = branch(tmp_path, doc)
    (op,) = bump.report()["ops"]
    assert (op["support"]["cpu"], op["action"]) == ("missing", "regression")
    assert op["coverage"]["cpu"]["location"] == {"path": SOURCE, "line": 2}
    assert "rename it to U (cpu)" in " ".join(bump.run("1.2.0").stdout.split())
    (bump.repo / SOURCE).write_text(source("U", "Bytes()"))
    (op,) = bump.report()["ops"]
    assert (op["support"]["cpu"], op["action"]) == ("kernel", "none")


def test_a_lost_type_is_a_regression_of_a_kernel_that_still_matches(tmp_path):
    bump = branch(tmp_path, STALE_DOC)
    (bump.repo / SOURCE).write_text(source("U", "DataTypeImpl::GetTensorType<int8_t>()"))
    (op,) = bump.report()["ops"]
    assert (op["support"]["cpu"], op["action"]) == ("kernel", "regression")
    assert op["coverage"]["cpu"]["lost_types"] == {"U": ["tensor(uint8)"]}


def test_the_version_after_a_broken_kernel_is_a_regression_too(tmp_path):
    ops = by_label(branch(tmp_path, FRESH_DOC, [NEW.at(24)]).report("--from", "1.1.0")["ops"])
    assert ops["Q-24"]["action"] == "regression"
    assert "rename it to U" in ops["Q-24"]["advice"]
