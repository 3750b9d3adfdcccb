"""An onnx with real schemas and a few node tests, for the installed onnxruntime to try."""

from textwrap import indent

import numpy as np
import onnxruntime
from onnx import helper
from packaging.version import Version

from orchestrator.demo.onnx_docs import pages, schemas_up_to
from tests.support import repos
from tests.testdata.cases import X, case, in_onnx

OLD, NEW = "1.5.0", "1.8.0"
OPS = {"Abs", "DepthToSpace", "Floor", "Mod", "Neg", "Sign"}
RUNTIME = Version(onnxruntime.__version__)
DEPTH = np.arange(8, dtype=np.float32).reshape(1, 8, 1, 1)


def version_file(releases_behind_the_runtime):
    return {"VERSION_NUMBER": f"{RUNTIME.major}.{RUNTIME.minor - releases_behind_the_runtime}.0\n"}


def _docs(opset):
    """Abs-13, Floor-13 and Neg-13 only add a type. Here only Abs keeps its description."""
    schemas = [schema for schema in schemas_up_to({"": opset}) if schema.name in OPS]
    files = pages(schemas)
    first, *later = (schema.doc.strip() for schema in schemas if schema.name == "Abs")
    for doc in later:
        files["docs/Changelog.md"] = files["docs/Changelog.md"].replace(
            indent(doc, "  "), indent(first, "  ")
        )
    for label in ("Floor-13", "Neg-13"):
        heading = f"**{label}**</a>\n\n"
        files["docs/Changelog.md"] = files["docs/Changelog.md"].replace(heading, f"{heading}  Reworded.\n")
    return files


def _depth_to_space(mode, order):
    node = helper.make_node("DepthToSpace", ["x"], ["y"], blocksize=2, mode=mode)
    return case(
        f"test_depth_{mode.lower()}", [node], {"x": DEPTH}, {"y": np.float32(order).reshape(1, 2, 2, 2)}
    )


def _unary(name, op, y, opset=13, x=X):
    return case(name, op, {"x": x}, {"y": np.asarray(y, x.dtype)}, opsets={"": opset})


def make_onnx(path):
    bfloat16 = X.astype(helper.tensor_dtype_to_np_dtype(16))
    old = _unary("test_floor_odd", "Floor", X + 1, 10) | _unary("test_abs", "Abs", abs(X), 10)
    new = {
        **_depth_to_space("DCR", [0, 2, 4, 6, 1, 3, 5, 7]),
        **_depth_to_space("CRD", range(8)),
        **_unary("test_abs", "Abs", abs(X)),
        **_unary("test_abs_bfloat16", "Abs", abs(X), x=bfloat16),
        **_unary("test_abs_odd", "Abs", X),
        **_unary("test_floor", "Floor", X),
        **_unary("test_floor_odd", "Floor", X + 1),
        **_unary("test_neg_odd", "Neg", X),
        **case("test_mod_float", "Mod", {"x": X, "d": X + 5}, {"y": X}),
    }
    repos.init(path)
    repos.onnx_release(path, OLD, {**_docs(10), **in_onnx(old)})
    repos.onnx_release(path, NEW, {**_docs(13), **in_onnx(new)})
    return path
