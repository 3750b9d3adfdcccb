"""Runs in an interpreter that has the right onnx, and writes its node cases as the files of onnx's layout.

That interpreter need not have this tool, so nothing of the tool is imported here.
"""

from __future__ import annotations

import gc
import importlib
import json
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

_PACKAGE = "onnx.backend.test.case.node"
_DEFAULT_TOLERANCES = {"rtol": 1e-3, "atol": 1e-7}


def describe() -> dict[str, Any]:
    narrow = sys.modules.get("ml_dtypes")  # an older onnx does without
    with np.errstate(all="ignore"):
        wraps = narrow is None or int(np.array(9.0).astype(narrow.int4)) == -7
    return {
        "version": onnx.__version__,
        "folder": str(Path(onnx.__file__).parent),
        "libraries": tuple(module.__version__ for module in (np, narrow) if module),
        "wraps_int4": wraps,
        "newest_ops": tuple(sorted((op.name, op.since_version) for op in onnx.defs.get_all_schemas())),
    }


def build(ops: list[str]) -> dict[str, bytes]:
    """Every file of the cases of these ops, or of all ops, by its path below `data`."""
    base: Any = importlib.import_module("onnx.backend.test.case.base")
    # Extracting each case's source for onnx's manual costs more than building the case.
    base.process_snippet = lambda *_: ("", "")
    package = importlib.import_module(_PACKAGE)
    root = Path(package.__path__[0])
    for source in sorted(root.rglob("*.py")):
        module = ".".join(source.relative_to(root).with_suffix("").parts)
        if source.stem != "__init__" and (not ops or _mentions(source, ops)) and _claim(module):
            importlib.import_module(f"{_PACKAGE}.{module}")
    cases = {case.name: case for case in package._NodeTestCases}
    files = {}
    for name, case in cases.items():
        kernel = cases.get(name.rpartition("_expanded")[0], case)
        if not ops or any(node.op_type in ops for node in kernel.model.graph.node):
            files.update({f"node/{name}/{path}": content for path, content in _files_of(case).items()})
    return files


def build_from(folder: str, opset: str, op: str) -> dict[str, bytes]:
    """One op's cases from the `scripts` in a folder, and from its `onnx/reference` if it has one."""
    onnx.__path__.insert(0, str(Path(folder, "onnx")))
    importlib.import_module(_PACKAGE).__path__.insert(0, str(Path(folder, "scripts")))
    defs: Any = onnx.defs
    get_schema = defs.get_schema

    def at_that_opset(name: str, *arguments: Any, **named: Any) -> Any:
        # A case is stamped with the op's newest version, and this onnx may know a later one.
        is_newest = name == op and not arguments and set(named) <= {"domain"}
        return get_schema(name, *([int(opset)] if is_newest else arguments), **named)

    defs.get_schema = at_that_opset
    return build([op])


def _claim(module: str) -> bool:
    """Processes that share a working directory share the modules. onnx seeds each case by itself."""
    try:
        Path(f"{module}.claimed").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _mentions(source: Path, ops: list[str]) -> bool:
    text = source.read_text(encoding="utf-8")
    return any(f'"{op}"' in text for op in ops)


def _files_of(case: Any) -> dict[str, bytes]:
    graph = case.model.graph
    files = {"model.onnx": case.model.SerializeToString()}
    tolerances = {"rtol": float(case.rtol), "atol": float(case.atol)}
    if tolerances != _DEFAULT_TOLERANCES:
        files["data.json"] = json.dumps(tolerances, sort_keys=True).encode()
    for number, (inputs, outputs) in enumerate(case.data_sets):
        for side, values, declared in (("input", inputs, graph.input), ("output", outputs, graph.output)):
            for index, value in enumerate(values):
                proto = _as_proto(value, declared[index])
                files[f"test_data_set_{number}/{side}_{index}.pb"] = proto.SerializeToString()
    return files


def _as_proto(value: Any, declared: onnx.ValueInfoProto) -> Any:
    if hasattr(value, "SerializeToString"):
        return value
    kind = declared.type.WhichOneof("value")
    if kind == "map_type":
        return numpy_helper.from_dict(value, declared.name)
    if kind == "sequence_type":
        return numpy_helper.from_list(value, declared.name)
    if kind == "optional_type":
        return numpy_helper.from_optional(value, declared.name)
    return numpy_helper.from_array(np.asarray(value), declared.name)


if __name__ == "__main__":
    gc.disable()  # all that is built is kept, so collecting finds nothing
    _answer_file, _task, *_ops = sys.argv[1:]
    with np.errstate(all="ignore"):
        if _task == "build-from":
            _answer: dict[str, Any] = build_from(*_ops)
        else:
            _answer = describe() if _task == "describe" else build(_ops)
    Path(_answer_file).write_bytes(pickle.dumps(_answer, protocol=4))
    gc.freeze()  # nor at exit
