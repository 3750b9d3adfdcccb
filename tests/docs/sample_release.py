"""The release that the manual walks through: a few ops of ONNX 1.19, on the fakes of both services.

Its opsets are ones that every supported onnx knows, and the old one runs on every supported onnxruntime.
"""

import numpy as np
from onnx import TensorProto, helper

from orchestrator.demo import kernel_sources, onnx_docs
from tests.fakes.azure import fails, loses_agent, passes
from tests.integration.world import REQUIREMENTS, World
from tests.support import repos
from tests.testdata.cases import X, case, in_onnx

REF = "rel-1.19.0"
BRANCH = "integrate/onnx-1.19.0"
ORIGIN = "../onnxruntime.origin.git"
_OPS = {"Abs", "Cast", "Identity", "TensorScatter"}
_KERNELS = {"Abs": 13, "Cast": 23, "Identity": 23}
_FILTERS = "onnxruntime/test/testdata/onnx_backend_test_series_filters.jsonc"
_OPEN_END = 2**31 - 1

_PIPELINES = """\
[[pipeline]]
name = "Python packaging"
gate = true
node_tests = true

[[pipeline]]
name = "Python package test"
after = "Python packaging"
"""
_FAILED_TEST = """\
======================================================================
ERROR: {test}_cpu (__main__.OnnxBackendNodeModelTest.{test}_cpu)
----------------------------------------------------------------------
Traceback (most recent call last):
  File "onnxruntime_inference_collection.py", line 561, in _create_inference_session
    sess.initialize_session(providers, provider_options, disabled_optimizers)
onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented: [ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : \
Could not find an implementation for {op}(24) node with name ''

"""
MISSING_KERNELS_LOG = "".join(
    _FAILED_TEST.format(test=test, op=op)
    for test, op in (("test_cast_FLOAT_to_DOUBLE", "Cast"), ("test_tensorscatter", "TensorScatter"))
)


def _docs(opset):
    return onnx_docs.pages([schema for schema in onnx_docs.schemas_up_to({"": opset}) if schema.name in _OPS])


def _node_tests(opset):
    stamp = {"opsets": {"": opset}, "ir": 10}
    cast = helper.make_node("Cast", ["x"], ["y"], to=TensorProto.DOUBLE)
    files = {
        **case("test_abs", "Abs", {"x": X}, {"y": abs(X)}),
        **case("test_identity", "Identity", {"x": X}, {"y": X}, **stamp),
        **case("test_cast_FLOAT_to_DOUBLE", [cast], {"x": X}, {"y": np.float64(X)}, **stamp),
    }
    if opset == 24:
        cache = X.reshape(1, 3, 1)
        inputs = {"cache": 0 * cache, "update": cache}
        files |= case("test_tensorscatter", "TensorScatter", inputs, {"y": cache}, **stamp)
    return in_onnx(files)


def make_onnx(path):
    repos.init(path)
    for version, opset in (("1.18.0", 23), ("1.19.0", 24)):
        repos.onnx_release(path, version, {**_docs(opset), **_node_tests(opset)})
    return path


def make_world(path, onnx, azure, github):
    """The first round fails for two kernels. In the second, the consumer loses its agent once."""
    kernels = [kernel_sources.Kernel("kOnnxDomain", start, _OPEN_END, op) for op, start in _KERNELS.items()]
    config = (
        "poll_seconds = 0.01\ntrigger_wait_seconds = 0\npreflight = false\n"
        f'[azure]\norganization = "{azure.organization}"\nproject = "{azure.project}"\n'
        f"{github.toml()}{_PIPELINES}"
    )
    files = {
        **kernel_sources.sources(kernels),
        ".gitmodules": f'[submodule "onnx"]\n\tpath = {repos.SUBMODULE}\n\turl = {onnx.as_posix()}\n',
        REQUIREMENTS: "numpy\nonnx==1.18.0\n",
        _FILTERS: '{\n    "current_failing_tests": []\n}\n',
        "pipelines.toml": config,
    }
    repo = repos.checkout(path, repos.git(onnx, "rev-parse", "v1.18.0"), files)
    # Relative, so that the plan's lines break in the same places on every machine.
    repos.git(repo, "remote", "set-url", "origin", ORIGIN)
    azure.add("Python packaging")
    azure.add("Python package test", consumes="Python packaging")
    azure.script("Python packaging", fails(MISSING_KERNELS_LOG), passes(), passes())
    azure.script("Python package test", loses_agent(), passes(), passes())
    return World(onnx, repo, azure, github)


def move_the_base(world):
    """A colleague's commit on main, which conflicts with the moved pin on the next line."""
    clone = world.fresh_clone()
    repos.commit(clone, {REQUIREMENTS: "numpy>=2\nonnx==1.18.0\n"}, "Require numpy 2")
    repos.git(clone, "push", "-q")


def merge(world):
    """As GitHub does it."""
    repos.git(world.origin, "update-ref", "refs/heads/main", BRANCH)
    world.github.close(world.github.pulls[-1].number, merged=True)
