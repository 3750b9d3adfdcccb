"""`integrate kernels --op`: Cast-24 gained an attribute, and QuantizeLinear-23 a type variable."""

import shutil

import pytest

from orchestrator.branch import IntegrationBranch
from orchestrator.errors import UsageError
from orchestrator.git import Repository
from orchestrator.kernels.named_ops import find_ops
from orchestrator.upstream.schemas import Schema, Schemas
from tests.kernels.runtime import (
    CPU,
    OPTIMIZER,
    TABLE,
    Runtime,
    class_name,
    cpu_kernels,
    docs,
    kernel,
    labels,
    table,
)
from tests.support import repos
from tests.support.cli import integrate, words_of

SCHEMAS = Schemas(
    [
        *(Schema("ai.onnx", "Cast", version) for version in (21, 23, 24)),
        Schema("ai.onnx", "Upsample", 10, deprecated=True),
        Schema("ai.onnx.ml", "LabelEncoder", 4),
    ]
)
FUSION = f"{OPTIMIZER}/fusion.cc"


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        (["Cast"], ["Cast-24"]),
        (["cast", " CAST-24 ", "ai.onnx::Cast"], ["Cast-24"]),
        (["Cast-22"], ["Cast-21"]),
        (["Cast 21 Cast v23, Cast"], ["Cast-21", "Cast-23", "Cast-24"]),
        (["Cast-23,labelencoder"], ["Cast-23", "ai.onnx.ml.LabelEncoder-4"]),
        (["ai.onnx.ml.LabelEncoder-4"], ["ai.onnx.ml.LabelEncoder-4"]),
    ],
)
def test_names_are_taken_as_people_type_them(typed, found):
    assert [schema.label for schema in find_ops(typed, SCHEMAS)] == found


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("Csat-24", "no op 'Csat'. Did you mean 'Cast'"),
        ("Cast-25", "no version 25"),
        ("ai.onnx.ml.Cast", "is in ai.onnx,"),
        ("Upsample", "Upsample-10 is deprecated"),
        (" ", "no name"),
    ],
)
def test_a_wrong_name_is_explained(typed, message):
    with pytest.raises(UsageError, match=message):
        find_ops([typed], SCHEMAS)


def test_an_op_is_named_with_its_command_and_then_done_for_review(runtime):
    checkout = runtime({**cpu_kernels(Cast=23), FUSION: 'bool a = Is(node, "Cast", {21, 23});\n'}, "1.18.0")

    plain = checkout.run("kernels", "1.19.0").stdout
    named = checkout.run("kernels", "1.19.0", "--op", "cast").stdout
    again = checkout.kernels("1.19.0", "--op", "Cast-24")

    assert "+attribute round_mode" in plain
    assert "integrate kernels 1.19.0 --op Cast " in " ".join(plain.split())
    assert "integrate kernels 1.19.0 --op Cast-24" in plain.partition("Next:")[2]
    assert "Review Cast-24: +attribute round_mode" in named
    assert "review: +attribute round_mode" in checkout.git("log", "-1", "--format=%b")
    assert "// TODO: Review this kernel for opset 24: +attribute round_mode" in checkout.read(
        f"{CPU}/cast.cc"
    )
    assert f"class {class_name('Cast', 24)};" in checkout.read(TABLE)
    assert "{21, 23, 24}" in checkout.read(FUSION)
    assert (again["commit"], again["manual"], again["left_alone"]) == (None, [], [])
    assert "Cast-24 is already served" in again["warnings"][0]


@pytest.mark.parametrize(("flags", "is_kept"), [([], False), (["--op", "Cast"], True), (["--backlog"], True)])
def test_a_persons_choice_never_gives_way_to_a_colleagues_push(runtime, flags, is_kept):
    checkout = runtime(cpu_kernels(Cast=23, Pad=23), "1.18.0")
    theirs = checkout.git("commit-tree", "-p", "HEAD", "-m", "Their work", "HEAD^{tree}")

    checkout.kernels("1.19.0", *flags)

    assert IntegrationBranch(Repository(checkout.path), "1.19.0").has_work_beyond(theirs) is is_kept


def test_a_name_takes_the_op_through_the_versions_that_older_bumps_left(runtime):
    checkout = runtime(cpu_kernels(Cast=19, Pad=19), "1.18.0")

    result = checkout.kernels("1.19.0", "--op", "Cast")

    assert labels(result["registered"]) == ["Cast-21", "Cast-23", "Cast-24"]
    assert [bool(op["change"]) for op in result["registered"]] == [False, False, True]


