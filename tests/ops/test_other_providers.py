"""Which other providers `--model` offers for a node that the CPU cannot run."""

import onnx
import pytest

from tests.ops.samples import CPU, Op, entry, table, world

PROVIDERS = "onnxruntime/core/providers"
TYPES = {"T": "tensor(float), tensor(int64)"}


def provider(name, types):
    builder = f'KernelDefBuilder().TypeConstraint("T", {types})'
    definitions = (
        f"ONNX_OPERATOR_KERNEL_EX({op}, kOnnxDomain, 13, kIt, {builder}, It);\n" for op in ("Abs", "Neg")
    )
    return {
        f"{PROVIDERS}/{name}/{name}_execution_provider.cc": table(entry("Abs", 13), entry("Neg", 13)),
        f"{PROVIDERS}/{name}/unary.cc": "".join(definitions),
    }


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    ops = [Op("Abs", 13, TYPES), Op("Neg", 13, TYPES)]
    files = {
        CPU: table(entry("Abs", 13, type_="float")),
        **provider("cuda", "BuildKernelDefConstraints<float, int64_t>()"),
        **provider("js", "Floats()"),
        f"{PROVIDERS}/js/types.h": "const std::vector<MLDataType>& Floats() {\n  return Build<float>();\n}\n",
        **provider("webgpu", "Unknown()"),
    }
    return world(tmp_path_factory.mktemp("runtime"), ops, ops, files)


@pytest.mark.parametrize(("op", "offered"), [("Abs", {"cuda"}), ("Neg", {"cuda", "webgpu"})])
def test_a_provider_that_lacks_the_type_is_not_offered(runtime, tmp_path, op, offered):
    """The CPU lacks int64 for Abs, so an offer takes evidence. It has no Neg at all."""
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.INT64, [1]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node(op, ["x"], ["y"])], "graph", [x], [y])
    onnx.save(
        onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)]), tmp_path / "m.onnx"
    )
    [finding] = runtime.report("--model", tmp_path / "m.onnx")["model"]["findings"]
    assert set(finding["runs_on"]) == offered
