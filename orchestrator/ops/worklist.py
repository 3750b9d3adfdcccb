"""Decides what each change and each older gap asks of each provider."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest

from orchestrator.ops.model import Action, Coverage, OpEntry, StaleList
from orchestrator.ops.providers import Providers
from orchestrator.ops.registry import Registry
from orchestrator.runtime.version_lists import VersionList
from orchestrator.upstream.schema_change import SchemaChange
from orchestrator.upstream.schema_diff import compare
from orchestrator.upstream.schemas import Schema, SchemaKey, Schemas
from orchestrator.upstream.type_names import types_by_variable


@dataclass(frozen=True)
class Worklist:
    schemas: Schemas
    providers: Providers
    spec_url: Callable[[SchemaKey], str]

    def entry(
        self, schema: Schema, change: SchemaChange, previous: Schema | None, *, is_old: bool
    ) -> OpEntry:
        """`is_old` is true for a gap from before this bump, which is never a regression."""
        coverage = {}
        remedies = {}
        for name, registry in self.providers.registries.items():
            found = registry.cover(schema)
            if previous:
                history = {
                    "before": registry.support(previous),
                    "lost_types": registry.lost_types(previous, schema),
                }
                found = found.model_copy(update=history)
            remedy = Action.NONE
            if found.mismatch or self._should_serve(name, found, is_old=is_old):
                remedy = self._remedy(name, schema, change, found)
            if words := self._remedy_in_words(registry, schema, found, remedy):
                remedies[name] = remedy.urgency, words
            outcome: dict[str, object] = {"action": remedy}
            if not is_old and remedy is Action.CHANGED_BEHAVIOUR and found.support != "kernel":
                outcome["since_served"] = self._since_served(registry, schema, change)
            if not is_old and self._regressed(registry, schema, previous, found):
                outcome["action"] = Action.REGRESSION
            coverage[name] = found.model_copy(update=outcome)
        actions = {found.action for found in coverage.values()}
        if change.changed_outputs:  # results change for users, even where a function body does the work
            actions.add(Action.CHANGED_BEHAVIOUR)
        return OpEntry(
            **dict(change),
            support={name: found.support for name, found in coverage.items()},
            coverage=coverage,
            action=min(actions, key=lambda action: action.urgency, default=Action.NONE),
            advice=_advice(remedies),
            spec_url=self.spec_url(schema.key),
        )

    def _should_serve(self, name: str, found: Coverage, *, is_old: bool) -> bool:
        if is_old:
            return found.state != "unversioned"  # for such an op, the gap is another provider's
        return name in self.providers.primary or found.before == "kernel"

    def _remedy_in_words(
        self, registry: Registry, schema: Schema, found: Coverage, remedy: Action
    ) -> str | None:
        if found.mismatch:
            return f"the kernel can never match, because {found.mismatch}"
        if found.lost_types:
            return f"give the kernel back the types that it had, {types_by_variable(found.lost_types)}"
        if remedy is Action.NONE:
            return None
        below = self.schemas.newest(schema.domain, schema.name, schema.version - 1)
        if below and (mismatch := registry.mismatch(below)):
            return f"correct the previous kernel before you copy it, because {mismatch}"
        if remedy is Action.NEW_KERNEL and found.state == "imported":
            return "lower it"
        return registry.remedies.get(remedy)

    def _since_served(self, registry: Registry, schema: Schema, change: SchemaChange) -> str | None:
        """Explains why a version that only gains types takes more than that on this provider."""
        served = _last_served(registry, self.schemas, schema)
        if served is None or served.version == change.previous_version or not change.types_only:
            return None
        return f"it serves version {served.version}, and since then: {compare(served, schema).summary}"

    def _remedy(self, name: str, schema: Schema, change: SchemaChange, found: Coverage) -> Action:
        if found.support == "not-needed":
            return Action.NONE
        if found.state == "unversioned" and change.change == "updated":
            return Action.REREGISTER if change.types_only else Action.CHANGED_BEHAVIOUR
        if found.mismatch or found.lost_types:
            return Action.REREGISTER if change.types_only else Action.CHANGED_BEHAVIOUR
        if found.support == "kernel":
            return Action.CHANGED_BEHAVIOUR if _is_edited_under_its_kernel(change, schema) else Action.NONE
        served = _last_served(self.providers.registries[name], self.schemas, schema)
        if served is None:
            return Action.NEW_KERNEL if name in self.providers.primary else Action.NONE
        if served.version != change.previous_version:
            change = compare(served, schema)
        if change.types_only and found.state != "imported":
            return Action.REREGISTER
        return Action.CHANGED_BEHAVIOUR

    def _regressed(
        self, registry: Registry, schema: Schema, previous: Schema | None, found: Coverage
    ) -> bool:
        fallback = self.providers.fallback
        if found.lost_types:
            return registry is (fallback or registry) and not registry.expands(schema)
        # A compiler that is behind still loads the model: it takes the op for the version that it knows.
        if found.support != "missing" or found.state == "behind":
            return False
        # Losing the op is a regression even if its kernel had already stopped matching the previous version.
        had_kernel = found.before == "kernel"
        if found.mismatch or (previous and registry.mismatch(previous)):
            had_kernel |= _last_served(registry, self.schemas, schema) is not None
        if registry is fallback:
            return had_kernel or found.before == "function"
        return had_kernel and (fallback is None or fallback.support(schema) == "missing")


def old_gaps(schemas: Schemas, providers: Providers) -> Iterator[Schema]:
    """Each op's newest version, and any older one that a primary provider has skipped."""
    for name, registry in providers.registries.items():
        is_primary = name in providers.primary
        for op in schemas.ops:
            versions = schemas.history(*op)
            if not is_primary:
                versions = versions[-1:]
            for schema, following in zip_longest(versions, versions[1:]):
                # Of several unserved versions in a row, the last stands for all.
                if registry.is_settled(schema) or (following and not registry.is_settled(following)):
                    continue
                if (is_primary and following is None) or _last_served(registry, schemas, schema):
                    yield schema


