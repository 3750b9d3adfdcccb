"""Small cases in onnx's on-disk layout."""

import numpy as np
from onnx import helper, numpy_helper

from orchestrator.upstream.source import TEST_DATA

X = np.array([-1.0, 0.0, 2.0], dtype=np.float32)


def tensor(value, name=""):
    return numpy_helper.from_array(np.asarray(value), name).SerializeToString()


def _declare(name, value):
    first = value[0] if isinstance(value, list) else value
    declare = (
        helper.make_tensor_sequence_value_info if isinstance(value, list) else helper.make_tensor_value_info
    )
    return declare(
        name,
        helper.np_dtype_to_tensor_dtype(first.dtype),
        None if isinstance(value, list) else [None] * first.ndim,
    )


def _stored(name, value, declaration):
    convert = {
        "sequence_type": numpy_helper.from_list,
        "optional_type": numpy_helper.from_optional,
        "map_type": numpy_helper.from_dict,
        "tensor_type": numpy_helper.from_array,
    }[declaration.type.WhichOneof("value")]
    return convert(value, name).SerializeToString()


def case(name, nodes, inputs, outputs, *, opsets=None, ir=8, types=None, kind="node"):
    """`nodes` may be the name of one op. `types` holds the declarations that cannot be told from a value."""
    if isinstance(nodes, str):
        nodes = [helper.make_node(nodes, list(inputs), list(outputs))]
    declarations = {
        key: helper.make_value_info(key, types[key]) if key in (types or {}) else _declare(key, value)
        for key, value in {**inputs, **outputs}.items()
    }
    graph = helper.make_graph(
        nodes, name, *([declarations[key] for key in side] for side in (inputs, outputs))
    )
    imports = [helper.make_opsetid(*entry) for entry in (opsets or {"": 13}).items()]
    files = {"model.onnx": helper.make_model(graph, opset_imports=imports, ir_version=ir).SerializeToString()}
    for side, values in (("input", inputs), ("output", outputs)):
        for number, (key, value) in enumerate(values.items()):
            files[f"test_data_set_0/{side}_{number}.pb"] = _stored(key, value, declarations[key])
    return {f"{kind}/{name}/{path}": content for path, content in files.items()}


def abs_case(name="test_abs", y=None, **options):
    return case(name, "Abs", {"x": X}, {"y": np.abs(X) if y is None else np.float32(y)}, **options)


def in_onnx(files):
    return {f"{TEST_DATA}/{path}": content for path, content in files.items()}


def read_folder(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
