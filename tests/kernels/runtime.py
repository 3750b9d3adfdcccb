"""A small runtime with ONNX Runtime's layout and macros, beside an onnx with the real schemas."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from orchestrator.demo.onnx_docs import pages, schemas_up_to
from orchestrator.git import Repository, Snapshot
from orchestrator.kernels.plan import plan_kernels
from orchestrator.playbook import load_playbook
from orchestrator.upstream.refs import resolve
from orchestrator.upstream.source import Upstream
from tests.support import repos
from tests.support.cli import integrate

CPU = "onnxruntime/core/providers/cpu"
TABLE = f"{CPU}/cpu_execution_provider.cc"
OPTIMIZER = "onnxruntime/core/optimizer"
OPS = {"Cast", "Elu", "Flatten", "Identity", "Pad", "QuantizeLinear", "SplitToSequence", "Transpose"}
RELEASES = {"1.15.0": 20, "1.16.0": 21, "1.17.0": 22, "1.18.0": 23, "1.19.0": 24}
FLOAT = 'KernelDefBuilder().TypeConstraint("T", DataTypeImpl::GetTensorType<float>())'


def docs(opset):
    return pages([schema for schema in schemas_up_to({"": opset}) if schema.name in OPS])


def make_onnx(path):
    repos.init(path)
    for version, opset in RELEASES.items():
        repos.onnx_release(path, version, docs(opset))
    return path


def class_name(op, start, end=None, type_=None, provider="kCpuExecutionProvider", domain="kOnnxDomain"):
    macro = f"ONNX_OPERATOR_{'VERSIONED_' if end else ''}{'TYPED_' if type_ else ''}KERNEL_CLASS_NAME"
    return f"{macro}({', '.join(str(each) for each in (provider, domain, start, end, type_, op) if each)})"


def table(*rows):
    """Each row is a class name, a comment or a directive."""

    def lines(form, indent):
        written = {"O": form, "/": indent + "{}", "#": "{}"}
        return "".join(written[row[0]].format(row) + "\n" for row in rows)

    return (
        "namespace onnxruntime {\n"
        + lines("class {};", "")
        + "\nStatus Register(KernelRegistry& registry) {\n"
        + "  static const BuildKernelCreateInfoFn function_table[] = {\n      BuildKernelCreateInfo<void>,\n"
        + lines("      BuildKernelCreateInfo<{}>,", "      ")
        + "  };\n}\n}\n"
    )


def kernel(op, start, builder=FLOAT):
    return f"ONNX_CPU_OPERATOR_KERNEL(\n    {op},\n    {start},\n    {builder},\n    {op});\n"


def cpu_kernels(**starts):
    """One open kernel for each op, in a file of its own."""
    files = {f"{CPU}/{op.lower()}.cc": kernel(op, start) for op, start in starts.items()}
    return {**files, TABLE: table(*(class_name(op, start) for op, start in starts.items()))}


@dataclass
class Runtime:
    path: Path
    onnx: Path

    @classmethod
    def create(cls, path, onnx, files, pinned="1.15.0"):
        return cls(repos.checkout(path, repos.git(onnx, "rev-parse", f"v{pinned}"), files), onnx)

    def run(self, *arguments, expect=0):
        return integrate(*arguments, "--repo", self.path, "--upstream", self.onnx, expect=expect)

    def kernels(self, *arguments):
        return self.run("kernels", *arguments, "--json").json

    def git(self, *arguments):
        return repos.git(self.path, *arguments)

    def read(self, path):
        return (self.path / path).read_bytes().decode()

    def pin(self, version):
        pinned = repos.git(self.onnx, "rev-parse", f"v{version}")
        repos.commit(self.path, {}, "Move onnx", {repos.SUBMODULE: pinned})


class Planner:
    def __init__(self, folder, onnx):
        empty = repos.init(folder)
        self._empty = Snapshot(Repository(empty), repos.commit(empty, {}))
        self._playbook, self._upstream = load_playbook("onnxruntime"), Upstream(str(onnx))
        self._onnx = cache(partial(resolve, self._upstream))

    def plan(self, files, new="1.16.0", old="1.15.0", **options):
        """The summary as JSON, and the new text of each file that changes. `options` go to `plan_kernels`."""
        tree = self._empty.with_changes({path: text.encode() for path, text in files.items()})
        onnx = self._onnx(old), self._onnx(new)
        plan = plan_kernels(self._playbook, tree, self._upstream, *onnx, release=new, earlier={}, **options)
        return plan.summary.as_json(), {
            path: plan.changeset.files[path].decode() for path in plan.changeset.paths
        }


def labels(ops):
    return [f"{op['name']}-{op['version']}" for op in ops]
