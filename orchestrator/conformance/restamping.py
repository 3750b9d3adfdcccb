"""Rewrites a node test for older versions of its ops, so that their kernels get what a reused one would."""

from collections.abc import Callable
from dataclasses import dataclass

import onnx

from orchestrator.conformance.suite import NodeTest
from orchestrator.upstream.cases.content import all_nodes, opsets
from orchestrator.upstream.cases.tree import MODEL
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, SchemaKey, Schemas

# A runtime refuses an IR version that is newer than its own onnx, whatever the model holds.
_WIDELY_READ_IR = 10


@dataclass(frozen=True)
class Restamped:
    test: NodeTest
    ops: tuple[SchemaKey, ...]
    """The versions that its nodes now use."""


def restamp(
    test: NodeTest, schemas: Schemas, stand_in: Callable[[Schema], Schema | None]
) -> Restamped | None:
    """`stand_in` gives the version to run for each one that the test uses.

    None if one has no stand-in, or if no single opset holds them all.
    """
    if test.damage:
        return None
    model = onnx.ModelProto()
    model.CopyFrom(test.model)
    imported = opsets(model)
    used: set[SchemaKey] = set()
    for node in all_nodes(model.graph):
        domain = node.domain or DEFAULT_DOMAIN
        schema = schemas.newest(domain, node.op_type, imported.get(domain, 0))
        older = stand_in(schema) if schema else None
        if older is None:
            return None
        _drop_what_it_lacks(node, older)
        used.add(older.key)
    stamps = {key.domain: key.version for key in sorted(used, key=lambda key: key.version)}
    for key in used:
        stamped = schemas.newest(key.domain, key.name, stamps[key.domain])
        if stamped is None or stamped.key != key:
            return None
    del model.opset_import[:]
    for domain, version in stamps.items():
        model.opset_import.add(domain="" if domain == DEFAULT_DOMAIN else domain, version=version)
    model.ir_version = min(model.ir_version, _WIDELY_READ_IR)
    files = {**test.files, MODEL: model.SerializeToString()}
    return Restamped(NodeTest(test.name, files), tuple(sorted(used)))


def _drop_what_it_lacks(node: onnx.NodeProto, schema: Schema) -> None:
    """A kernel does not look at an attribute or an input that came after it."""
    for position in reversed(range(len(node.attribute))):
        if node.attribute[position].name not in schema.attributes:
            del node.attribute[position]
    if not any(parameter.option == "variadic" for parameter in schema.inputs):
        del node.input[len(schema.inputs) :]
