"""Whether ONNX Runtime would inline an op's function body, and what the body then needs."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

from orchestrator.cpp.source import read_sources
from orchestrator.git import Snapshot
from orchestrator.playbook.ops import OpsRules
from orchestrator.upstream.functions import Bodies
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, Schemas
from orchestrator.words import listing


def registered_domains(snapshot: Snapshot, rules: OpsRules) -> set[str] | None:
    """Those whose schemas the runtime registers. `None` if the checkout does not tell."""
    sources = read_sources(snapshot, [rules.schema_file] if rules.schema_file else [])
    calls = rules.schema_calls.items()
    return {domain for source in sources for domain, call in calls if f"{call}(" in source.code} or None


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
        """Why it would not, in a model at `opset` or else at the last opset that uses this version."""
        if self._domains and schema.domain not in self._domains:
            return f"the runtime does not register the domain {schema.domain}"
        bodies = self._bodies(schema)
        if not bodies or schema.domain != DEFAULT_DOMAIN:
            return None
        opset = opset or self._schemas.last_opset(schema)
        written_for = max((each for each in bodies if each <= opset), default=None)
        if written_for is None:
            return f"its function body exists only from opset {min(bodies)}"
        # A fixed body is taken only while each of its ops has the version that it was written with.
        changed = [
            name
            for name in sorted(bodies[written_for] or ())
            if self._schemas.newest(DEFAULT_DOMAIN, name, opset)
            is not self._schemas.newest(DEFAULT_DOMAIN, name, written_for)
        ]
        if changed:
            changes = f"{listing(changed, 3)} changed"
            return f"its function body is for opset {written_for}, and {changes} by opset {opset}"
        return None

    def knowing_function(self, schema: Schema) -> Schema:
        """The docs tell whether an op is a function only for its newest version."""
        return replace(schema, function=bool(self._bodies(schema))) if schema.function is None else schema

    def ops_in(self, schema: Schema, opset: int, *, build: bool) -> list[Schema] | None:
        """What a plain node expands to, or `None` if that is not known.

        A body that depends on the node takes the installed onnx, which is slow to import, and `build`.
        """
        bodies = self._bodies(schema)
        names = bodies.get(max((each for each in bodies if each <= opset), default=0))
        if names is None and build:
            from orchestrator.ops.installed import ops_in_body

            names = ops_in_body(schema, opset)
        if not names:
            return None
        inner_opset = opset if schema.domain == DEFAULT_DOMAIN else None
        found = (self._schemas.newest(DEFAULT_DOMAIN, name, inner_opset) for name in sorted(names))
        return [each for each in found if each]

    def _bodies(self, schema: Schema) -> Bodies:
        key = schema.name, schema.version
        if key not in self._known:
            from orchestrator.ops.installed import bodies_of

            self._known[key] = bodies_of(schema)
        return self._known[key]

    @cached_property
    def _known(self) -> dict[tuple[str, int], Bodies]:
        return dict(self._read_bodies())
