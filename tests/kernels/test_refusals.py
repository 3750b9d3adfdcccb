"""What cannot be done safely is left to a person, with nothing of that op changed."""

import difflib

import pytest

from tests.kernels.runtime import CPU, FLOAT, OPTIMIZER, TABLE, class_name, cpu_kernels, kernel, labels, table
from tests.refresh.helpers import on_main, refresh

PAD = f"{CPU}/pad.cc"
OPEN, FLATTEN = class_name("Pad", 19), class_name("Flatten", 13)
TEMPLATE = f"#define REGISTER(V) ONNX_CPU_OPERATOR_KERNEL(Pad, V, {FLOAT}, Pad<V>);\nREGISTER(19)\n"
SHARED_LISTS = {
    "onnxruntime/core/framework/element_type_lists.h": """\
using Old = TypeList<float, BFloat16>;
using Newer = mp_push_back<Old, Int4x2>;
""",
    "onnxruntime/core/framework/data_types.cc": """\
const std::vector<MLDataType>& DataTypeImpl::AllOld() {
  static std::vector<MLDataType> all = From<element_type_lists::Old>();
  return all;
}
const std::vector<MLDataType>& DataTypeImpl::AllNewer() {
  static std::vector<MLDataType> all = From<element_type_lists::Newer>();
  return all;
}
const std::vector<MLDataType>& DataTypeImpl::AllSequences() {
  return SequencesOf(AllOld());
}
""",
}


def constrained(**lists):
    return "KernelDefBuilder()" + "".join(
        f'.TypeConstraint("{name}", {types})' for name, types in lists.items()
    )


CASES = {
    "no definition": ({PAD: ""}, "Pad 19+ is not defined", TABLE, class_name("Pad", 19)),
    "an older entry without one": (
        {TABLE: table(FLATTEN, class_name("Pad", 13, 18), OPEN)},
        "Pad 13-18 is not defined",
        TABLE,
        "13, 18",
    ),
    "no declaration": (
        {TABLE: table(FLATTEN, OPEN).replace(f"class {OPEN};\n", "")},
        "is not declared",
        TABLE,
        "Pad",
    ),
    "defined in two files": (
        {f"{CPU}/pad_too.cc": kernel("Pad", 19)},
        "defined twice",
        f"{CPU}/pad_too.cc",
        "ONNX",
    ),
    "half done by a person": (
        {f"{CPU}/pad_new.cc": kernel("Pad", 21)},
        "Pad 21+ would be defined twice",
        f"{CPU}/pad_new.cc",
        "ONNX",
    ),
    "ranges that would overlap": (
        {TABLE: table(FLATTEN, OPEN, class_name("Pad", 20)), PAD: kernel("Pad", 19) + kernel("Pad", 20)},
        "overlap",
        TABLE,
        "Pad",
    ),
    "a template on the opset": ({PAD: TEMPLATE}, "`Pad<19>` would become `Pad<21>`", PAD, "REGISTER(19)"),
    "one of two files cannot be edited": (
        {
            TABLE: table(FLATTEN, OPEN, class_name("Pad", 19, type_="half")),
            f"{CPU}/fp16/pad.cc": f"ONNX_CPU_OPERATOR_TYPED_KERNEL(Pad, 19, half, {FLOAT}, Pad);\n",
            PAD: TEMPLATE,
        },
        "template on the opset",
        PAD,
        "REGISTER(19)",
    ),
    "a branch on the opset": (
        {
            PAD: '#include "core/providers/cpu/pad.h"\n' + kernel("Pad", 19),
            f"{CPU}/pad.h": "// Pads.\nbool wraps = info.node().SinceVersion() == 19;\n",
        },
        "tests `SinceVersion() == 19`",
        f"{CPU}/pad.h",
        "wraps",
    ),
    "the same, in a base class of another folder": (
        {
            PAD: '#include "core/providers/cpu/base/base.h"\n' + kernel("Pad", 19),
            f"{CPU}/base/base.h": '#include "deeper.h"\n#include "core/providers/cpu/base/base.h"\n',
            f"{CPU}/base/deeper.h": "bool wraps = 20 > opset_;\n",
        },
        "tests `20 > opset_`",
        f"{CPU}/base/deeper.h",
        "wraps",
    ),
    "a case for the opset": (
        {PAD: kernel("Pad", 19) + "void F() {\n  switch (opset_) {\n    case 19: break;\n  }\n}\n"},
        "tests `case 19`",
        PAD,
        "switch",
    ),
    "a use outside the table": (
        {f"{CPU}/other.cc": f"auto info = BuildKernelCreateInfo<{OPEN}>();\n"},
        "also used outside a table",
        f"{CPU}/other.cc",
        "auto info",
    ),
    "an entry behind an alias": (
        {
            TABLE: f"#define NAME(v, op) {class_name('op', 'v')}\n"
            + table(FLATTEN, OPEN).replace(OPEN, "NAME(19, Pad)")
        },
        "a form that the tool cannot edit",
        TABLE,
        "NAME(19, Pad)",
    ),
    "a macro that the runtime lacks": (
        {
            TABLE: table(FLATTEN, class_name("Pad", 19, type_="float")),
            PAD: f"ONNX_CPU_OPERATOR_TYPED_KERNEL(Pad, 19, float, {FLOAT}, Pad);\n",
            "include/onnxruntime/core/framework/op_kernel.h": (
                "#define ONNX_CPU_OPERATOR_VERSIONED_KERNEL(a)\n"
                "#define ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(a)\n"
            ),
        },
        "no macro ONNX_OPERATOR_VERSIONED_TYPED_KERNEL_CLASS_NAME",
        TABLE,
        "Pad",
    ),
}


