"""Finds the reworded versions that now mean something else: their tests expect other outputs."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from orchestrator import __version__
from orchestrator.cache import Cache
from orchestrator.ops.changed_tests import ChangedTests
from orchestrator.upstream.schema_change import ChangedOutput
from orchestrator.upstream.schema_diff import prose_differs
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, SchemaKey, Schemas

CaseFiles = Mapping[str, bytes]


def changed_outputs(
    tests: ChangedTests, old: Schemas, new: Schemas
) -> dict[SchemaKey, tuple[ChangedOutput, ...]]:
    """Tests cover one version of an op. Their result also counts for other versions with the same edit."""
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
    old_tree, new_tree = tests.trees(cases)
    files = dict(
        zip(cases, zip(old_tree.read_cases(cases), new_tree.read_cases(cases), strict=True), strict=True)
    )
    for found in other_outputs(files):
        was = old.newest(found.domain, found.op, found.old_opset)
        now = new.newest(found.domain, found.op, found.new_opset)
        if was is None or now is None or was.key != now.key:
            continue
        # Another value of an attribute is another input, unless the attribute is what was reworded.
        if all(_is_reworded(name, was, now) for name in found.changed_attributes):
            yield now.key, ChangedOutput(test=found.case, difference=found.difference)


class OtherOutput(NamedTuple):
    """A test of one node that expects another output than it did, for the same inputs."""

    case: str
    domain: str
    op: str
    old_opset: int | None
    new_opset: int | None
    changed_attributes: list[str]
    difference: str


def other_outputs(cases: Mapping[str, tuple[CaseFiles, CaseFiles]]) -> list[OtherOutput]:
    """`cases` has each one's old and new files. The answer is kept, because it takes the import of onnx."""

    def compare_all() -> bytes:
        found = (_other_output(case, *sides) for case, sides in cases.items())
        return json.dumps([difference for difference in found if difference]).encode()

    digests = [(case, _digest(old), _digest(new)) for case, (old, new) in cases.items()]
    saved = Cache("other-outputs").value((__version__, digests), compare_all)
    return [OtherOutput(*fields) for fields in json.loads(saved)]


def _digest(files: CaseFiles) -> list[tuple[str, str]]:
    return [(path, hashlib.sha256(files[path]).hexdigest()) for path in sorted(files)]


def _other_output(case: str, old_files: CaseFiles, new_files: CaseFiles) -> OtherOutput | None:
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
    attributes = sorted(changed_attributes(old.graph, new.graph))
    old_opset, new_opset = opsets(old).get(domain), opsets(new).get(domain)
    return OtherOutput(case, domain, node.op_type, old_opset, new_opset, attributes, str(largest))
