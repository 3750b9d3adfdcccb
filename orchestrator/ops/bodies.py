"""Ops that run by their function body, and stop loading with an op that the body needs."""

from collections.abc import Sequence

from orchestrator.ops.model import Action, Coverage, OpEntry
from orchestrator.ops.providers import Providers
from orchestrator.upstream.schemas import Schema, Schemas


def with_body_needs(coverage: Coverage, needs: Sequence[Schema] | None) -> Coverage:
    labels = None if needs is None else tuple(schema.label for schema in needs)
    return coverage.model_copy(update={"body_needs": labels})


class BodyCheck:
    """Only the fallback provider decides whether a model loads."""

    def __init__(self, old: Schemas, new: Schemas, providers: Providers, changes: Sequence[OpEntry]) -> None:
        self._old, self._new = old, new
        self._registry = providers.fallback
        self._name = next((name for name, each in providers.registries.items() if each is self._registry), "")
        # Without a new gap the bump breaks no body that is built for each node, so none need be built.
        self._has_new_gap = any(op.support.get(self._name) == "missing" for op in changes)

    def of_change(self, op: OpEntry) -> OpEntry:
        op = self._looked_into(op, build=True)
        found = op.coverage.get(self._name)
        if found and found.body_needs and (previous := self._old.newest(*op.key)):
            return self._regression(op) if self._loaded(previous) else op
        return op

    def of_gap(self, op: OpEntry) -> OpEntry:
        return self._looked_into(op, build=self._has_new_gap)

    def broken(self, gap: OpEntry) -> OpEntry | None:
        """A gap from `of_gap` as a regression, if its body served it up to the old onnx's last opset."""
        found, schema = gap.coverage.get(self._name), self._new.get(*gap.key)
        if found and schema and (found.not_inlined or found.body_needs) and self._loaded(schema):
            return self._regression(gap.model_copy(update={"advice": ""}) if found.body_needs else gap)
        return None

    def _looked_into(self, op: OpEntry, *, build: bool) -> OpEntry:
        schema = self._new.get(*op.key)
        if not (self._registry and schema and op.support.get(self._name) == "function"):
            return op
        needs = self._registry.body_needs(schema, self._new.last_opset(schema), build=build)
        found = with_body_needs(op.coverage[self._name], needs)
        return op.model_copy(update={"coverage": op.coverage | {self._name: found}})

    def _loaded(self, schema: Schema) -> bool:
        assert self._registry
        opset = self._old.last_opset(schema)
        support = self._registry.support(schema, opset)
        if support == "function":
            return not self._registry.body_needs(schema, opset, build=True)
        return support == "kernel"

    def _regression(self, op: OpEntry) -> OpEntry:
        found = op.coverage[self._name].model_copy(update={"action": Action.REGRESSION})
        needs = found.body_needs or ()
        return op.model_copy(
            update={
                "action": Action.REGRESSION,
                "body_needs": needs,
                "coverage": op.coverage | {self._name: found},
                "advice": f"Its function body needs {', '.join(needs)}. {op.advice}".strip()
                if needs
                else op.advice,
            }
        )
