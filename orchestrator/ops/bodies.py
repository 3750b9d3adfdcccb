"""Ops that run by their function body, and stop loading with an op that the body needs."""

from collections.abc import Sequence

from orchestrator.ops.model import Action, Coverage, OpEntry
from orchestrator.ops.providers import Providers
from orchestrator.upstream.schemas import Schema, Schemas


def with_body_needs(coverage: Coverage, needs: Sequence[Schema] | None) -> Coverage:
    labels = None if needs is None else tuple(schema.label for schema in needs)
    return coverage.model_copy(update={"body_needs": labels})


class BodyCheck:
    """Looks into the bodies on the fallback provider, which alone decides whether a model loads."""

    def __init__(self, old: Schemas, new: Schemas, providers: Providers, changes: Sequence[OpEntry]) -> None:
        self._old, self._new = old, new
        self._registry = providers.fallback
        names = (name for name, registry in providers.registries.items() if registry is self._registry)
        self._name = next(names, "")
        # Building a body is slow, and only a new gap can break one that worked.
        self._has_new_gap = any(op.support.get(self._name) == "missing" for op in changes)

    def of_change(self, op: OpEntry) -> OpEntry:
        op = self._with_needs(op, build=True)
        found, previous = op.coverage.get(self._name), self._old.newest(*op.key)
        if found and found.body_needs and previous and self._loaded_before(previous):
            return self._as_regression(op)
        return op

    def of_gap(self, op: OpEntry) -> OpEntry:
        return self._with_needs(op, build=self._has_new_gap)

    def broken(self, gap: OpEntry) -> OpEntry | None:
        """A gap from `of_gap` as a regression, if its body worked up to the old onnx's last opset."""
        found, schema = gap.coverage.get(self._name), self._new.get(*gap.key)
        if not (found and schema and (found.not_inlined or found.body_needs) and self._loaded_before(schema)):
            return None
        if found.body_needs:  # the missing kernels are the work, and not one for this op
            gap = gap.model_copy(update={"advice": ""})
        return self._as_regression(gap)

    def _with_needs(self, op: OpEntry, *, build: bool) -> OpEntry:
        schema = self._new.get(*op.key)
        if not (self._registry and schema and op.support.get(self._name) == "function"):
            return op
        needs = self._registry.body_needs(schema, self._new.last_opset(schema), build=build)
        found = with_body_needs(op.coverage[self._name], needs)
        return op.model_copy(update={"coverage": op.coverage | {self._name: found}})

    def _loaded_before(self, schema: Schema) -> bool:
        assert self._registry
        opset = self._old.last_opset(schema)
        support = self._registry.support(schema, opset)
        if support == "function":
            return not self._registry.body_needs(schema, opset, build=True)
        return support == "kernel"

    def _as_regression(self, op: OpEntry) -> OpEntry:
        found = op.coverage[self._name].model_copy(update={"action": Action.REGRESSION})
        advice = op.advice
        if found.body_needs:
            advice = f"Its function body needs {', '.join(found.body_needs)}. {advice}".strip()
        return op.model_copy(
            update={
                "action": Action.REGRESSION,
                "body_needs": found.body_needs or (),
                "coverage": op.coverage | {self._name: found},
                "advice": advice,
            }
        )
