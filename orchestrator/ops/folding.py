"""Range takes scalars, but onnx checks that only once its inputs are constants.

The runtime folds constants and infers shapes again as it loads, so it refuses models that onnx alone accepts.
"""

from collections.abc import Iterator, Mapping
from enum import IntEnum

import onnx

Shapes = Mapping[str, onnx.TensorShapeProto]


class _Folds(IntEnum):
    """A node folds only if all its inputs fold, so the lowest value among them counts."""

    NEVER = 0
    PERHAPS = 1
    ALWAYS = 2


def non_scalar_ranges(graph: onnx.GraphProto, shapes: Shapes) -> Iterator[tuple[str, bool]]:
    """Each input of a Range that is no scalar and can be refused, and whether it surely is."""
    values = {tensor.name: _Folds.ALWAYS for tensor in graph.initializer}
    values |= {value.name: _Folds.NEVER for value in graph.input}
    for node in graph.node:
        folds = _folds(node, values, shapes)
        values |= dict.fromkeys(node.output, folds)
        if node.op_type == "Range" and not node.domain and folds is not _Folds.NEVER:
            for name in node.input:
                if name in shapes and shapes[name].dim:
                    yield name, folds is _Folds.ALWAYS


def _folds(node: onnx.NodeProto, values: Mapping[str, _Folds], shapes: Shapes) -> _Folds:
    inputs = min((values.get(name, _Folds.PERHAPS) for name in node.input if name), default=_Folds.ALWAYS)
    if node.op_type == "Shape" and inputs is not _Folds.ALWAYS:
        shape = shapes.get(node.input[0])
        is_fixed = shape is not None and all(dimension.HasField("dim_value") for dimension in shape.dim)
        return _Folds.ALWAYS if is_fixed else _Folds.PERHAPS  # folding can fix more shapes
    has_subgraph = any(attribute.HasField("g") for attribute in node.attribute)
    if node.domain or has_subgraph or node.op_type.startswith("Random"):
        return min(inputs, _Folds.PERHAPS)
    return inputs
