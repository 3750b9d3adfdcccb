"""Whether ONNX Runtime would inline an op's function body, and what the body then needs."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, cached_property
from importlib import metadata

from orchestrator.cache import Results
from orchestrator.cpp.source import read_sources
from orchestrator.git import Snapshot
from orchestrator.playbook.ops import OpsRules
from orchestrator.upstream.functions import Bodies
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, Schemas
from orchestrator.words import listing

# Importing onnx takes a fifth of the op report's time, so its answers are kept.
_INSTALLED_BODIES = Results("installed-bodies", dict[int, frozenset[str] | None])
_BUILT_BODIES = Results("built-bodies", frozenset[str])


def registered_domains(snapshot: Snapshot, rules: OpsRules) -> set[str] | None:
    """Those whose schemas the runtime registers. `None` if the checkout does not tell."""
    if rules.schema_file is None:
        return None
    domains = set()
    for source in read_sources(snapshot, [rules.schema_file]):
        for domain, function in rules.schema_calls.items():
            if f"{function}(" in source.code:
                domains.add(domain)
    return domains or None


class Inliner:
    def __init__(
        self,
        schemas: Schemas,
        read_bodies: Callable[[], Mapping[tuple[str, int], Bodies]],
        domains: set[str] | None,
    ) -> None:
        self._schemas = schemas
        self._read_bodies = read_bodies
        self._domains = domains

    def refusal(self, schema: Schema, opset: int | None = None) -> str | None:
        """Why the runtime would not inline it. `opset` defaults to the last one that uses this version."""
        if self._domains and schema.domain not in self._domains:
            return f"the runtime does not register the domain {schema.domain}"
        bodies = self._bodies(schema)
        if not bodies or schema.domain != DEFAULT_DOMAIN:
            return None
        opset = opset or self._schemas.last_opset(schema)
        written_for = _body_opset(bodies, opset)
        if written_for is None:
            return f"its function body exists only from opset {min(bodies)}"
        # A fixed body is taken only while each of its ops has the version that it was written with.
        changed = []
        for name in sorted(bodies[written_for] or ()):
            then = self._schemas.newest(DEFAULT_DOMAIN, name, written_for)
            if self._schemas.newest(DEFAULT_DOMAIN, name, opset) is not then:
                changed.append(name)
        if changed:
            changes = f"{listing(changed, 3)} changed"
            return f"its function body is for opset {written_for}, and {changes} by opset {opset}"
        return None

    def knowing_function(self, schema: Schema) -> Schema:
        """The docs tell whether an op is a function only for its newest version."""
        if schema.function is None:
            return replace(schema, function=bool(self._bodies(schema)))
        return schema

    def ops_in(self, schema: Schema, opset: int, *, build: bool) -> list[Schema] | None:
        """What a plain node expands to, or `None` if that is not known.

        With `build`, the installed onnx builds a body that depends on the node.
        """
        bodies = self._bodies(schema)
        names = bodies.get(_body_opset(bodies, opset) or 0)
        if names is None and build:
            names = _built_by_installed_onnx(schema, opset)
        if not names:
            return None
        inner_opset = opset if schema.domain == DEFAULT_DOMAIN else None
        found = (self._schemas.newest(DEFAULT_DOMAIN, name, inner_opset) for name in sorted(names))
        return [inner for inner in found if inner]

    def _bodies(self, schema: Schema) -> Bodies:
        key = schema.name, schema.version
        if key not in self._known:
            self._known[key] = _bodies_in_installed_onnx(schema)
        return self._known[key]

    @cached_property
    def _known(self) -> dict[tuple[str, int], Bodies]:
        return dict(self._read_bodies())


def _body_opset(bodies: Bodies, opset: int) -> int | None:
    """The opset for which the body was written that a model at `opset` gets."""
    return max((written_for for written_for in bodies if written_for <= opset), default=None)


def _bodies_in_installed_onnx(schema: Schema) -> Bodies:
    def ask() -> dict[int, frozenset[str] | None]:
        from orchestrator.ops.installed import bodies_of

        return dict(bodies_of(schema))

    return _INSTALLED_BODIES.value((_installed_version(), schema.label), ask)


def _built_by_installed_onnx(schema: Schema, opset: int) -> frozenset[str]:
    def ask() -> frozenset[str]:
        from orchestrator.ops.installed import ops_in_body

        return ops_in_body(schema, opset) or frozenset()

    # The node is made from the schema, which can change without a new version.
    types = sorted((variable, sorted(allowed)) for variable, allowed in schema.types.items())
    inputs = (_installed_version(), schema.label, opset, schema.parameters, schema.attributes, types)
    return _BUILT_BODIES.value(inputs, ask)


@cache
def _installed_version() -> str:
    return metadata.version("onnx")
