"""The scheduler's view of Azure DevOps."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path

from orchestrator.config import Config
from orchestrator.errors import ServiceError, UsageError
from orchestrator.git.snapshot import Snapshot
from orchestrator.pipelines import settings
from orchestrator.pipelines.azure import parameters, provenance, queueing
from orchestrator.pipelines.azure.attempts import Attempts
from orchestrator.pipelines.azure.catalog import Catalog
from orchestrator.pipelines.azure.evidence import failed_steps, failed_tests
from orchestrator.pipelines.azure.resources import parameter_defaults, read_document
from orchestrator.pipelines.azure.selection import Target, definition_id_in, select
from orchestrator.pipelines.azure.states import run_of
from orchestrator.pipelines.azure.steps import was_called_off
from orchestrator.pipelines.azure.timeline import Timeline
from orchestrator.pipelines.azure.triggers import Event, is_started_by
from orchestrator.pipelines.evidence import Evidence, FailedStep
from orchestrator.pipelines.model import Jobs, Pipeline, Progress, Revision, Run, RunState
from orchestrator.pipelines.notes import NoteKind, Notes, noted, words
from orchestrator.pipelines.runner import for_each
from orchestrator.services.azure.build_request import BuildRequest
from orchestrator.services.azure.client import AzureClient
from orchestrator.services.azure.credentials import find_credential
from orchestrator.services.azure.model import Build, Definition
from orchestrator.services.azure.permissions import Permission, security_token
from orchestrator.services.retry import RefusedError

log = logging.getLogger(__name__)

_NO_SUCH_CALL = (404, 405, 501)
_TOKENS_IN_A_URL = 20


class AzureRunner:
    """Implements `Runner`. Making one sends nothing."""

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
        self._client = AzureClient(config.azure, self._credential)
        self._attempts = Attempts(self._client)
        self._final_timelines: dict[tuple[str, datetime | None], Timeline] = {}
        self._definitions: list[Definition] | None = None
        self._listed: dict[str, Build] = {}
        self._document_in = cache(self._read_document)
        self._defaults_in = cache(self._read_defaults)

    def check_access(self) -> str:
        """Proves the token with a real request, and says where it came from."""
        self._definitions = self._list_definitions()
        return self._credential.source

    def yaml_files(self) -> set[str]:
        """Of the pipelines that would be queued."""
        return {target.definition.yaml for target in self._targets.values()}

    def check_pipeline(self, pipeline: Pipeline, branch: str) -> bool:
        """Has the service expand the pipeline's YAML with its parameters, which starts nothing.

        Raises `RefusedError` if it would not run. False means that no preview is available.
        """
        if not self._targets[pipeline.key].definition.yaml:
            return False
        request = _request(pipeline, branch, None)
        try:
            self._client.preview(request)
        except RefusedError as error:
            if error.status in _NO_SUCH_CALL:
                return False
            raise queueing.explained(error, request) from None
        return True

    def lacking(self, permission: Permission, pipelines: Sequence[Pipeline]) -> list[str] | None:
        """The names of the pipelines on which the token's owner lacks the permission.

        None if the service does not say: a token may not be allowed to ask.
        """
        definitions = [self._targets[pipeline.key].definition for pipeline in pipelines]
        if not all(definition.project_id for definition in definitions):
            return None
        tokens = [security_token(definition) for definition in definitions]
        answers: list[bool] = []
        try:
            for start in range(0, len(tokens), _TOKENS_IN_A_URL):
                answers += self._client.has_permission(permission, tokens[start : start + _TOKENS_IN_A_URL])
        except ServiceError as error:
            log.debug("%s", error.cause)
            return None
        if len(answers) != len(pipelines) or not all(isinstance(answer, bool) for answer in answers):
            return None
        return [pipeline.name for pipeline, granted in zip(pipelines, answers, strict=True) if not granted]

    def started_by(self, event: Event, branch: str) -> list[str]:
        """The names of the repository's pipelines that start by themselves, those of the config first."""
        names = {target.definition.id: target.pipeline.name for target in self._targets.values()}
        return [
            names.get(found.id, found.name)
            for found in sorted(self._catalog.runnable, key=lambda found: found.id not in names)
            if is_started_by(event, branch, found, self._document_in(found.yaml))
        ]

    def pipelines(self, revision: Revision | None) -> list[Pipeline]:
        return [target.pipeline for target in self._targets.values()]

    def follows(self, key: str) -> bool:
        return False

    def list_runs(self, pipelines: Sequence[Pipeline], revision: Revision) -> list[Run]:
        builds = self._client.builds(_definition_ids(pipelines), revision.branch)
        self._listed = {str(build.id): build for build in builds}
        return [run_of(build, self._client, revision.commit) for build in builds]

    def find_run(self, run: Run) -> Run | None:
        build = self._client.build(int(run.id))
        if build is None:
            return None
        if notes := _other_commit(build, run):
            return run.in_state(RunState.FAILED, notes)
        found = run_of(build, self._client, run.commit)
        kept = {"pipeline_key": run.pipeline_key, "commit": run.commit}
        return found.model_copy(update={**kept, "settings_digest": run.settings_digest})

    def start(
        self, pipeline: Pipeline, revision: Revision, known: Collection[str], producer: Run | None
    ) -> Run:
        request = _request(pipeline, revision.branch, revision.commit)
        digest = settings.digest(parameters.as_text(request.parameters))
        # The tag tells other clones that the build has the config's parameters and all its stages.
        tag = parameters.TAG_PREFIX + digest
        request = replace(request, tags=(tag,))

        def may_be_ours(build: Build) -> bool:
            if not parameters.shown_by(build):
                return True
            return not self.difference(pipeline, run_of(build, self._client, revision.commit))

        if producer and producer.pipeline_key in self._targets:
            alias = self._targets[pipeline.key].alias
            build = queueing.queue_pinned(self._client, request, known, may_be_ours, alias, producer)
        else:
            build = queueing.queue(self._client, request, known, may_be_ours)
        if tag not in build.tags:
            provenance.record(self._client, build.id, tag)
        return run_of(build, self._client, revision.commit).model_copy(update={"settings_digest": digest})

    def difference(self, pipeline: Pipeline, run: Run) -> str:
        asked = parameters.as_text(pipeline.config.parameters if pipeline.config else {})
        file = self._targets[pipeline.key].definition.yaml
        return parameters.difference(run, asked, lambda: self._defaults_in(file))

    def stages_left_out(self, run: Run) -> list[str]:
        """No reply tells a stage that a person deselected from one that its own condition skipped."""
        if run.state is not RunState.PASSED or run.triggered or run.settings_digest:
            return []
        if (build := self._listed.get(run.id)) and provenance.was_pinned_by_the_tool(build):
            return []  # earlier releases gave it no other tag
        try:
            stages = self._final_timeline(run).stages
        except RefusedError:
            return []
        return [stage.identifier or stage.name for stage in stages if stage.result == "skipped"]

    def jobs(self, run: Run) -> Jobs:
        return self._final_timeline(run).jobs

    def _final_timeline(self, run: Run) -> Timeline:
        """That of a pass is kept, since both its stages and its jobs are asked for."""
        if run.state is not RunState.PASSED:
            return self._attempts.timeline(int(run.id))
        key = run.id, run.finished_at  # a retry in place changes the timeline
        if key not in self._final_timelines:
            self._final_timelines[key] = self._attempts.timeline(int(run.id))
        return self._final_timelines[key]

    def consumes(self, pipeline: Pipeline, run: Run, producer: Run) -> bool | None:
        build = self._listed.get(run.id) or self._client.build(int(run.id))
        if build is None:
            return False
        return provenance.consumes(self._client, build, self._targets[pipeline.key].alias, producer)

    def retry(self, run: Run) -> int | None:
        build = self._client.build(int(run.id))
        return None if build is None or _other_commit(build, run) else self._attempts.retry(build)

    def progress(self, run: Run) -> Progress:
        return self._attempts.progress(int(run.id), self._attempts.timeline(int(run.id)))

    def awaits_approval(self, run: Run) -> bool:
        return self._attempts.timeline(int(run.id)).awaits_approval

    def cancel(self, run: Run) -> None:
        queueing.cancel(self._client, int(run.id))

    def evidence(self, run: Run, folder: Path) -> Evidence:
        build = self._listed.get(run.id) or self._client.build(int(run.id))
        if build is None:
            return _error_evidence("The build was deleted before its logs were read.", run)
        if notes := _other_commit(build, run):
            return _error_evidence(f"Azure DevOps {words(notes)}.", run)
        timeline = self._attempts.timeline(build.id)
        steps, partial = failed_steps(self._client, build, timeline, folder, run.url)
        tests = () if build.validation_errors else failed_tests(self._client, build, timeline)
        progress = self._attempts.progress(build.id, timeline)
        if not steps or not progress.finished:
            is_retried = not steps and progress.attempt > 1 and not progress.finished
            if is_retried or (self.find_run(run) or run).state is not run.state:
                return Evidence(outdated=True)
        called_off = was_called_off(timeline, is_cancelled=run.state is RunState.CANCELLED)
        if not (steps or tests or called_off):
            return _error_evidence(
                f"The build's result is '{build.result}', and its timeline shows no failed step.", run
            )
        return Evidence(
            steps, tests, jobs=timeline.jobs, attempt=progress.attempt, partial=partial, called_off=called_off
        )

    def base_runs(self, pipelines: Sequence[Pipeline], branch: str) -> list[Run]:
        builds = self._client.recently_finished(_definition_ids(pipelines), branch)
        runs = (run_of(build, self._client, "") for build in builds)
        return list({run.pipeline_key: run for run in runs if run.state.has_result}.values())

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
    def _targets(self) -> dict[str, Target]:
        targets = select(self._config, self._azure, self._catalog, self._snapshot)
        return {target.pipeline.key: target for target in targets}

    def _list_definitions(self) -> list[Definition]:
        try:
            return self._client.definitions()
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
            by_id[definition.id] = self._client.definition(definition.id) or definition

        for_each(complete, [found for found in definitions if found.process is None and found.id in relevant])
        return list(by_id.values())


def _definition_ids(pipelines: Sequence[Pipeline]) -> set[int]:
    return {definition_id_in(pipeline.key) for pipeline in pipelines}


def _request(pipeline: Pipeline, branch: str, commit: str | None) -> BuildRequest:
    asked = pipeline.config.parameters if pipeline.config else {}
    return BuildRequest(definition_id_in(pipeline.key), pipeline.name, branch, commit, asked)


def _other_commit(build: Build, run: Run) -> Notes:
    """A queue reply may lack the commit, so a wrong commit may only show up later."""
    if build.source_version in (run.commit, ""):
        return ()
    return noted(NoteKind.OTHER_COMMIT, build.source_version[:10], run.commit[:10])


def _error_evidence(message: str, run: Run) -> Evidence:
    return Evidence((FailedStep("Build", (message,), url=run.url),))