def stale_lists(
    lists: Iterable[VersionList], old: Schemas, new: Schemas
) -> tuple[list[StaleList], list[StaleList]]:
    """Those that stop matching because of this bump, and those that lagged before it."""
    broken: list[StaleList] = []
    lagging: list[StaleList] = []
    for found in lists:
        listed_before = [version for version in found.versions if old.get(found.domain, found.name, version)]
        reached = max(listed_before, default=min(found.versions))
        lacks = tuple(
            schema.version
            for schema in new.history(found.domain, found.name)
            if schema.version > reached and schema.version not in found.versions and not schema.deprecated
        )
        if not lacks:
            continue
        stale = StaleList(
            domain=found.domain,
            name=found.name,
            versions=found.versions,
            lacks=lacks,
            location=found.location,
        )
        if not any(old.get(found.domain, found.name, version) for version in lacks):
            broken.append(stale)
        elif found.form != "branch":  # a branch for the old versions is meant to stay behind
            lagging.append(stale)
    return broken, lagging


def _last_served(registry: Registry, schemas: Schemas, schema: Schema) -> Schema | None:
    """The newest version below this one that has a kernel."""
    for earlier in reversed(schemas.history(schema.domain, schema.name)):
        if earlier.version < schema.version and registry.serves(earlier):
            return earlier
    return None


def most_urgent_first(entry: OpEntry) -> tuple[bool, int, bool, SchemaKey]:
    return not entry.in_released_opset, entry.action.urgency, bool(entry.body_needs), entry.key


def _is_edited_under_its_kernel(change: SchemaChange, schema: Schema) -> bool:
    """Dropping a type variable that nothing uses, or gaining a function body, changes no kernel."""
    narrowed = change.types_removed.keys() & schema.types.keys()
    signature_changed = change.attributes or change.inputs or change.outputs or narrowed
    meaning_changed = change.changed_outputs or change.body_changed
    return change.change == "edited" and bool(signature_changed or meaning_changed)


def _advice(remedies: Mapping[str, tuple[int, str]]) -> str:
    """`remedies` are the urgency and the words for each provider."""
    by_phrase: dict[str, list[str]] = {}
    for name in sorted(remedies, key=lambda name: remedies[name][0]):
        by_phrase.setdefault(remedies[name][1], []).append(name)
    sentence = "; ".join(f"{phrase} ({', '.join(names)})" for phrase, names in by_phrase.items())
    return f"{sentence[0].upper()}{sentence[1:]}." if sentence else ""
