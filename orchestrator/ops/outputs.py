"""Finds the reworded versions that now mean something else: their tests expect other outputs."""

import re
from collections.abc import Iterator, Sequence

from orchestrator.ops.changed_tests import ChangedTests
from orchestrator.upstream.schema_diff import ChangedOutput, prose_differs
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, SchemaKey, Schemas


def changed_outputs(
    tests: ChangedTests, old: Schemas, new: Schemas
) -> dict[SchemaKey, tuple[ChangedOutput, ...]]:
    """Tests exist for one version of an op. Another that was reworded in the same way shares their fate."""
    pairs = ((old.get(*schema.key), schema) for schema in new)
    edits = {now.key: _edit(was, now) for was, now in pairs if was and prose_differs(was, now)}
    cases = _suspects(tests, {key.name for key in edits}) if edits else []
    if not cases:
        return {}
    found: dict[SchemaKey, list[ChangedOutput]] = {}
    for tested, change in _compared(tests, cases, old, new):
        for key, edit in edits.items():
            is_same_op = (key.domain, key.name) == (tested.domain, tested.name)
            if is_same_op and edit & edits.get(tested, set()):
                found.setdefault(key, []).append(change)
    return {key: tuple(changes) for key, changes in found.items()}


def _edit(was: Schema, now: Schema) -> set[str]:
    """The lines that came or went."""
    return {*map(str.strip, was.prose.splitlines())} ^ {*map(str.strip, now.prose.splitlines())}


def _is_reworded(attribute: str, was: Schema, now: Schema) -> bool:
    texts = {each.attributes[attribute].description for each in (was, now) if attribute in each.attributes}
    return len(texts) > 1 or any(re.search(rf"\b{re.escape(attribute)}\b", line) for line in _edit(was, now))


def _suspects(tests: ChangedTests, ops: set[str]) -> list[str]:
    """Told from bytes alone, because onnx is slow to import."""
    cases = [
        case
        for case, files in tests.changed.items()
        if any("/output_" in file and change == "modified" for file, change in files.items())
    ]
    return [
        case for case, model in tests.new_models(cases).items() if any(op.encode() in model for op in ops)
    ]


def _compared(
    tests: ChangedTests, cases: Sequence[str], old: Schemas, new: Schemas
) -> Iterator[tuple[SchemaKey, ChangedOutput]]:
    from orchestrator.testdata.compare import Tolerance, compare, worst
    from orchestrator.testdata.graphs import changed_attributes
    from orchestrator.upstream.cases.content import UnreadableError, opsets, parse_model, read_data_sets
    from orchestrator.upstream.cases.tree import MODEL

    trees = tests.trees(cases)
    for case, *sides in zip(cases, *(tree.read_cases(cases) for tree in trees), strict=True):
        try:
            models = [parse_model(files.get(MODEL)) for files in sides]
            if any(len(model.graph.node) != 1 for model in models):
                continue
            before, after = map(read_data_sets, models, sides)
        except UnreadableError:
            continue
        node = models[1].graph.node[0]
        op = node.domain or DEFAULT_DOMAIN, node.op_type
        was, now = (
            it.newest(*op, opsets(model).get(op[0])) for it, model in zip((old, new), models, strict=True)
        )
        if not (was and now and was.key == now.key and models[0].graph.node[0].op_type == node.op_type):
            continue
        # Another value of an attribute is another input, unless the attribute is what was reworded.
        if not all(_is_reworded(name, was, now) for name in changed_attributes(*(it.graph for it in models))):
            continue
        differences = [
            difference
            for one, other in zip(before, after, strict=False)
            if not compare(other.inputs, one.inputs, Tolerance(), "input")
            for number, outputs in enumerate(zip(other.outputs, one.outputs, strict=True))
            for difference in compare(*outputs, Tolerance(), f"output {number}")
        ]
        if (largest := worst(differences)) and not largest.is_noise:
            yield now.key, ChangedOutput(test=case, difference=str(largest))