def test_an_op_that_needs_nothing_or_has_no_open_kernel_is_refused_before_any_commit(runtime):
    rows = class_name("Elu", 22), class_name("Pad", 23), class_name("Flatten", 21, 22)
    checkout = runtime({**cpu_kernels(Elu=22, Pad=23), TABLE: table(*rows)}, "1.18.0")

    for op, message in [
        ("Elu", "no new version"),
        ("Cast", "no cpu kernel"),
        ("Flatten", "kernel is 21-22"),
    ]:
        assert message in " ".join(checkout.run("kernels", "1.19.0", "--op", op, expect=2).stderr.split())
    assert checkout.git("branch", "--list", "integrate/*") == ""


def test_a_name_brings_back_what_a_person_reverted(runtime):
    checkout = runtime(cpu_kernels(Pad=19))
    checkout.git("revert", "--no-edit", checkout.kernels("1.16.0")["commit"])

    assert labels(checkout.kernels("1.16.0", "--op", "Pad")["registered"]) == ["Pad-21"]


def test_any_clone_reads_it_back_and_it_is_outdated_only_by_a_further_change(onnx_clone, tmp_path):
    onnx = shutil.copytree(onnx_clone, tmp_path / "onnx")
    checkout = Runtime.create(
        tmp_path / "runtime",
        onnx,
        {**cpu_kernels(Cast=23), f"{CPU}/cast.cc": kernel("Cast", 23, constraints(T1=FLOAT, T2=INT8))},
        "1.18.0",
    )
    [waiting] = checkout.run("rel-1.19.0", "--json").json["kernels"]["left_alone"]
    as_printed = integrate(*words_of(waiting["command"]), "--repo", checkout.path, "--json", expect=0)
    [done] = as_printed.json["registered"]
    checkout.git("switch", "main")
    repos.git(tmp_path, "clone", checkout.path, "clone")
    clone = Runtime(tmp_path / "clone", onnx)
    clone.git("switch", "integrate/onnx-1.19.0")
    repos.git(onnx, "switch", "rel-1.19.0")
    repos.commit(onnx, {"README.md": "A later commit.\n"})

    summary = clone.run("rel-1.19.0", "--json").json["kernels"]

    assert waiting["command"] == "integrate kernels --op Cast"
    assert (summary["registered"], summary["manual"], summary["left_alone"]) == ([done], [], [])
    assert (done["review"], done["change"].split(";")[0]) == (True, "+attribute round_mode")
    page = docs(24)["docs/Changelog.md"]
    repos.commit(onnx, {"docs/Changelog.md": page.replace("<tt>round_mode</tt>", "<tt>rounding</tt>")})
    [left] = clone.kernels("rel-1.19.0")["manual"]
    assert "onnx changed" in left["reason"] and "+attribute rounding" in left["reason"]


def constraints(**types):
    return "KernelDefBuilder()" + "".join(
        f'.TypeConstraint("{name}", {each})' for name, each in types.items()
    )


FLOAT, INT8 = "DataTypeImpl::GetTensorType<float>()", "DataTypeImpl::GetTensorType<int8_t>()"


@pytest.mark.parametrize(
    ("start", "pinned", "named", "types"),
    [(23, "1.18.0", [], INT8), (21, "1.17.0", ["QuantizeLinear-24"], "Quantized()")],
)
def test_a_constraint_that_the_schema_renamed_is_named_and_not_copied(plan, start, pinned, named, types):
    definition = kernel("QuantizeLinear", start, constraints(T1=FLOAT, T2=types))
    files = {**cpu_kernels(QuantizeLinear=start), f"{CPU}/quantizelinear.cc": definition}

    result, edited = plan(files, "1.19.0", pinned, named=named)

    [left] = result["manual"]
    assert (edited, left["file"]) == ({}, f"{CPU}/quantizelinear.cc")
    assert "T2" in left["reason"]
    assert left["reason"].endswith("rename it to T3")


def test_a_registration_that_matches_no_node_is_not_called_served(runtime):
    definition = kernel("QuantizeLinear", 23, constraints(T1=FLOAT, T2=INT8))
    checkout = runtime({**cpu_kernels(QuantizeLinear=23), f"{CPU}/quantizelinear.cc": definition}, "1.17.0")

    error = checkout.run("kernels", "1.18.0", "--op", "QuantizeLinear", expect=2).stderr

    assert "rename it to T3" in " ".join(error.split())


def test_a_constraint_that_the_op_never_had_is_noted(plan):
    [op] = plan(cpu_kernels(Cast=19))[0]["registered"]

    assert any("no type variable T:" in note and "T1, T2" in note for note in op["notes"])


def test_a_kernel_whose_constraints_were_renamed_is_copied(plan):
    definition = kernel("QuantizeLinear", 23, constraints(T1=FLOAT, T2=FLOAT, T3=INT8))
    files = {**cpu_kernels(QuantizeLinear=23), f"{CPU}/quantizelinear.cc": definition}

    assert labels(plan(files, "1.19.0", "1.18.0")[0]["registered"]) == ["QuantizeLinear-24"]
