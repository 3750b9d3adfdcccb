"""Ops that run by their function body, and stop loading with an op that the body needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.ops.model import Action, OpEntry
from orchestrator.ops.providers import Providers
from orchestrator.ops.registry import Registry
from orchestrator.upstream.operators import Schema, SchemaKey, Schemas


def with_broken_bodies(
    ops: Sequence[OpEntry], old: Schemas, new: Schemas, providers: Providers
) -> Iterator[OpEntry]:
    """Makes regressions of those ops. Only the fallback provider decides whether a model loads."""
    name = next((name for name, each in providers.registries.items() if each is providers.fallback), None)
    if name is None:
        yield from ops
        return
    before, after = _Bodies(old, providers.registries[name]), _Bodies(new, providers.registries[name])
    regressed = {op.key for op in ops if op.coverage[name].action is Action.REGRESSION}
    for op in ops:
        found = op.coverage[name]
        at_risk = regressed and found.support == "function" and found.before in ("kernel", "function")
        needs = sorted(regressed & after.missing(op.key)) if at_risk else []
        if not needs or before.missing(op.key._replace(version=op.previous_version or 0)):
            yield op
            continue
        labels = tuple(other.label for other in ops if other.key in needs)
        coverage = op.coverage | {name: found.model_copy(update={"action": Action.REGRESSION})}
        advice = f"Its function body needs {', '.join(labels)}. {op.advice}"
        yield op.model_copy(
            update={"action": Action.REGRESSION, "body_needs": labels, "coverage": coverage, "advice": advice}
        )


@dataclass(frozen=True)
class _Bodies:
    schemas: Schemas
    registry: Registry

    def missing(self, key: SchemaKey) -> set[SchemaKey]:
        """What lacks a kernel once the op is expanded, at the last opset that uses this version."""
        from orchestrator.ops.installed import ops_in_body  # importing onnx is slow, and seldom needed

        later = (s.version - 1 for s in self.schemas.history(key.domain, key.name) if s.version > key.version)
        opsets = self.schemas.opsets | {key.domain: min(later, default=self.schemas.opsets[key.domain])}
        reached: dict[SchemaKey, Schema] = {}
        waiting = [self.schemas.get(*key)]
        while waiting:
            schema = waiting.pop()
            if schema and schema.key not in reached:
                reached[schema.key] = schema
                if self.registry.support(schema) == "function":
                    inner = ops_in_body(schema, opsets[schema.domain])
                    waiting += (self.schemas.newest(*op, opsets.get(op[0])) for op in inner)
        return {key for key, schema in reached.items() if self.registry.support(schema) == "missing"}
