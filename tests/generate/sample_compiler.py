"""onnx-mlir's generated files in small. Each wheel is a stand-in that knows its version and its tests."""

from functools import partial

from orchestrator.upstream.cases.installing import cached_packages
from tests.generate.checkout import Checkout
from tests.kernels.runtime import docs
from tests.support import repos, wheels

SCRIPT = "utils/gen_onnx_mlir.py"
OPS = "src/Dialect/ONNX/ONNXOps.td.inc"
BUILD_TABLE = "src/Builder/OpBuildTable.inc"
NAMES = "test/backend/all_test_names.txt"
BACKEND = "test/backend/inference_backend.py"
BANNER = "//**** Do not modify this file directly.\n"
DATA = "onnx/backend/test/data"
GENERATORS = {f"{wheels.SCRIPTS}abs.py": wheels.script("Abs", "test_built", "abs(x)")}


def script(version, more=""):
    return f'''\
import os, sys, onnx
current_onnx_version = "{version}"
if current_onnx_version != onnx.__version__:
    print("version of expected onnx is " + current_onnx_version)
    quit()
{more}
print({BANNER!r} + ("ops of " + onnx.__version__ if "--dry-run-onnx-ops" in sys.argv else "table"))
'''


def names(version, *tests):
    return f"# Generated\n# From onnx {version}\ntest_vgg19_cpu\n" + "".join(
        f"test_{it}_cpu\n" for it in tests
    )


def make_onnx(path):
    def folders(*tests, content="model"):
        return {f"{DATA}/node/test_{test}/model.onnx": content for test in tests}

    repos.init(path)
    old = {f"{DATA}/real/test_vgg19/data.json": "{}", **folders("add", "gone", "unused", "xor")}
    repos.onnx_release(path, "1.16.0", {**docs(21), **old, "onnx/defs/math.cc": "16"})
    new = {**folders("gone", "unused", content=None), **folders("add_bcast"), "onnx/defs/math.cc": "17"}
    repos.onnx_release(path, "1.17.0", new)
    repos.commit(path, {"README.md": "The same ops as the release."})
    repos.git(path, "branch", "same-ops")
    repos.onnx_release(path, "1.18.0", {"onnx/defs/math.cc": "18"}, tag=False)
    repos.onnx_release(path, "1.18.1", {"onnx/defs/math.cc": "19"})
    repos.onnx_release(
        path, "1.23.0rc1", folders("add", "add_bcast", "xor", content=None) | GENERATORS, tag=False
    )
    repos.git(path, "branch", "candidate")
    repos.commit(path, {"onnx/defs/math.cc": "a fix"})
    repos.git(path, "branch", "after-the-candidate")
    repos.git(path, "reset", "-q", "--hard", "candidate")
    return path


def cache_wheels(*more):
    """There is none of 1.18.1."""
    for version in ("1.16.0", "1.17.0", *more):
        cached_packages(version, partial(write_wheel, version))


def write_wheel(version, packages):
    package = packages / "onnx"
    package.mkdir()
    (package / "__init__.py").write_text(f"__version__ = {version!r}", encoding="utf-8")


class Compiler(Checkout):
    submodule = "third_party/onnx"

    def bump_by_hand(self, version, ref=None, more=""):
        self.commit({SCRIPT: script(version, more)}, ref or f"v{version}")


def create(path, onnx, files):
    start = {
        SCRIPT: script("1.16.0"),
        OPS: f"{BANNER}ops of 1.16.0\n",
        BUILD_TABLE: f"{BANNER}table\n",
        NAMES: names("1.16.0", "add", "gone", "onnxmlir_own", "unused", "xor"),
    }
    pinned = repos.git(onnx, "rev-parse", "v1.16.0")
    return Compiler(repos.checkout(path, pinned, start | files, Compiler.submodule), onnx)
