"""The services that a config names, and the runners on them."""

import logging
from functools import cached_property
from pathlib import Path

from orchestrator.files import write_atomically
from orchestrator.git import Snapshot
from orchestrator.pipelines.actions import ActionsRunner
from orchestrator.pipelines.azure.runner import AzureRunner
from orchestrator.pipelines.local.runner import LocalRunner
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.runner import Runner
from orchestrator.project import Project
from orchestrator.services.github.client import GitHubClient
from orchestrator.triage.reading import holds_failure
from orchestrator.upstream.trust import may_run

log = logging.getLogger(__name__)


class Connections:
    def __init__(self, project: Project, local_runs: Path) -> None:
        self._project = project
        self._local_runs = local_runs
        self._allowed_onnx = local_runs / "allowed-onnx"
        self.remote = project.remote

    @cached_property
    def github(self) -> GitHubClient | None:
        config = self._project.config.github
        return GitHubClient(config) if config else None

    @cached_property
    def azure(self) -> AzureRunner | None:
        project = self._project
        if project.config.azure is None:
            return None
        repository = project.config.github.repository if project.config.github else self.remote.hosted_name
        snapshot = Snapshot(project.repository, project.repository.head())
        return AzureRunner(project.config, repository=repository, snapshot=snapshot)

    @cached_property
    def configured_runners(self) -> list[Runner]:
        project = self._project
        local = [pipeline for pipeline in project.config.pipelines if pipeline.is_local]
        given = {"upstream": project.upstream_location, "playbook": project.playbook_location}
        options = [f"--{name}={value}" for name, value in given.items() if value]
        here = LocalRunner(
            local,
            project.repository,
            self._local_runs,
            options,
            project.config_path,
            holds_failure,
            self._may_run,
            self._is_foreign,
        )
        return [here, self.azure] if self.azure else [here]

    @cached_property
    def runners(self) -> list[Runner]:
        """Workflows come last, so that a configured pipeline keeps its name when a workflow shares it."""
        config = self._project.config
        if not (self.github and config.follows_workflows):
            return self.configured_runners
        return [*self.configured_runners, ActionsRunner(self.github, self._project.repository.is_ancestor)]

    def allow_onnx_of(self, commit: str) -> None:
        """Records that the user asked for this commit's pipelines, so that a watch can start them too."""
        if self._project.config.runs_locally:
            write_atomically(self._allowed_onnx, self._onnx_of(commit).encode())

    def _may_run(self, commit: str) -> bool:
        onnx = self._onnx_of(commit)
        asked = self._allowed_onnx.is_file() and self._allowed_onnx.read_bytes() == onnx.encode()
        return may_run(self._project.upstream, onnx, asked=asked)

    def _is_foreign(self, commit: str) -> bool:
        return not may_run(self._project.upstream, self._onnx_of(commit), asked=False)

    def _onnx_of(self, commit: str) -> str:
        project = self._project
        return Snapshot(project.repository, commit).gitlink(project.playbook.submodule) or "none"

    def check(self) -> PipelineSet:
        for service in (self.azure.definitions if self.azure else None, self.github):
            if service is not None:
                log.debug("Using the token from %s", service.check_access())
        if warning := self.fork_warning():
            log.warning("%s", warning)
        return PipelineSet(self.configured_runners, None)

    def fork_warning(self) -> str | None:
        config, pushed_to = self._project.config, self.remote.hosted_name
        built = config.azure and (config.azure.repository or (config.github and config.github.repository))
        if built and pushed_to and built.casefold() != pushed_to.casefold():
            return (
                f"The branch goes to {pushed_to}, but Azure DevOps builds {built}, which will lack it. "
                f"Set `remote` to one that points at {built}."
            )
        return None
