"""Finds the reworded versions that now mean something else: their tests expect other outputs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from orchestrator.cache import Results
from orchestrator.ops.changed_tests import ChangedTests
from orchestrator.upstream.schema_change import ChangedOutput
from orchestrator.upstream.schema_diff import prose_differs
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, SchemaKey, Schemas

CaseFiles = Mapping[str, bytes]


class OtherOutputs(NamedTuple):
    by_schema: list[tuple[SchemaKey, ChangedOutput]]
    is_exact: bool
    """False if onnx's exact tests are not available, so that a change may not show."""


_SAVED = Results("changed-outputs", OtherOutputs)


def changed_outputs(tests: ChangedTests, old: Schemas, new: Schemas) -> OtherOutputs:
    """The answer is kept, because it takes reading all tests and importing onnx."""
    if saved := _SAVED.get(tests.commits):
        return saved
    pairs = ((old.get(*schema.key), schema) for schema in new)
    edits = {now.key: _edit(was, now) for was, now in pairs if was and prose_differs(was, now)}
    if not edits:
        return OtherOutputs([], is_exact=True)
    found = []
    for tested, change in _compared(tests, _suspects(tests, {key.name for key in edits}), old, new):
        # Tests cover one version of an op. Their result also counts for other versions with the same edit.
        for key, edit in edits.items():
            is_same_op = (key.domain, key.name) == (tested.domain, tested.name)
            if is_same_op and edit & edits.get(tested, set()):
                found.append((key, change))
    outputs = OtherOutputs(found, tests.are_exact)
    if tests.follow_from_the_commits:
        _SAVED.put(tests.commits, outputs)
    return outputs


def _edit(was: Schema, now: Schema) -> set[str]:
    """The lines that came or went."""
    return {*map(str.strip, was.prose.splitlines())} ^ {*map(str.strip, now.prose.splitlines())}


def _is_reworded(attribute: str, was: Schema, now: Schema) -> bool:
    texts = {
        schema.attributes[attribute].description for schema in (was, now) if attribute in schema.attributes
    }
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
    if not cases:
        return
    old_tree, new_tree = tests.trees(cases)
    for case, *files in zip(cases, old_tree.read_cases(cases), new_tree.read_cases(cases), strict=True):
        if found := _other_output(old, new, *files):
            yield found[0], ChangedOutput(test=case, difference=found[1])


def _other_output(
    old_schemas: Schemas, new_schemas: Schemas, old_files: CaseFiles, new_files: CaseFiles
) -> tuple[SchemaKey, str] | None:
    """For a test of one node that expects another output for the same inputs: its schema, and how."""
    from orchestrator.upstream.cases.compare import Difference, Tolerance, compare, worst
    from orchestrator.upstream.cases.content import UnreadableError, opsets, parse_model, read_data_sets
    from orchestrator.upstream.cases.graphs import changed_attributes
    from orchestrator.upstream.cases.tree import MODEL

    try:
        old, new = parse_model(old_files.get(MODEL)), parse_model(new_files.get(MODEL))
        if len(old.graph.node) != 1 or len(new.graph.node) != 1:
            return None
        data_sets = zip(read_data_sets(old, old_files), read_data_sets(new, new_files), strict=False)
    except UnreadableError:
        return None
    node = new.graph.node[0]
    if old.graph.node[0].op_type != node.op_type:
        return None
    differences: list[Difference] = []
    for before, after in data_sets:
        if compare(after.inputs, before.inputs, Tolerance(), "input"):
            continue
        for number, outputs in enumerate(zip(after.outputs, before.outputs, strict=False)):
            differences += compare(*outputs, Tolerance(), f"output {number}")
    largest = worst(differences)
    if largest is None or largest.is_noise:
        return None
    domain = node.domain or DEFAULT_DOMAIN
    was = old_schemas.newest(domain, node.op_type, opsets(old).get(domain))
    now = new_schemas.newest(domain, node.op_type, opsets(new).get(domain))
    if was is None or now is None or was.key != now.key:
        return None
    # Another value of an attribute is another input, unless the attribute is what was reworded.
    if not all(_is_reworded(name, was, now) for name in changed_attributes(old.graph, new.graph)):
        return None
    return now.key, str(largest)
