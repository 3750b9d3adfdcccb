"""Function bodies, which onnx's docs do not hold, from the installed onnx where it has the same version."""

from collections.abc import Sequence
from typing import Any

import onnx

from orchestrator.upstream.operators import DEFAULT_DOMAIN, Schema, SchemaKey, Schemas

_TYPE_NUMBERS = {
    f"tensor({name.lower()})": number for name, number in onnx.TensorProto.DataType.items() if number
}
TYPE_NAMES = {number: name for name, number in _TYPE_NUMBERS.items()}


def function_flags(schemas: Schemas) -> dict[SchemaKey, bool]:
    """For the versions of which no release's docs could tell."""
    found = ((schema.key, _installed_schema(schema)) for schema in schemas if schema.function is None)
    return {key: each.has_function or each.has_context_dependent_function for key, each in found if each}


def standard_body(
    schema: Schema, opset: int, node: onnx.NodeProto, input_types: Sequence[str | None]
) -> onnx.FunctionProto | None:
    """What a node of a function op expands to in a model at `opset`. `None` when that is not known."""
    installed = _installed_schema(schema)
    if installed is None:
        return None
    body = onnx.FunctionProto()
    fixed = [version for version in installed.function_opset_versions if version <= opset]
    built = [version for version in installed.context_dependent_function_opset_versions if version <= opset]
    if built and _is_complete(installed, node, input_types):
        types = [_type_proto(type_).SerializeToString() for type_ in input_types]
        build = installed.get_context_dependent_function_with_opset_version
        try:
            body.ParseFromString(build(max(built), node.SerializeToString(), types))
        except (RuntimeError, ValueError, IndexError, onnx.shape_inference.InferenceError):
            return None
    elif fixed:
        body.ParseFromString(installed.get_function_with_opset_version(max(fixed)))
    return body if body.node else None


def ops_in_body(schema: Schema, opset: int) -> set[tuple[str, str]]:
    """The domain and name of those that a plain node expands to: required inputs only, float if allowed."""
    inputs = [parameter for parameter in schema.inputs if parameter.option != "optional"]
    choices = (schema.types.get(each.type, frozenset([each.type])) & _TYPE_NUMBERS.keys() for each in inputs)
    types = [
        "tensor(float)" if "tensor(float)" in allowed else min(allowed, default=None) for allowed in choices
    ]
    outputs = [parameter.name for parameter in schema.outputs if parameter.option != "optional"]
    node = onnx.helper.make_node(schema.name, [parameter.name for parameter in inputs], outputs)
    body = standard_body(schema, opset, node, types)
    return {(inner.domain or DEFAULT_DOMAIN, inner.op_type) for inner in body.node} if body else set()


def _installed_schema(schema: Schema) -> Any:
    """An `OpSchema`, whose stubs leave out what it knows of functions."""
    try:
        installed = onnx.defs.get_schema(
            schema.name, schema.version, "" if schema.domain == DEFAULT_DOMAIN else schema.domain
        )
    except onnx.defs.SchemaError:
        return None
    return installed if installed.since_version == schema.version else None


def _is_complete(installed: Any, node: onnx.NodeProto, input_types: Sequence[str | None]) -> bool:
    """The code that builds a body trusts the node to be valid, and the types of its inputs to be known."""
    given = [type_ for name, type_ in zip(node.input, input_types, strict=True) if name]
    required = {name for name, attribute in installed.attributes.items() if attribute.required}
    return (
        len(given) >= installed.min_input
        and len(node.output) >= installed.min_output
        and set(given) <= _TYPE_NUMBERS.keys()
        and required <= {attribute.name for attribute in node.attribute}
    )


def _type_proto(type_: str | None) -> onnx.TypeProto:
    return onnx.helper.make_tensor_type_proto(_TYPE_NUMBERS[type_], None) if type_ else onnx.TypeProto()