@pytest.mark.parametrize(("files", "reason", "path", "on_the_line"), CASES.values(), ids=CASES)
def test_the_op_is_left_whole_and_the_others_are_done(plan, files, reason, path, on_the_line):
    fusion = {f"{OPTIMIZER}/fusion.cc": 'bool a = Is(node, "Pad", {19});\n'}
    before = {**cpu_kernels(Flatten=13, Pad=19), **fusion, **files}

    result, edited = plan(before)

    assert (labels(result["registered"]), labels(result["manual"])) == (["Flatten-21"], ["Pad-21"])
    [left] = result["manual"]
    assert reason in left["reason"]
    assert left["file"] == path
    assert on_the_line in (before | edited)[path].splitlines()[left["line"] - 1]
    for name, text in edited.items():
        diff = difflib.unified_diff(before[name].splitlines(), text.splitlines(), n=0)
        assert not [line for line in diff if "Pad" in line]


SHARING = kernel("Pad", 19, constrained(T="DataTypeImpl::AllNewer()"))
THROUGH_TYPE_CONTROL = (
    "ORT_SPECIFY_OP_KERNEL_ARG_DEFAULT_TYPE_LIST(kCpu, kD, Pad, 19, Input, 0, lists::Newer);\n"
    "using Enabled = ORT_OP_KERNEL_ARG_ENABLED_TYPE_LIST(kCpu, kD, Pad, 19, Input, 0);\n"
    + kernel("Pad", 19, constrained(T="FromTypeList<Enabled>()"))
)


@pytest.mark.parametrize("source", [SHARING, THROUGH_TYPE_CONTROL], ids=["directly", "through type control"])
def test_a_shared_list_that_holds_a_new_type_is_a_decision(runtime, source):
    checkout = runtime({**cpu_kernels(Flatten=13, Pad=19), PAD: source, **SHARED_LISTS})

    plain = checkout.kernels("1.16.0")
    untouched = checkout.read(PAD)
    [named] = checkout.kernels("1.16.0", "--op", "Pad-21")["registered"]

    [left] = plain["left_alone"]
    assert (labels(plain["registered"]), plain["manual"], untouched) == (["Flatten-21"], [], source)
    assert left["types_claimed"] == named["types_claimed"] == ["int4"]
    assert "int4" not in named["types_to_add"]
    assert "now claims: int4" in checkout.git("log", "-1", "--format=%b")


