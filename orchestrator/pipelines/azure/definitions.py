"""The pipelines that the config names on Azure DevOps, and what can be checked before one is queued."""

import logging
from collections.abc import Sequence
from functools import cache, cached_property

from orchestrator.config import Config
from orchestrator.errors import ServiceError, UsageError
from orchestrator.git.snapshot import Snapshot
from orchestrator.pipelines.azure import parameters, queueing
from orchestrator.pipelines.azure.catalog import Catalog
from orchestrator.pipelines.azure.resources import parameter_defaults, read_document
from orchestrator.pipelines.azure.selection import Target, definition_id_in, select
from orchestrator.pipelines.azure.triggers import Event, is_started_by
from orchestrator.pipelines.model import Pipeline
from orchestrator.pipelines.runner import for_each
from orchestrator.services.azure.build_request import BuildRequest
from orchestrator.services.azure.client import AzureClient
from orchestrator.services.azure.credentials import find_credential
from orchestrator.services.azure.model import Definition
from orchestrator.services.azure.permissions import Permission, security_token
from orchestrator.services.retry import RefusedError

log = logging.getLogger(__name__)

_NO_SUCH_CALL = (404, 405, 501)
_TOKENS_IN_A_URL = 20


class Definitions:
    """Making one sends nothing."""

    def __init__(self, config: Config, *, repository: str | None, snapshot: Snapshot | None = None) -> None:
        if config.azure is None:
            raise UsageError(
                "The config has no [azure] table.", "Add one, with `organization` and `project`."
            )
        self._config = config
        self._azure = config.azure
        reported_to = config.github.repository if config.github else None
        self._repository = config.azure.repository or repository or reported_to
        self._snapshot = snapshot
        self._credential = find_credential()
        self.client = AzureClient(config.azure, self._credential)
        self._definitions: list[Definition] | None = None
        self._document_in = cache(self._read_document)
        self.defaults_in = cache(self._read_defaults)

    def check_access(self) -> str:
        """Proves the token with a real request, and says where it came from."""
        self._definitions = self._list_definitions()
        return self._credential.source

    @property
    def pipelines(self) -> list[Pipeline]:
        return [target.pipeline for target in self.targets.values()]

    def yaml_files(self) -> set[str]:
        """Of the pipelines that would be queued."""
        return {target.definition.yaml for target in self.targets.values()}

    def check_pipeline(self, pipeline: Pipeline, branch: str) -> bool:
        """Has the service expand the pipeline's YAML with its parameters, which starts nothing.

        Raises `RefusedError` if it would not run. False means that no preview is available.
        """
        if not self.targets[pipeline.key].definition.yaml:
            return False
        request = request_for(pipeline, branch, None)
        try:
            self.client.preview(request)
        except RefusedError as error:
            if error.status in _NO_SUCH_CALL:
                return False
            raise queueing.explained(error, request) from None
        return True

    def lacking(self, permission: Permission, pipelines: Sequence[Pipeline]) -> list[str] | None:
        """The names of the pipelines on which the token's owner lacks the permission.

        None if the service does not say: a token may not be allowed to ask.
        """
        definitions = [self.targets[pipeline.key].definition for pipeline in pipelines]
        if not all(definition.project_id for definition in definitions):
            return None
        tokens = [security_token(definition) for definition in definitions]
        answers: list[bool] = []
        try:
            for start in range(0, len(tokens), _TOKENS_IN_A_URL):
                answers += self.client.has_permission(permission, tokens[start : start + _TOKENS_IN_A_URL])
        except ServiceError as error:
            log.debug("%s", error.cause)
            return None
        if len(answers) != len(pipelines) or not all(isinstance(answer, bool) for answer in answers):
            return None
        return [pipeline.name for pipeline, granted in zip(pipelines, answers, strict=True) if not granted]

    def started_by(self, event: Event, branch: str) -> list[str]:
        """The names of the repository's pipelines that start by themselves, those of the config first."""
        names = {target.definition.id: target.pipeline.name for target in self.targets.values()}
        return [
            names.get(found.id, found.name)
            for found in sorted(self._catalog.runnable, key=lambda found: found.id not in names)
            if is_started_by(event, branch, found, self._document_in(found.yaml))
        ]

    def _read_document(self, path: str) -> dict[str, object] | None:
        if not (self._snapshot and path):
            return None
        return read_document(self._snapshot, path)

    def _read_defaults(self, path: str) -> dict[str, str]:
        if not (self._snapshot and path):
            return {}
        return parameters.as_text(parameter_defaults(self._snapshot, path))

    @cached_property
    def _catalog(self) -> Catalog:
        definitions = self._list_definitions() if self._definitions is None else self._definitions
        return Catalog(self._with_files(definitions), self._repository)

    @cached_property
    def targets(self) -> dict[str, Target]:
        targets = select(self._config, self._azure, self._catalog, self._snapshot)
        return {target.pipeline.key: target for target in targets}

    def _list_definitions(self) -> list[Definition]:
        try:
            return self.client.definitions()
        except RefusedError as error:
            if error.status != 404:
                raise
            raise UsageError(
                f"There is no project {self._azure.project} at {self._azure.organization}, or the token from "
                f"{self._credential.source} cannot see it.",
                "Check `organization` and `project` under [azure].",
            ) from None

    def _with_files(self, definitions: list[Definition]) -> list[Definition]:
        """If the list does not name the YAML files, reads each definition that may be needed."""
        by_id = {definition.id: definition for definition in definitions}
        wanted = [entry for entry in self._config.pipelines if not entry.is_local]
        if self._azure.discover or any(entry.yaml and not entry.id for entry in wanted):
            relevant = set(by_id)
        else:
            named = Catalog(definitions, self._repository).named
            relevant = {entry.id or match.id for entry in wanted for match in named(entry.name)}
            relevant |= {entry.id for entry in wanted if entry.id}

        def complete(definition: Definition) -> None:
            by_id[definition.id] = self.client.definition(definition.id) or definition

        for_each(complete, [found for found in definitions if found.process is None and found.id in relevant])
        return list(by_id.values())


def request_for(pipeline: Pipeline, branch: str, commit: str | None) -> BuildRequest:
    asked = pipeline.config.parameters if pipeline.config else {}
    return BuildRequest(definition_id_in(pipeline.key), pipeline.name, branch, commit, asked)
