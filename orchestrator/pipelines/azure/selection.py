"""Turns the config into pipelines, with each consumer tied to its producer. Reports all problems."""

import logging
from dataclasses import dataclass, replace
from functools import cache

from orchestrator.config import AzureConfig, Config, PipelineConfig, name_key
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.pipelines.azure.catalog import Catalog, Problem, describe
from orchestrator.pipelines.azure.resources import Resource, UnreadableError, consumed_by
from orchestrator.pipelines.model import Pipeline
from orchestrator.redaction import printable
from orchestrator.services.azure.model import Definition

log = logging.getLogger(__name__)

DEFAULT_ALIAS = PipelineConfig.model_fields["resource"].default
_KEY_PREFIX = "azure:"


def key_of(definition_id: int) -> str:
    return f"{_KEY_PREFIX}{definition_id}"


def definition_id_in(key: str) -> int:
    return int(key.removeprefix(_KEY_PREFIX))


@dataclass(frozen=True)
class Target:
    pipeline: Pipeline
    definition: Definition
    alias: str = DEFAULT_ALIAS
    """The name under which its YAML declares the producer."""
    unknown_source: str = ""
    """A producer that its YAML names and the project does not list."""


def select(config: Config, azure: AzureConfig, catalog: Catalog, snapshot: Snapshot | None) -> list[Target]:
    selection = _Selection(config, azure, catalog, snapshot)
    selection.add_configured()
    selection.add_discovered()
    selection.link_consumers()
    if selection.problems:
        lines = "".join(f"\n- {printable(problem.strip())}" for problem in selection.problems)
        raise UsageError(
            f"These pipelines cannot be run in the project {azure.project} of {azure.organization}:{lines}",
            "Correct or remove them in the config. Nothing was queued.",
        )
    for target in selection.targets.values():
        if target.unknown_source:
            log.warning(
                "'%s' consumes '%s', which the project does not list, so it is tied to no run of it.",
                target.pipeline.name,
                target.unknown_source,
            )
    return list(selection.targets.values())


