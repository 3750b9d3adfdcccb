"""Every place where a person names an op takes the same spellings."""

import pytest

from orchestrator.upstream.op_names import OpName, names_op, parse_op_name
from tests.kernels.runtime import cpu_kernels, labels

KNOWN = ["Cast", "Col2Im", "LabelEncoder", "Log", "Log1p", "ReduceL1", "ReduceL2"]
SPELLINGS = [
    "Cast",
    "CAST-24",
    "Cast24",
    "cast_24",
    "Cast:24",
    "Cast@24",
    "Cast-v24",
    "Cast 24",
    "ai.onnx.Cast",
    "ai.onnx::Cast",
    "AI.ONNX::cast24",
]


@pytest.mark.parametrize(
    ("typed", "parsed"),
    [
        ("log1p", (None, "Log1p", None)),
        ("Log13", (None, "Log", 13)),
        ("Col2Im18", (None, "Col2Im", 18)),
        ("ReduceL2", (None, "ReduceL2", None)),
        ("ReduceL2-18", (None, "ReduceL2", 18)),
        ("reducel118", (None, "ReduceL1", 18)),
        ("ai.onnx.ml::labelencoder4", ("ai.onnx.ml", "LabelEncoder", 4)),
        ("ai.onnx.ml.LabelEncoder-4", ("ai.onnx.ml", "LabelEncoder", 4)),
        ("*Linear-21", (None, "*Linear", 21)),
        ("Unknown2", (None, "Unknown2", None)),
    ],
)
def test_a_digit_is_a_version_only_after_a_whole_name(typed, parsed):
    assert parse_op_name(typed, KNOWN) == OpName(*parsed)


def test_a_name_in_a_file_means_one_op():
    assert all(names_op(typed, "Cast-24") for typed in SPELLINGS)
    assert names_op("labelencoder4", "ai.onnx.ml.LabelEncoder-4")
    assert not any(names_op(typed, "Cast-24") for typed in ("Cast23", "CastLike", "ai.onnx.ml.Cast"))


def test_defer_and_kernels_take_the_same_spellings(runtime):
    checkout = runtime(cpu_kernels(Cast=23), "1.18.0")
    checkout.run("1.19.0")
    options = [word for typed in SPELLINGS for word in ("--op", typed)]

    # One name that cannot be read makes either command refuse them all.
    registered = checkout.kernels("--dry-run", *options)["registered"]
    deferred = checkout.run("defer", *SPELLINGS, "--why", "Later", "--dry-run", "--json").json["deferred"]

    assert labels(registered) == labels(deferred) == ["Cast-24"]
