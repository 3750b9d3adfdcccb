"""A kernel is never registered again for a type that the new version no longer allows."""

import pytest

from orchestrator.cpp.registrations import KernelFile
from tests.kernels.runtime import CPU, TABLE, Planner, Runtime, class_name, kernel, labels, table
from tests.ops.samples import KERNEL_DOC, Op, kernel_doc, world

SOURCE = f"{CPU}/sum.cc"
SUM = Op("Sum", 18, types={"T": "tensor(float), tensor(int32), tensor(int64)"})
NARROWED = SUM.at(28, types={"T": "tensor(float)"})
MACROS = """\
#define TYPED(T, start) \\
  ONNX_CPU_OPERATOR_TYPED_KERNEL(Sum, start, T, \\
      KernelDefBuilder().TypeConstraint("T", DataTypeImpl::GetTensorType<T>()), Sum<T>);
#define BOTH(start) \\
  TYPED(float, start) \\
  TYPED(int32_t, start)

"""
TYPED = table(*(class_name("Sum", 18, type_=type_) for type_ in ("float", "int32_t", "int64_t")))


def runtime_of(folder, files, old=(SUM,), new=(SUM, NARROWED)):
    bump = world(folder, old, new, files)
    return Runtime(bump.repo, bump.onnx)


def listed(types, start=18):
    builder = f'KernelDefBuilder().TypeConstraint("T", {types})'
    return {SOURCE: kernel("Sum", start, builder), TABLE: table(class_name("Sum", start))}


def test_typed_kernels_of_removed_types_are_closed_and_neither_copied_nor_documented(tmp_path):
    files = {SOURCE: f"{MACROS}BOTH(18)\nTYPED(int64_t, 18)\n", TABLE: TYPED}
    files[KERNEL_DOC] = kernel_doc(CPU=[("Sum", "18+", SUM.types["T"])])
    runtime = runtime_of(tmp_path, files)
    [done] = runtime.kernels("1.2.0", "--op", "Sum")["registered"]
    assert done["types_dropped"] == ["int32", "int64"]
    expected = {"Sum 18-27 (float)", "Sum 18-27 (int32_t)", "Sum 18-27 (int64_t)", "Sum 28+ (float)"}
    assert {str(it.symbol) for it in KernelFile(SOURCE, runtime.read(SOURCE)).definitions} == expected
    assert {str(it.symbol) for it in KernelFile(TABLE, runtime.read(TABLE)).listings} == expected
    runtime.pin("1.2.0")
    runtime.run("generate")
    assert "|28+|**T** = tensor(float)|\n|||[18, 27]|" in runtime.read(KERNEL_DOC)


@pytest.fixture(scope="module")
def plan_narrowed(tmp_path_factory):
    onnx = world(tmp_path_factory.mktemp("narrowed"), (SUM,), (SUM, NARROWED), {}).onnx
    return Planner(tmp_path_factory.mktemp("empty"), onnx).plan


@pytest.mark.parametrize(
    ("types", "reason"),
    [
        ("BuildKernelDefConstraints<float, int32_t>()", "holds int32"),
        ("BuildKernelDefConstraints<int64_t>()", "match no node"),
        ("Numbers()", "holds int64"),
        ("Unknown()", "cannot read"),
        ("Floats()", None),
    ],
)
def test_a_list_of_types_is_copied_only_if_it_is_known_to_hold_no_removed_one(plan_narrowed, types, reason):
    lists = "".join(
        f"const std::vector<MLDataType>& {name}() {{\n  return Build<{elements}>();\n}}\n"
        for name, elements in (("Numbers", "float, int64_t"), ("Floats", "float"))
    )
    files = {**listed(types), f"{CPU}/lists/types.cc": lists}
    result, _ = plan_narrowed(files, "1.2.0", "1.1.0", named=["Sum-28"])
    assert labels(result["registered"]) == ([] if reason else ["Sum-28"])
    assert [reason in op["reason"] for op in result["manual"]] == ([True] if reason else [])


def test_a_version_that_only_gains_types_does_not_carry_on_one_that_was_removed_earlier(tmp_path):
    widened = SUM.at(29, types={"T": "tensor(float), tensor(double)"})
    files = listed("BuildKernelDefConstraints<float, int32_t>()", start=28)
    result = runtime_of(tmp_path, files, (SUM, NARROWED), (SUM, NARROWED, widened)).kernels("1.2.0")
    assert (labels(result["manual"]), result["changed"]) == (["Sum-29"], [])
