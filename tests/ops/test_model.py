"""`integrate ops --model`."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from orchestrator.errors import UsageError
from orchestrator.ops.model_file import read_model
from tests.ops.samples import CONTRIB, CPU, CUDA, FLOATS, Op, entry, proto, table, world

COS, UNIFORM = Op("Cos", 7), Op("RandomUniformLike", 1)
OPS = [
    COS,
    COS.widened(22),
    UNIFORM,
    UNIFORM.widened(22),
    Op("Abs", 13),
    Op("Constant", 13, inputs=()),
    Op("If", 13, inputs=[("condition", " : tensor(bool)")]),
    Op("Cast", 13, types={"T": FLOATS, "U": FLOATS}, outputs=[("Y", " : U")]),
    Op("Scatter", 11, deprecated=True),
    Op("Bernoulli", 22, function=True),
    Op("Softsign", 22, function=True),
]
FILES = {
    CPU: table(entry("Cos", 7), entry("Abs", 13, type_="float"), *(entry(n, 13) for n in ("If", "Cast"))),
    CONTRIB: table(entry("FastGelu", 1, domain="kMSDomain")),
    CUDA: table(entry("Cos", 22)),
}


def node(op, source="x", result="y", **options):
    return helper.make_node(op, [source], [result], **options)


def graph(*nodes, initializer=()):
    return helper.make_graph(
        nodes, "g", [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1])], [], initializer
    )


def model(*nodes, opset=22, ir_version=10, functions=(), initializer=()):
    imports = [helper.make_opsetid(*pair) for pair in (("", opset), ("com.microsoft", 1), ("mine", 1))]
    body = graph(*nodes, initializer=initializer)
    return helper.make_model(body, opset_imports=imports, ir_version=ir_version, functions=functions)


def function(name, *nodes):
    return helper.make_function("mine", name, ["x"], ["y"], nodes, [helper.make_opsetid("", 22)])


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    return world(
        tmp_path_factory.mktemp("runtime"), OPS, OPS, FILES, old_files=proto(10), new_files=proto(10)
    )


@pytest.fixture
def check(runtime, tmp_path):
    def checked(proto_, *arguments):
        onnx.save(proto_, tmp_path / "modèle 1.onnx")
        return runtime.report("--model", tmp_path / "modèle 1.onnx", *arguments)["model"]

    return checked


def test_an_open_kernel_runs_the_model_until_the_op_gets_a_new_version(check):
    assert check(model(node("Cos"), opset=21))["findings"] == []
    [finding] = check(model(node("Cos", name="first"), node("Cos")))["findings"]
    assert "version 22 (registered: 7+)" in finding["reason"]
    assert (finding["nodes"], finding["runs_on"]) == (["first", "Cos#1"], ["cuda"])
    assert check(model(node("Cos")), "--provider", "cuda")["findings"] == []


def test_subgraphs_and_the_functions_that_are_called_are_searched(check):
    inner = node(
        "If", name="choice", then_branch=graph(node("Cos", name="deep")), else_branch=graph(node("Abs"))
    )
    functions = [
        function("Outer", node("Inner", domain="mine")),
        function("Inner", node("Cos", name="called"), node("Outer", domain="mine")),
        function("Unused", node("Cos", name="never")),
    ]
    inner.input[0] = "condition"
    [finding] = check(model(inner, node("Outer", domain="mine"), functions=functions))["findings"]
    assert finding["nodes"] == ["choice / then_branch / deep", "function mine.Inner / called"]


def test_each_node_that_cannot_run_has_its_reason(check):
    nodes = [
        node("Scatter"),
        node("Softsign"),
        node("Warp"),
        node("Warp", domain="mine"),
        node("Warp", domain="theirs"),
        node("FastGelu", domain="com.microsoft"),
        helper.make_node("Constant", [], ["c"], value_float=1.0),
    ]
    findings = check(model(*nodes, opset=21))["findings"]
    key_words = [
        "deprecated from opset 11",
        "only from opset 22",
        "no such op",
        "custom ops",
        "domain theirs",
    ]
    for finding, words in zip(findings, key_words, strict=True):
        assert words in finding["reason"]


def test_types_are_followed_through_the_graph_and_the_cpu_casts_float16(check):
    nodes = [
        node("Cast", "x", "wide", to=TensorProto.DOUBLE),
        node("Abs", "wide", "a"),
        node("Abs", "a", "b"),
        node("Cast", "x", "half", to=TensorProto.FLOAT16),
        node("Abs", "half", "c"),
    ]
    [finding] = check(model(*nodes))["findings"]
    assert (finding["reason"], finding["nodes"]) == (
        "the kernel lacks tensor(double) for T",
        ["Abs#1", "Abs#2"],
    )


def test_a_function_body_is_a_fallback_only_if_its_own_nodes_find_kernels(check):
    blocked, fallback = check(model(node("Softsign"), node("Bernoulli")))["findings"]
    assert (fallback["name"], fallback["support"]) == ("Softsign", "function")
    assert blocked["support"] == "missing"
    assert "its function body needs RandomUniformLike-22" in blocked["reason"]
    assert blocked["needs"][0] == "RandomUniformLike-22"


def test_a_model_that_is_newer_than_the_pinned_onnx_is_refused_as_a_whole(check):
    ir, opset = check(model(node("Abs"), opset=23, ir_version=11))["problems"]
    assert "IR version 11" in ir
    assert "ai.onnx opset 23" in opset


def test_names_from_the_model_stay_text(runtime, tmp_path):
    onnx.save(model(node("Cos", name="[red]a|b`\x1b[2J")), tmp_path / "m.onnx")
    assert "    [red]a|b`\n" in runtime.run("--model", tmp_path / "m.onnx").stdout
    assert "| `` [red]a\\|b` `` |" in runtime.run("--model", tmp_path / "m.onnx", "--markdown").stdout


def test_weights_are_not_loaded_from_inside_the_file_or_beside_it(tmp_path):
    def weights(name):
        return numpy_helper.from_array(np.ones(100_000, np.float32), name)

    constant = helper.make_node("Constant", [], ["c"], value=weights("c"))
    full = model(
        constant, node("If", then_branch=graph(initializer=[weights("inner")])), initializer=[weights("w")]
    )
    onnx.save(full, tmp_path / "inside.onnx")
    onnx.save(full, tmp_path / "beside.onnx", save_as_external_data=True, location="weights.bin")
    (tmp_path / "weights.bin").unlink()
    inside = read_model(tmp_path / "inside.onnx")
    assert inside.ByteSize() < 1000
    for read in (inside, read_model(tmp_path / "beside.onnx")):
        assert [(each.name, each.data_type) for each in read.graph.initializer] == [("w", TensorProto.FLOAT)]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "not an ONNX model"),
        (b"<ir_version: 10>\ngraph () => () {}", "not an ONNX model"),
        (model(node("Abs")).SerializeToString()[:-30], "cut short"),
        (numpy_helper.from_array(np.ones(3)).SerializeToString(), "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
    ids=["empty", "text", "truncated", "tensor", "lfs"],
)
def test_a_file_that_is_no_model_is_refused(tmp_path, content, complaint):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(UsageError, match=complaint):
        read_model(tmp_path / "m.onnx")


def test_nesting_past_the_limit_is_refused(runtime, tmp_path):
    chain = [function(f"F{depth}", node(f"F{depth + 1}", domain="mine")) for depth in range(80)]
    onnx.save(model(node("F0", domain="mine"), functions=chain), tmp_path / "m.onnx")
    assert "more than 64 levels deep" in runtime.run("--model", tmp_path / "m.onnx", expect=2).stderr