def test_a_refresh_does_not_let_a_kernel_claim_a_type_that_nobody_chose(runtime):
    checkout = runtime({**cpu_kernels(Pad=19), **SHARED_LISTS})
    checkout.run("bump", "1.16.0")
    checkout.kernels()
    on_main(checkout, {PAD: SHARING})

    assert "now claim int4" in str(refresh(checkout, expect=1)["reasons"])


def test_no_command_is_offered_that_would_be_refused(runtime):
    checkout = runtime(
        {**cpu_kernels(Cast=23), f"{CPU}/cast.cc": kernel("Cast", 23) + "bool a = opset_ == 23;\n"}, "1.18.0"
    )
    checkout.run("bump", "1.19.0")

    [left] = checkout.kernels()["left_alone"]
    named = checkout.run("kernels", "--op", "Cast").stdout

    assert left["command"] is None
    assert f"{CPU}/cast.cc" in left["obstacle"]
    assert "--op" not in named
    assert "integrate defer Cast-24" in named


def test_a_test_of_the_opset_that_may_be_for_another_op_is_shown_to_the_reviewer(plan):
    tests = "bool a = opset_ >= 13, b = start_version >= 16, c = CUDA_VERSION == 13;  // opset == 13\n"
    files = {
        f"{CPU}/flatten.cc": tests + '#include "util.h"\nKernel<13> opset;\n' + kernel("Flatten", 13),
        f"{CPU}/elsewhere/util.h": "bool d = opset == 13;\n",
    }

    result, _ = plan({**cpu_kernels(Flatten=13), **files})

    [op] = result["registered"]

    [note] = op["notes"]
    assert f"{CPU}/flatten.cc:1 tests `start_version >= 16`" in note and "another op" in note


def test_a_type_that_is_defined_but_in_no_table_is_still_to_add(plan):
    variants = "".join(
        f"ONNX_CPU_OPERATOR_TYPED_KERNEL(Elu, 6, {type_}, {constrained(T=f'Type<{type_}>()')}, Elu);\n"
        for type_ in ("float", "BFloat16")
    )
    files = {f"{CPU}/elu.cc": variants, TABLE: table(class_name("Elu", 6, type_="float"))}

    [op] = plan(files, "1.17.0", "1.16.0")[0]["registered"]

    assert op["types_to_add"] == ["bfloat16"]


def test_the_comment_stays_short_when_an_op_gains_every_optional(plan):
    builder = constrained(V="Type<float>()")
    files = {**cpu_kernels(Identity=14), f"{CPU}/identity.cc": kernel("Identity", 14, builder)}

    _, edited = plan(files, "1.15.0", backlog=True)

    comment = "// TODO: Add support for optional(...) and optional(seq(...)), new in opset 16.\n"
    assert comment in edited[f"{CPU}/identity.cc"]


def test_only_the_types_that_a_kernel_does_not_name_are_still_to_add(plan):
    files = {
        PAD: "using Own = TypeList<float, Int4x2>;\n" + kernel("Pad", 19, constrained(T="From<Own>()")),
        f"{CPU}/flatten.cc": kernel("Flatten", 13, constrained(T="DataTypeImpl::AllOld()")),
        f"{CPU}/cast.cc": kernel("Cast", 19, constrained(T1="Type<float>()")),
    }

    result, _ = plan({**cpu_kernels(Cast=19, Flatten=13, Pad=19), **files, **SHARED_LISTS})

    cast, flatten, pad = result["registered"]

    assert {"int4", "uint4"} & set(pad["types_to_add"]) == {"uint4"}
    assert {"float8e5m2", "int4", "uint4"} < set(flatten["types_to_add"])
    [note] = cast["notes"]
    assert "no limit on T2" in note


def test_a_sequence_of_a_type_that_the_tensors_exclude_is_not_inherited(plan):
    builder = constrained(T="Type<float>()", S="DataTypeImpl::AllSequences()")
    files = {f"{CPU}/splittosequence.cc": kernel("SplitToSequence", 11, builder), **SHARED_LISTS}

    result, _ = plan({**cpu_kernels(SplitToSequence=11), **files}, "1.19.0", "1.18.0")

    [op] = result["registered"]

    assert op["types_to_add"] == ["bfloat16"]
