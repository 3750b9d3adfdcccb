"""What stops a model from loading though it has its kernels: its attributes, inputs and shapes."""

import onnx

from orchestrator.ops.model_walk import Visit
from orchestrator.playbook.ops import Limit
from orchestrator.upstream.cases.content import opsets, unknown_opset
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, Schemas
from orchestrator.words import clip, counted

_WITHOUT_VALUES = {"name", "data_type", "dims", "data_location", "external_data", "doc_string"}


class InferenceError(Exception):
    pass


def misfit(visit: Visit, schema: Schema, schemas: Schemas) -> str | None:
    """Why the node is not valid at this version, as after a change of the model's opset alone."""
    for variable, type_ in visit.bindings.items():
        if variable in schema.types and type_ not in schema.types[variable]:
            return f"version {schema.version} does not allow {type_} for {variable}"
    reason = _signature_misfit(visit.node, schema)
    if reason is None:
        return None
    # Some ops take attributes that they do not declare, so only a node that fits another version counts.
    for other in schemas.history(schema.domain, schema.name):
        if not other.deprecated and _signature_misfit(visit.node, other) is None:
            return reason
    return None


def _signature_misfit(node: onnx.NodeProto, schema: Schema) -> str | None:
    version = f"version {schema.version}"
    given = {attribute.name for attribute in node.attribute}
    if unknown := sorted(map(str, given - schema.attributes.keys())):
        return f"{version} has no attribute {unknown[0]}"
    for name, attribute in schema.attributes.items():
        if attribute.required and name not in given:
            return f"{version} needs the attribute {name}"
    for position, parameter in enumerate(schema.inputs):
        if position < len(node.input):
            is_missing = not node.input[position] and parameter.option != "optional"
        else:
            is_missing = parameter.option == "single"
        if is_missing:
            return f"{version} needs the input {parameter.name}"
    is_variadic = any(parameter.option == "variadic" for parameter in schema.inputs)
    if len(node.input) > len(schema.inputs) and not is_variadic:
        return f"{version} takes {counted(len(schema.inputs), 'input')}"
    return None


def is_past(node: onnx.NodeProto, limit: Limit) -> bool:
    """Whether the node has an attribute value that the kernel refuses."""
    values = {
        attribute.name: attribute.s.decode("utf-8", "replace") or attribute.i for attribute in node.attribute
    }
    if limit.unless and values.get(limit.unless):
        return False
    if limit.values:
        return values.get(limit.attribute) in limit.values
    return bool(values.get(limit.attribute))


def inferred_shapes(model: onnx.ModelProto) -> dict[str, onnx.TensorShapeProto]:
    """By the name of a value, for those that the installed onnx can tell.

    Raises `InferenceError`, as the runtime would: it infers shapes as it loads.
    """
    if unknown_opset(model):
        return {}
    model = _with_weights_as_inputs(model)
    try:
        onnx.checker.check_model(model)  # inference trusts the model to be well formed
    except (onnx.checker.ValidationError, ValueError):
        return {}
    # The runtime only warns of a declared shape that differs from the inferred one.
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.ClearField("type")
    for node in model.graph.node:
        _spell_out_defaults(node, opsets(model))
    try:
        graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
        first = str(error).partition("\n")[0].rpartition("Inference error(s): ")[2]
        raise InferenceError(clip(first, 300)) from error
    types = {value.name: value.type.tensor_type for value in (*graph.input, *graph.value_info)}
    return {name: type_.shape for name, type_ in types.items() if type_.HasField("shape")}


def _spell_out_defaults(node: onnx.NodeProto, imported: dict[str, int]) -> None:
    """Adds default attributes as the runtime does, since inference through a function body needs them."""
    opset = imported.get(node.domain or DEFAULT_DOMAIN, 0)
    if not onnx.defs.has(node.op_type, opset, node.domain):
        return
    schema = onnx.defs.get_schema(node.op_type, opset, node.domain)
    if schema.has_type_and_shape_inference_function:
        return
    given = {attribute.name for attribute in node.attribute}
    for name, attribute in schema.attributes.items():
        if name not in given and attribute.default_value.name:
            node.attribute.append(attribute.default_value)


def _with_weights_as_inputs(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy in which each initializer whose values were not read is an input."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    graph, inputs = copy.graph, {value.name for value in copy.graph.input}
    for at in reversed(range(len(graph.initializer))):
        tensor = graph.initializer[at]
        if all(field.name in _WITHOUT_VALUES for field, _ in tensor.ListFields()):
            if tensor.name not in inputs:
                type_ = onnx.helper.make_tensor_type_proto(tensor.data_type, list(tensor.dims))
                graph.input.add(name=tensor.name, type=type_)
            del graph.initializer[at]
    return copy
