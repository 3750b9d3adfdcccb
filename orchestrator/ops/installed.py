"""Function bodies, which onnx's docs do not hold, from the installed onnx where it has the same version."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx

from orchestrator.upstream.functions import Bodies
from orchestrator.upstream.ir import Ir
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, SchemaKey, Schemas

_TYPE_NUMBERS = {
    f"tensor({name.lower()})": number for name, number in onnx.TensorProto.DataType.items() if number
}
_WRAPPERS = {"seq": "sequence_type", "optional": "optional_type"}

TypeNames = Mapping[int, str]
"""Such as `tensor(float)`, by the number of the element type."""


def type_names_with(ir: Ir) -> TypeNames:
    """The next release can have element types that the installed onnx does not know."""
    of_the_commit = {number: f"tensor({name})" for number, name in ir.type_names.items()}
    return of_the_commit | {number: name for name, number in _TYPE_NUMBERS.items()}


def type_text(declared: onnx.TypeProto, names: TypeNames) -> str | None:
    """As schemas spell it. `None` for a map, or where the element type is not given."""
    for wrapper, field in _WRAPPERS.items():
        if declared.HasField(field):
            inner = type_text(getattr(declared, field).elem_type, names)
            return inner and f"{wrapper}({inner})"
    return names.get(declared.tensor_type.elem_type)


def function_flags(schemas: Schemas) -> dict[SchemaKey, bool]:
    """Whether each version is a function, for those about which no release's docs tell."""
    flags = {}
    for schema in schemas:
        if schema.function is None and (installed := _installed_schema(schema)):
            flags[schema.key] = installed.has_function or installed.has_context_dependent_function
    return flags


def bodies_of(schema: Schema) -> Bodies:
    installed = _installed_schema(schema)
    if installed is None:
        return {}
    if built := installed.context_dependent_function_opset_versions:
        return dict.fromkeys(built)
    bodies = {}
    for opset in installed.function_opset_versions:
        body = onnx.FunctionProto.FromString(installed.get_function_with_opset_version(opset))
        bodies[opset] = _op_names(body)
    return bodies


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
        build = installed.get_context_dependent_function_with_opset_version
        try:
            types = [_type_proto(type_).SerializeToString() for type_ in input_types]
            body.ParseFromString(build(max(built), node.SerializeToString(), types))
        except (RuntimeError, ValueError, LookupError, onnx.shape_inference.InferenceError):
            return None
    elif fixed:
        body.ParseFromString(installed.get_function_with_opset_version(max(fixed)))
    given = {name: attribute.default_value for name, attribute in installed.attributes.items()}
    given |= {attribute.name: attribute for attribute in node.attribute}
    for inner in body.node:
        for attribute in inner.attribute:
            if attribute.ref_attr_name in given:
                attribute.i = given[attribute.ref_attr_name].i  # it can be the type of the node's output
    return body if body.node else None


def ops_in_body(schema: Schema, opset: int) -> frozenset[str] | None:
    """The ops that a plain node expands to: one with the required inputs only, of floats if allowed."""
    inputs = [parameter for parameter in schema.inputs if parameter.option != "optional"]
    outputs = [parameter.name for parameter in schema.outputs if parameter.option != "optional"]
    types = []
    for parameter in inputs:
        allowed = schema.types.get(parameter.type, frozenset([parameter.type])) & _TYPE_NUMBERS.keys()
        types.append("tensor(float)" if "tensor(float)" in allowed else min(allowed, default=None))
    node = onnx.helper.make_node(schema.name, [parameter.name for parameter in inputs], outputs)
    for name, attribute in schema.attributes.items():
        if attribute.required and attribute.type == "int":
            node.attribute.append(onnx.helper.make_attribute(name, 1))
    body = standard_body(schema, opset, node, types)
    return _op_names(body) if body else None


def _op_names(body: onnx.FunctionProto) -> frozenset[str]:
    return frozenset(node.op_type for node in body.node)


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
        and all(given)
        and required <= {attribute.name for attribute in node.attribute}
    )


def _type_proto(type_: str | None) -> onnx.TypeProto:
    wrapper, _, inner = (type_ or "").removesuffix(")").partition("(")
    if wrapper in _WRAPPERS:
        wrapped = onnx.TypeProto()
        getattr(wrapped, _WRAPPERS[wrapper]).elem_type.CopyFrom(_type_proto(inner))
        return wrapped
    return onnx.helper.make_tensor_type_proto(_TYPE_NUMBERS[type_], None) if type_ else onnx.TypeProto()
