"""Decides what each change and each older gap asks of each provider."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest

from orchestrator.ops.model import Action, Coverage, OpEntry, StaleList
from orchestrator.ops.providers import Providers
from orchestrator.ops.registry import Registry
from orchestrator.runtime.version_lists import VersionList
from orchestrator.upstream.schema_diff import SchemaChange, compare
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
        """An old gap is no regression of this bump."""
        coverage, remedies = {}, {}
        below = self.schemas.newest(schema.domain, schema.name, schema.version - 1)
        for name, registry in self.providers.registries.items():
            found = registry.cover(schema)
            before = registry.support(previous) if previous else None
            lost = registry.lost_types(previous, schema) if previous else {}
            found = found.model_copy(update={"before": before, "lost_types": lost})
            counts = is_old or name in self.providers.primary or before == "kernel"
            counts &= not (is_old and found.state == "unversioned")  # the gap is another provider's
            remedy = self._remedy(name, schema, change, found) if counts or found.mismatch else Action.NONE
            regressed = not is_old and self._regressed(registry, schema, previous, found)
            coverage[name] = found.model_copy(update={"action": Action.REGRESSION if regressed else remedy})
            inherited = below and remedy is not Action.NONE and registry.mismatch(below)
            if words := _constraint_fix(found, inherited or None) or registry.remedies.get(remedy):
                remedies[name] = remedy.urgency, words
        actions = {found.action for found in coverage.values()}
        if change.changed_outputs:  # results change for users, even where a function body does the work
            actions.add(Action.CHANGED_BEHAVIOUR)
        return OpEntry(
            **dict(change),
            support={name: found.support for name, found in coverage.items()},
            coverage=coverage,
            action=next((action for action in Action if action in actions), Action.NONE),
            advice=_advice(remedies),
            spec_url=self.spec_url(schema.key),
        )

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
        types_only = (
            change.types_only
            if served.version == change.previous_version
            else compare(served, schema).types_only
        )
        return Action.REREGISTER if types_only and found.state != "imported" else Action.CHANGED_BEHAVIOUR

    def _regressed(
        self, registry: Registry, schema: Schema, previous: Schema | None, found: Coverage
    ) -> bool:
        fallback = self.providers.fallback
        if found.lost_types:
            return registry is (fallback or registry) and not registry.expands(schema)
        # A compiler that is behind still loads the model: it takes the op for the version that it knows.
        if found.support != "missing" or found.state == "behind":
            return False
        # A kernel that stopped matching a version ago does not make it acceptable to lose the op.
        is_broken = found.mismatch or (previous and registry.mismatch(previous))
        had_kernel = found.before == "kernel" or bool(
            is_broken and _last_served(registry, self.schemas, schema)
        )
        if registry is fallback:
            return had_kernel or found.before == "function"
        return had_kernel and (fallback is None or fallback.support(schema) == "missing")


def old_gaps(schemas: Schemas, providers: Providers) -> Iterator[Schema]:
    """Each op's newest version, and any older one that a primary provider has skipped."""
    for name, registry in providers.registries.items():
        is_primary = name in providers.primary
        for op in schemas.ops:
            versions = schemas.history(*op)[0 if is_primary else -1 :]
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
    history = schemas.history(schema.domain, schema.name)
    return next((s for s in reversed(history) if s.version < schema.version and registry.serves(s)), None)


def most_urgent_first(entry: OpEntry) -> tuple[bool, int, bool, SchemaKey]:
    return not entry.in_released_opset, entry.action.urgency, bool(entry.body_needs), entry.key


def _is_edited_under_its_kernel(change: SchemaChange, schema: Schema) -> bool:
    """Dropping a type variable that nothing uses, or gaining a function body, changes no kernel."""
    narrowed = change.types_removed.keys() & schema.types.keys()
    differs = change.attributes or change.inputs or change.outputs or narrowed or change.changed_outputs
    return change.change == "edited" and bool(differs)


def _constraint_fix(found: Coverage, inherited: str | None) -> str | None:
    """`inherited` is the mismatch of the previous version."""
    if found.mismatch:
        return f"the kernel can never match, because {found.mismatch}"
    if found.lost_types:
        return f"give the kernel back the types that it had, {types_by_variable(found.lost_types)}"
    return inherited and f"correct the previous kernel before you copy it, because {inherited}"


def _advice(remedies: Mapping[str, tuple[int, str]]) -> str:
    """`remedies` are the urgency and the words for each provider."""
    by_phrase: dict[str, list[str]] = {}
    for name in sorted(remedies, key=lambda name: remedies[name][0]):
        by_phrase.setdefault(remedies[name][1], []).append(name)
    sentence = "; ".join(f"{phrase} ({', '.join(names)})" for phrase, names in by_phrase.items())
    return f"{sentence[0].upper()}{sentence[1:]}." if sentence else ""