class _Selection:
    def __init__(
        self, config: Config, azure: AzureConfig, catalog: Catalog, snapshot: Snapshot | None
    ) -> None:
        self._config = config
        self._azure = azure
        self._catalog = catalog
        self._snapshot = snapshot
        self._resources_of = cache(lambda path: consumed_by(snapshot, path) if snapshot else [])
        self.targets: dict[int, Target] = {}
        self.problems: list[str] = []
        self._not_found: set[str] = set()

    def add_configured(self) -> None:
        for wanted in self._config.pipelines:
            if wanted.is_local:
                continue
            try:
                definition = self._catalog.find(wanted)
                if duplicate := self.targets.get(definition.id):
                    raise Problem(
                        f"it is the same pipeline as '{duplicate.pipeline.name}' (id {definition.id})."
                    )
            except Problem as problem:
                self.problems.append(f"'{wanted.name}': {problem}")
                self._not_found.add(name_key(wanted.name))
            else:
                pipeline = Pipeline(wanted.name, key_of(definition.id), wanted, wanted.after)
                self.targets[definition.id] = Target(pipeline, definition, wanted.resource)

    def add_discovered(self) -> None:
        found: dict[int, Definition] = {}
        for pattern in self._azure.discover:
            matches = self._discover(pattern)
            found |= {definition.id: definition for definition in matches}
            if not matches:
                self._note_empty(pattern)
        repositories = sorted({definition.repository_name for definition in found.values()} - {""})
        if self._catalog.repository is None and len(repositories) > 1:
            self.problems.append(
                f"`discover` matches pipelines of {' and '.join(repositories)}. Set `azure.repository`."
            )
        new = [found[definition_id] for definition_id in sorted(found.keys() - self.targets.keys())]
        names = [name_key(entry.name) for entry in self._config.pipelines]
        names += [name_key(definition.name) for definition in new]
        for definition in sorted(new, key=lambda definition: name_key(definition.name)):
            name = " ".join(definition.name.split())
            if not name or names.count(name_key(name)) > 1:
                name = f"{name} ({definition.id})".strip()
            self.targets[definition.id] = Target(Pipeline(name, key_of(definition.id)), definition)

    def _discover(self, pattern: str) -> list[Definition]:
        """The service keeps a definition whose file was deleted, and refuses to run it."""
        matches = self._catalog.discover(pattern)
        return [found for found in matches if not self._snapshot or self._snapshot.exists(found.yaml)]

    def _note_empty(self, pattern: str) -> None:
        repository = self._catalog.repository or "the project"
        message = (
            f"`discover`: no enabled pipeline of {repository} has a file like {pattern} in this checkout."
        )
        if self._config.pipelines or any(map(self._discover, self._azure.discover)):
            log.warning("%s", message)
        else:
            self.problems.append(message)

    def link_consumers(self) -> None:
        """Leaving out a discovered producer affects its consumers, so this goes on until nothing changes."""
        while True:
            linked, problems = {}, []
            by_name = {name_key(target.pipeline.name): target for target in self.targets.values()}
            for definition_id, target in self.targets.items():
                try:
                    linked[definition_id] = self._linked(target, by_name)
                except Problem as problem:
                    if target.pipeline.config:
                        problems.append(f"'{target.pipeline.name}': {problem}")
                        linked[definition_id] = target
                    else:
                        log.warning("Leaving out the discovered '%s': %s", target.pipeline.name, problem)
            if len(linked) == len(self.targets):
                self.targets = linked
                self.problems += problems
                return
            self.targets = {definition_id: self.targets[definition_id] for definition_id in linked}

    def _linked(self, target: Target, by_name: dict[str, Target]) -> Target:
        after = target.pipeline.after
        if after and name_key(after) in self._not_found:
            return target
        configured = by_name.get(name_key(after)) if after else None
        try:
            resources = self._own_resources(target.definition)
            if configured is None and any(resource.is_computed for resource in resources):
                raise UnreadableError(f"{target.definition.yaml} computes its producer's name")
        except UnreadableError as error:
            if configured is None:
                raise Problem(f"{error}, so it may take another branch's packages. Set `after`.") from None
            resources = []
        known = [(found, source) for found in resources if (source := self._source_of(found))]
        if len(known) > 1:
            sources = " and ".join(describe(source) for _, source in known)
            raise Problem(f"it consumes {sources}, and only one producer can be pinned.")
        if known:
            resource, source = known[0]
            return _consuming(target, self._producer(source, target, configured), resource)
        if configured is None:
            return replace(target, unknown_source=resources[0].source if resources else "")
        by_alias = [resource for resource in resources if resource.alias == target.alias]
        return _consuming(target, configured, next(iter(by_alias or resources[:1]), None))

    def _producer(self, source: Definition, consumer: Target, configured: Target | None) -> Target:
        producer = self.targets.get(source.id)
        if consumer.pipeline.after and (producer is None or producer is not configured):
            raise Problem(
                f"its YAML consumes {describe(source)}, but `after` names another. Correct `after`."
            )
        if producer is None:
            raise Problem(
                f"it consumes {describe(source)}, and would take another branch's packages. Add that too."
            )
        return producer

    def _own_resources(self, definition: Definition) -> list[Resource]:
        """Leaves out producers of other projects and repositories, and the pipeline's own earlier runs."""
        if not definition.yaml or not self._catalog.is_ours(definition):
            return []
        found = []
        for resource in self._resources_of(definition.yaml):
            project = resource.project.casefold()
            if project not in ("", self._azure.project.casefold()) and "$" not in project:
                continue
            source = self._source_of(resource)
            if source is None or (self._catalog.is_ours(source) and source.id != definition.id):
                found.append(resource)
        return found

    def _source_of(self, resource: Resource) -> Definition | None:
        """None for a name that the project lacks."""
        matches = self._catalog.named(resource.source)
        selected = [match for match in matches if match.id in self.targets]
        return next(iter(selected or matches), None)


def _consuming(consumer: Target, producer: Target, resource: Resource | None) -> Target:
    """If the YAML does not say, a trigger is assumed: waiting is cheaper than a second run."""
    has_trigger = resource is None or resource.has_trigger
    pipeline = replace(consumer.pipeline, after=producer.pipeline.name, has_trigger=has_trigger)
    return replace(consumer, pipeline=pipeline, alias=resource.alias if resource else consumer.alias)
