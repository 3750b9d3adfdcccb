"""Visits every node that a model can reach, with the element types that are known without running it."""

from collections import ChainMap
from collections.abc import Generator, Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, replace

import onnx

from orchestrator.errors import UsageError
from orchestrator.ops.installed import TypeNames, standard_body, type_text
from orchestrator.upstream.changelog import Parameter
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, Schemas

MAX_DEPTH = 64
"""Subgraphs and calls of functions, one inside another."""

_CONSTANT_TYPES = {
    "value_float": "tensor(float)",
    "value_int": "tensor(int64)",
    "value_string": "tensor(string)",
}

Types = MutableMapping[str, str]
"""Such as `tensor(float)`, by the name of a value."""


@dataclass(frozen=True)
class Visit:
    node: onnx.NodeProto
    place: str
    """Such as `loop / body / add`: the way to the node, by name or else by position."""
    domain: str
    opset: int | None
    """`None` when the model does not import the node's domain."""
    schema: Schema | None
    input_types: tuple[str | None, ...]
    bindings: Mapping[str, str]
    """The type of each of the schema's type variables, where it is known."""

    @property
    def name(self) -> str:
        return _text(self.node.op_type)


@dataclass(frozen=True)
class _Scope:
    opsets: Mapping[str, int]
    types: Types
    places: tuple[str, ...] = ()
    depth: int = 0


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {_text(entry.domain) or DEFAULT_DOMAIN: entry.version for entry in imports}


class Walk:
    def __init__(
        self, schemas: Schemas, type_names: TypeNames, functions: Iterable[onnx.FunctionProto] = ()
    ) -> None:
        self._schemas = schemas
        self._type_names = type_names
        self._functions = {
            (function.domain, function.name, function.overload): function for function in functions
        }
        self._called: set[tuple[object, ...]] = set()

    def model(self, model: onnx.ModelProto) -> Iterator[Visit]:
        """A function is visited once for each set of types that it is called with."""
        return self._graph(model.graph, _Scope(opsets_of(model.opset_import), {}))

    def function_body(self, visit: Visit, opsets: Mapping[str, int]) -> Iterator[Visit]:
        """The nodes that an ONNX function op expands to, if the installed onnx can tell."""
        if visit.schema is None:
            return
        if body := standard_body(visit.schema, opsets[visit.domain], visit.node, visit.input_types):
            types = _argument_types(body, visit.input_types)
            yield from self._nodes(body.node, _Scope({**opsets_of(body.opset_import), **opsets}, types))

    def _graph(self, graph: onnx.GraphProto, outer: _Scope) -> Generator[Visit, None, list[str | None]]:
        """Returns the types of its outputs."""
        values = (*graph.input, *graph.value_info, *graph.output)
        stated = {value.name: type_text(value.type, self._type_names) for value in values}
        stated |= {tensor.name: self._type_names.get(tensor.data_type) for tensor in graph.initializer}
        declared = {name: type_ for name, type_ in stated.items() if type_}
        types = ChainMap(declared, outer.types)
        yield from self._nodes(graph.node, replace(outer, types=types))
        return [types.get(value.name) for value in graph.output]

    def _nodes(self, nodes: Iterable[onnx.NodeProto], scope: _Scope) -> Iterator[Visit]:
        if scope.depth > MAX_DEPTH:
            raise UsageError(
                f"The model nests subgraphs and functions more than {MAX_DEPTH} levels deep.",
                "Check that it is the right file.",
            )
        for position, node in enumerate(nodes):
            places = (*scope.places, _text(node.name) or f"{_text(node.op_type)}#{position}")
            input_types = tuple(map(scope.types.get, node.input))
            if function := self._functions.get((node.domain, node.op_type, node.overload)):
                yield from self._call(function, input_types, scope)
            else:
                yield self._visit(node, " / ".join(places), input_types, scope)
            for attribute in node.attribute:
                inner = replace(scope, places=(*places, _text(attribute.name)), depth=scope.depth + 1)
                graphs = list(attribute.graphs)
                if attribute.HasField("g"):
                    graphs.append(attribute.g)
                for graph in graphs:
                    results = yield from self._graph(graph, inner)
                    if node.op_type == "If":  # its outputs are those of a branch
                        _learn_types(scope.types, node.output, results)

    def _call(
        self, function: onnx.FunctionProto, types: tuple[str | None, ...], scope: _Scope
    ) -> Iterator[Visit]:
        call = (function.domain, function.name, function.overload, types)
        if call not in self._called:
            self._called.add(call)
            opsets = {**scope.opsets, **opsets_of(function.opset_import)}
            places = (f"function {_text(function.domain)}.{_text(function.name)}",)
            yield from self._nodes(
                function.node, _Scope(opsets, _argument_types(function, types), places, scope.depth + 1)
            )

    def _visit(
        self, node: onnx.NodeProto, place: str, input_types: tuple[str | None, ...], scope: _Scope
    ) -> Visit:
        domain = _text(node.domain) or DEFAULT_DOMAIN
        opset = scope.opsets.get(domain)
        schema = None if opset is None else self._schemas.newest(domain, _text(node.op_type), opset)
        bindings = _bind(node, schema, scope.types, self._type_names) if schema else {}
        return Visit(node, place, domain, opset, schema, input_types, bindings)


def _text(name: str | bytes) -> str:
    """protobuf gives bytes for a string that is not UTF-8."""
    return name.decode("utf-8", "replace") if isinstance(name, bytes) else name


def _learn_types(types: Types, names: Iterable[str], found: Iterable[str | None]) -> None:
    for name, type_ in zip(names, found, strict=False):
        if type_:
            types.setdefault(name, type_)


def _argument_types(function: onnx.FunctionProto, types: Iterable[str | None]) -> dict[str, str]:
    return {name: type_ for name, type_ in zip(function.input, types, strict=False) if type_}


def _bind(node: onnx.NodeProto, schema: Schema, types: Types, type_names: TypeNames) -> dict[str, str]:
    """Also adds to `types` those of the node's outputs that follow from its schema."""
    outputs = _with_parameters(node.output, schema.outputs)
    if outputs and (stated := _stated_type(node, type_names)):
        types.setdefault(outputs[0][0], stated)
    values = (*outputs, *_with_parameters(node.input, schema.inputs))
    bindings = {parameter.type: types[name] for name, parameter in values if name in types}
    for name, parameter in outputs:
        allowed = schema.types.get(parameter.type, frozenset([parameter.type]))
        if parameter.type in bindings:
            types.setdefault(name, bindings[parameter.type])
        elif len(allowed) == 1:
            types.setdefault(name, min(allowed))
    return bindings


def _with_parameters(names: Iterable[str], parameters: tuple[Parameter, ...]) -> list[tuple[str, Parameter]]:
    """The last parameter takes all further values. Those of a heterogeneous one share no type."""
    if not parameters:
        return []
    pairs = []
    for index, name in enumerate(names):
        parameter = parameters[min(index, len(parameters) - 1)]
        if name and not parameter.heterogeneous:
            pairs.append((name, parameter))
    return pairs


def _stated_type(node: onnx.NodeProto, type_names: TypeNames) -> str | None:
    for attribute in node.attribute:
        if attribute.name in ("to", "dtype") and node.op_type != "SequenceEmpty":
            return type_names.get(attribute.i)
        if attribute.name == "value" and attribute.HasField("t"):
            return type_names.get(attribute.t.data_type)
        if node.op_type == "Constant":
            return _CONSTANT_TYPES.get(_text(attribute.name).removesuffix("s"))
    return "tensor(float)" if node.op_type == "ConstantOfShape" else None
