"""Which version of which op each node test is about, and how many of an op's tests ran."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from orchestrator.conformance.model import Coverage, Result
from orchestrator.conformance.suite import plain_form
from orchestrator.upstream.cases.content import UnreadableError, all_nodes, opsets, parse_model
from orchestrator.upstream.cases.tree import MODEL, NODE, DataTree
from orchestrator.upstream.schema_diff import diff_schemas
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, SchemaKey, Schemas


def changed_ops(old: Schemas, new: Schemas) -> list[SchemaKey]:
    """The new and edited versions. A deprecated one is left out, since it has no tests."""
    deprecated = {schema.key for schema in new if schema.deprecated}
    return [change.key for change in diff_schemas(old, new) if change.key not in deprecated]


def ops_under_test(
    tree: DataTree, names: Iterable[str], schemas: Schemas, changed: Collection[SchemaKey]
) -> dict[str, set[SchemaKey]]:
    """By test: the op of its last node, and any `changed` op that it also uses.

    An `_expanded` test is about the op whose function body it holds, not about the ops in that body.
    """
    model_paths = {name: f"{NODE}{plain_form(name)}/{MODEL}" for name in names}
    models = tree.read({path for path in model_paths.values() if path in tree.files})
    ops = {path: _ops_in(content, schemas, changed) for path, content in models.items()}
    return {name: ops.get(path, set()) for name, path in model_paths.items()}


def _ops_in(content: bytes, schemas: Schemas, changed: Collection[SchemaKey]) -> set[SchemaKey]:
    try:
        model = parse_model(content)
    except UnreadableError:
        return set()
    imported, found = opsets(model), set()
    for node in all_nodes(model.graph):
        domain = node.domain or DEFAULT_DOMAIN
        schema = schemas.newest(domain, node.op_type, imported.get(domain, 0))
        if schema and (schema.key in changed or node.op_type == model.graph.node[-1].op_type):
            found.add(schema.key)
    return found


def coverage_of(
    results: Sequence[Result], tree: DataTree, schemas: Schemas, changed: Collection[SchemaKey]
) -> list[Coverage]:
    """One entry for each op of the chosen tests, and for each changed op even if it has none."""
    ops = ops_under_test(tree, (result.test for result in results), schemas, changed)
    counts: dict[SchemaKey, Counter[str]] = defaultdict(Counter, {key: Counter() for key in changed})
    for result in results:
        for key in ops[result.test]:
            counts[key][_counted_as(result)] += 1
    return [
        Coverage(
            op=key.name,
            version=key.version,
            domain=key.domain,
            ran=count["ran"],
            skipped=count["skipped"],
            untestable=count["untestable"],
            changed=key in changed,
        )
        for key, count in sorted(counts.items())
    ]


def _counted_as(result: Result) -> str:
    if result.outcome == "skipped":
        return "skipped"
    return "untestable" if result.untestable else "ran"
