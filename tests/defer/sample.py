"""A small onnx with node tests, and a runtime whose kernels its next release leaves behind."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from onnx import TensorProto, helper

from orchestrator.project import open_checkout
from orchestrator.steps.protocol import Context, all_steps
from orchestrator.upstream.source import TEST_DATA
from tests.ops.samples import CPU, CUDA, FLOATS, Op, docs, entry, proto, table
from tests.support.cli import integrate
from tests.support.repos import SUBMODULE, checkout, commit, git, init, onnx_release

FILTERS = "onnxruntime/test/testdata/onnx_backend_test_series_filters.jsonc"
FILTER_TEXT = '{\r\n\t"current_failing_tests": [\r\n\t\t"^test_cos_skipped" // theirs\r\n\t]\r\n}\r\n'
FUSION = "onnxruntime/core/optimizer/fusion.cc"
BRANCH = "integrate/onnx-1.2.0"

UNIFORM, SHAPE, SIN, TAN = Op("RandomUniformLike", 1), Op("Shape", 13), Op("Sin", 7), Op("Tan", 7)
OLD_OPS = [
    Op("Abs", 13),
    Op("Cos", 7),
    Op("Greater", 13, types={"T": FLOATS, "T1": "tensor(bool)"}, outputs=[("C", " : T1")]),
    Op(
        "Cast",
        13,
        types={"T1": f"{FLOATS}, tensor(bool)", "T2": FLOATS},
        inputs=[("X", " : T1")],
        outputs=[("Y", " : T2")],
    ),
    Op("Bernoulli", 15, function=True),
    UNIFORM,
    SHAPE,
    SIN,
    TAN,
]
NEW_OPS = [
    *OLD_OPS,
    *(op.at(22, attributes=[("mode", "int")]) for op in (UNIFORM, SHAPE, SIN, TAN)),
    Op("Bernoulli", 22, function=True),
    Op("Det", 22),
]
ENTRIES = [
    *(entry(name, 13) for name in ("Greater", "Cast", "Shape")),
    entry("Abs", 13, type_="float"),
    entry("Cos", 7),
    entry("Sin", 7),
    entry("Sin", 22),
    entry("Tan", 7),
    entry("Tan", 22),
    entry("RandomUniformLike", 1),
]


def fusion(versions):
    return f'IsSupportedOptypeVersionAndDomain(node, "Tan", {{{versions}}});\n'


def node_test(*ops, element=TensorProto.FLOAT):
    values = [helper.make_tensor_value_info(f"v{n}", element, [1]) for n in range(len(ops) + 1)]
    nodes = [helper.make_node(op, [f"v{n}"], [f"v{n + 1}"]) for n, op in enumerate(ops)]
    graph = helper.make_graph(nodes, "test", values[:1], values[-1:])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)
    return model.SerializeToString()


TESTS = {
    "test_abs": node_test("Abs"),
    "test_abs_double": node_test("Abs", element=TensorProto.DOUBLE),
    "test_bernoulli": node_test("Bernoulli"),
    "test_cos_skipped": node_test("Det"),
    "test_damaged": b"\xff\xff",
    "test_det": node_test("Det"),
    "test_det_FLOAT16": node_test("Det"),
    "test_det_of_uniform": node_test("RandomUniformLike", "Det"),
    "test_shape": node_test("Shape"),
    "test_uniform_-1": node_test("RandomUniformLike"),
}
UNIFORM_TESTS = ["test_bernoulli", "test_det_of_uniform", "test_uniform_-1"]


@dataclass
class Sample:
    onnx: Path
    repo: Path

    @classmethod
    def create(cls, folder):
        """On the integration branch, with the pin moved."""
        onnx = init(folder / "onnx")
        old = onnx_release(onnx, "1.1.0", docs(OLD_OPS) | proto(10))
        models = {f"{TEST_DATA}/node/{name}/model.onnx": model for name, model in TESTS.items()}
        new = onnx_release(onnx, "1.2.0", docs(NEW_OPS) | models)
        files = {
            CPU: table(*ENTRIES),
            CUDA: table(entry("Sin", 7)),
            FILTERS: FILTER_TEXT,
            FUSION: fusion("7"),
        }
        repo = checkout(folder / "runtime", old, files)
        git(repo, "switch", "-q", "-c", BRANCH)
        commit(repo, {}, f"Bump\n\nOnnx-Integrate: bump 1.2.0\nOnnx-Commit: {new}", {SUBMODULE: new})
        return cls(onnx, repo)

    def copy(self, folder):
        return Sample(self.onnx, shutil.copytree(self.repo, folder / "runtime"))

    def run(self, *arguments, expect=0):
        return integrate(*arguments, "--repo", self.repo, "--upstream", self.onnx, expect=expect)

    def defer(self, *arguments, why="Next release", expect=0):
        return self.run("defer", *arguments, "--why", why, "--json", expect=expect).json

    def plan(self):
        return self.run("1.2.0", "--dry-run", "--json").json

    def summary(self, step):
        """That of one step at the branch's tip. It is much quicker than the whole plan."""
        project = open_checkout(self.repo, upstream=str(self.onnx))
        with project.repository.steady():
            state = project.state_of(project.branch("1.2.0"))
            return all_steps()[step].summarise(Context.at(project, state), state.tip).as_json()

    def register(self, *entries):
        commit(self.repo, {CPU: table(*ENTRIES, *entries)}, "Write a kernel")

    @property
    def filters(self):
        return (self.repo / FILTERS).read_bytes().decode()
