"""Decides what each change and each older gap asks of each provider."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest

from orchestrator.ops.diff import compare
from orchestrator.ops.model import Action, Coverage, OpEntry, SchemaChange
from orchestrator.ops.providers import Providers
from orchestrator.ops.registry import Registry
from orchestrator.upstream.operators import Schema, Schemas

_SETTLED = ("kernel", "not-needed")
_REMEDIES = {
    Action.REREGISTER: "register the same kernel at the new version",
    Action.CHANGED_BEHAVIOUR: "bring the kernel in line with the spec",
    Action.NEW_KERNEL: "write a kernel",
}
_COMPILER_REMEDIES = {
    Action.REREGISTER: "add the version to version_dict",
    Action.CHANGED_BEHAVIOUR: "bring the import and the lowering in line with the spec",
    Action.NEW_KERNEL: "import and lower it",
}


@dataclass(frozen=True)
class Judge:
    schemas: Schemas
    providers: Providers

    def entry(
        self, schema: Schema, change: SchemaChange, previous: Schema | None, *, is_old: bool
    ) -> OpEntry:
        """An old gap is no regression of this bump."""
        coverage, remedies = {}, {}
        for name, registry in self.providers.registries.items():
            found = registry.cover(schema)
            before = registry.support(previous) if previous else None
            counts = is_old or name in self.providers.primary or before == "kernel"
            remedies[name] = self._remedy(name, schema, change, found) if counts else Action.NONE
            found = found.model_copy(update={"before": before})
            regressed = not is_old and self._regressed(registry, schema, found)
            action = Action.REGRESSION if regressed else remedies[name]
            coverage[name] = found.model_copy(update={"action": action})
        return OpEntry(
            **dict(change),
            support={name: found.support for name, found in coverage.items()},
            coverage=coverage,
            action=min((found.action for found in coverage.values()), key=_urgency, default=Action.NONE),
            advice=_advice(remedies, coverage),
        )

    def old_gaps(self) -> Iterator[Schema]:
        """Each op's newest version, and any older one that a primary provider has skipped."""
        for op in self.schemas.ops:
            history = self.schemas.history(*op)
            for schema, following in zip_longest(history, history[1:]):
                if any(self._is_gap(name, schema, following) for name in self.providers.registries):
                    yield schema

    def _is_gap(self, name: str, schema: Schema, following: Schema | None) -> bool:
        """Of several unserved versions in a row, the last stands for all."""
        registry, is_primary = self.providers.registries[name], name in self.providers.primary
        if following and not (is_primary and registry.support(following) in _SETTLED):
            return False
        if registry.support(schema) in _SETTLED:
            return False
        return (is_primary and following is None) or self._last_served(registry, schema) is not None

    def _remedy(self, name: str, schema: Schema, change: SchemaChange, found: Coverage) -> Action:
        if found.support == "not-needed":
            return Action.NONE
        if found.support == "kernel":
            return Action.CHANGED_BEHAVIOUR if _is_edited_under_its_kernel(change, schema) else Action.NONE
        served = self._last_served(self.providers.registries[name], schema)
        if served is None:
            return Action.NEW_KERNEL if name in self.providers.primary else Action.NONE
        types_only = (
            change.types_only
            if served.version == change.previous_version
            else compare(served, schema).types_only
        )
        return Action.REREGISTER if types_only and found.state != "imported" else Action.CHANGED_BEHAVIOUR

    def _last_served(self, registry: Registry, schema: Schema) -> Schema | None:
        earlier = (
            s
            for s in reversed(self.schemas.history(schema.domain, schema.name))
            if s.version < schema.version
        )
        return next(filter(registry.serves, earlier), None)

    def _regressed(self, registry: Registry, schema: Schema, found: Coverage) -> bool:
        # A compiler that is behind still loads the model: it takes the op for the version that it knows.
        if found.support != "missing" or found.state == "behind":
            return False
        fallback = self.providers.fallback
        if registry is fallback:
            return found.before in ("kernel", "function")
        return found.before == "kernel" and (fallback is None or fallback.support(schema) == "missing")


def most_urgent_first(entry: OpEntry) -> tuple[int, str, str, int]:
    return entry.action.urgency, entry.domain, entry.name, entry.version


def _urgency(action: Action) -> int:
    return action.urgency


def _is_edited_under_its_kernel(change: SchemaChange, schema: Schema) -> bool:
    """Dropping a type variable that nothing uses, or gaining a function body, changes no kernel."""
    narrowed = change.types_removed.keys() & schema.types.keys()
    differs = change.attributes or change.inputs or change.outputs or narrowed
    return change.change == "edited" and bool(differs)


def _advice(remedies: Mapping[str, Action], coverage: Mapping[str, Coverage]) -> str:
    phrases = _COMPILER_REMEDIES if any(found.state for found in coverage.values()) else _REMEDIES
    steps = [
        f"{phrase} ({', '.join(names)})"
        for action, phrase in phrases.items()
        if (names := [name for name, remedy in remedies.items() if remedy is action])
    ]
    sentence = "; ".join(steps)
    return f"{sentence[0].upper()}{sentence[1:]}." if sentence else ""
