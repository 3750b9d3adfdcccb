"""Which kernel a refused model lacks. The runtime uses the same words for a missing version and type."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import onnx

from orchestrator.conformance.gaps import KernelGap
from orchestrator.conformance.process import Registration
from orchestrator.upstream.cases.content import all_nodes, element_type, type_name

NO_KERNEL = re.compile(
    r"(?:Could not find an implementation for (?:the node [^\n]*?:)?|Failed to find kernel for (?:\S+[.:])?)"
    r"(\w+)\((\d+)\)"
)
_NO_SCHEMA = re.compile(r"No Op registered for (\w+)|(\w+)(?:\(-?\d+\))? is not a registered function/op")
_OPEN_ENDED = 2**31 - 1


def find_gap(
    message: str, models: Sequence[onnx.ModelProto], registered: Sequence[Registration]
) -> KernelGap | None:
    """`models` are the test's own, and then its `_expanded` forms, which show what a function body uses."""
    if unknown := _NO_SCHEMA.search(message):
        return KernelGap(op=unknown[1] or unknown[2], lack="schema")
    if not (found := NO_KERNEL.search(message)):
        return None
    op, version = found[1], int(found[2])
    of_the_op = [kernel for kernel in registered if kernel.op == op]
    kernels = [kernel for kernel in of_the_op if serves(kernel, version)]
    if registered and not kernels:
        return KernelGap(op=op, version=version, lack="version" if of_the_op else "op")
    used = _types_used(op, models)
    if not registered:
        return KernelGap(op=op, version=version, lack="unknown", types=tuple(sorted(used)))
    taken = {name for kernel in kernels for name in kernel.types}
    lacking = used - taken - ({"float16"} if "float" in taken else set())  # the CPU casts that to float
    return KernelGap(
        op=op, version=version, lack="types" if lacking else "match", types=tuple(sorted(lacking))
    )


def serves(kernel: Registration, version: int) -> bool:
    """An open range matches only the version that it starts at."""
    return kernel.first == version or kernel.first < version <= kernel.last < _OPEN_ENDED


def _types_used(op: str, models: Sequence[onnx.ModelProto]) -> set[str]:
    for model in models:
        nodes = [node for node in all_nodes(model.graph) if node.op_type == op]
        names = {name for node in nodes for name in (*node.input, *node.output)}
        if names and (types := {element for name, element in _types(model) if name in names}):
            return types
    return {element for _, element in _types(models[0])}


def _types(model: onnx.ModelProto) -> Iterator[tuple[str, str]]:
    """Of each value, by its name."""
    with suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
        model = onnx.shape_inference.infer_shapes(model)
    inner = (
        attribute.g
        for node in all_nodes(model.graph)
        for attribute in node.attribute
        if attribute.HasField("g")
    )
    for graph in (model.graph, *inner):
        for value in (*graph.input, *graph.output, *graph.value_info):
            if element := element_type(value.type):
                yield value.name, type_name(element)
