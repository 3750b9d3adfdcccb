"""Says in a phrase how two models of one case differ."""

from collections import Counter

import onnx
from google.protobuf.message import Message

from orchestrator.upstream.cases.content import opsets
from orchestrator.words import listing


def opset_change(old: onnx.ModelProto, new: onnx.ModelProto) -> str:
    before, after = opsets(old), opsets(new)
    return ", ".join(
        f"{'' if domain == 'ai.onnx' else f'{domain} '}opset {before.get(domain)} to {after.get(domain)}"
        for domain in sorted({*before, *after})
        if before.get(domain) != after.get(domain)
    )


def stamp_change(old: onnx.ModelProto, new: onnx.ModelProto) -> str | None:
    parts = [opset_change(old, new)]
    if old.ir_version != new.ir_version:
        parts.append(f"IR {old.ir_version} to {new.ir_version}")
    return ", ".join(filter(None, parts)) or None


def graph_change(old: onnx.ModelProto, new: onnx.ModelProto) -> str | None:
    if old.graph == new.graph and old.functions == new.functions:
        return None
    old, new = _normalised(old), _normalised(new)
    if old.graph == new.graph:
        return None if old.functions == new.functions else "its functions changed"
    before, after = old.graph, new.graph
    ops_before, ops_after = (Counter(node.op_type for node in graph.node) for graph in (before, after))
    if ops_before != ops_after:
        sides = (("gained", ops_after - ops_before), ("lost", ops_before - ops_after))
        return f"the graph {' and '.join(f'{verb} {listing(sorted(ops), 4)}' for verb, ops in sides if ops)}"
    for side in ("input", "output"):
        if change := _interface_change(side, list(getattr(before, side)), list(getattr(after, side))):
            return change
    if attributes := changed_attributes(before, after):
        return f"attribute {listing(sorted(attributes), 4)} changed"
    return "the graph's wiring, names or initializers changed"


def _interface_change(
    side: str, before: list[onnx.ValueInfoProto], after: list[onnx.ValueInfoProto]
) -> str | None:
    old_names, new_names = ([value.name for value in values] for values in (before, after))
    if old_names != new_names:
        return f"{side}s {', '.join(old_names) or 'none'} became {', '.join(new_names) or 'none'}"
    retyped = [new.name for old, new in zip(before, after, strict=True) if old.type != new.type]
    return f"{side} {listing(sorted(retyped), 4)} has another declared shape or type" if retyped else None


def changed_attributes(before: onnx.GraphProto, after: onnx.GraphProto) -> set[str]:
    changed: set[str] = set()
    for old_node, new_node in zip(before.node, after.node, strict=True):
        old, new = ({item.name: item for item in node.attribute} for node in (old_node, new_node))
        changed.update(name for name in {*old, *new} if old.get(name) != new.get(name))
    return changed


def _normalised(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    _clear_empty_text(copy)
    return copy


def _clear_empty_text(message: Message) -> None:
    """An explicit empty `domain` or `name` means the same as none."""
    for field, value in message.ListFields():
        if isinstance(value, Message):
            _clear_empty_text(value)
        elif field.message_type is not None:
            for item in value:
                _clear_empty_text(item)
        elif value == "":
            message.ClearField(field.name)
