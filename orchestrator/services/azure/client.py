"""The calls made to one project. Reads are retried here. A write is sent once, for `retry.write_once`."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from orchestrator.config import AzureConfig
from orchestrator.services import retry
from orchestrator.services.azure import sdk
from orchestrator.services.azure.build_request import BuildRequest, branch_ref, run_parameters
from orchestrator.services.azure.credentials import Credential
from orchestrator.services.azure.faults import EXECUTE_SCOPE, TEST_SCOPE, Purpose
from orchestrator.services.azure.model import (
    Build,
    Definition,
    PipelineRun,
    PublishedResult,
    PublishedRun,
    Record,
    Records,
    Reply,
)
from orchestrator.services.azure.permissions import BUILD_NAMESPACE, QUEUE_BUILDS, STOP_BUILDS, Permission

T = TypeVar("T")
ReplyT = TypeVar("ReplyT", bound=Reply)

BAD_OUTCOMES = ("Failed", "Error", "Timeout", "Aborted")
_MAX_IDS_IN_A_URL = 150
_TEST_PAGE = 1000
_RECENT_BUILDS = 5
_RECENT_PAGES = 5


class AzureClient:
    def __init__(self, config: AzureConfig, credential: Credential) -> None:
        self._connection = sdk.Connection(config.organization, credential)
        self._project = config.project
        self._project_url = f"{config.organization}/{quote(config.project, safe='')}"

    def build_url(self, build_id: int) -> str:
        return f"{self._project_url}/_build/results?buildId={build_id}"

    def definitions(self) -> list[Definition]:
        # Without an order, the second page is refused.
        pages = self._pages(
            Definition,
            Purpose("list the pipelines"),
            lambda api, token: api.get_definitions(
                self._project,
                include_all_properties=True,
                query_order="definitionNameAscending",
                continuation_token=token,
            ),
        )
        return list({definition.id: definition for page in pages for definition in page}.values())

    def definition(self, definition_id: int) -> Definition | None:
        return self._find(
            "build",
            f"read pipeline {definition_id}",
            lambda api: Definition.model_validate(api.get_definition(self._project, definition_id)),
        )

    def builds(self, definition_ids: Collection[int], branch: str) -> list[Build]:
        """Oldest first."""
        # The default order is by finish time, which can leave running builds off the first page.
        return self._builds(definition_ids, branch, None, query_order="queueTimeDescending")

    def recently_finished(self, definition_ids: Collection[int], branch: str) -> list[Build]:
        """A few of each definition, oldest first."""
        return self._builds(
            definition_ids,
            branch,
            _RECENT_PAGES,
            query_order="finishTimeDescending",
            status_filter="completed",
            max_builds_per_definition=_RECENT_BUILDS,
        )

    def _builds(
        self, definition_ids: Collection[int], branch: str, max_pages: int | None, **filters: object
    ) -> list[Build]:
        if not definition_ids:
            return []  # the SDK would drop the filter and list the whole project
        pages = self._pages(
            Build,
            Purpose("list the builds"),
            lambda api, token: api.get_builds(
                self._project,
                definitions=sorted(definition_ids) if len(definition_ids) <= _MAX_IDS_IN_A_URL else None,
                branch_name=branch_ref(branch),
                continuation_token=token,
                **filters,
            ),
        )
        builds = {
            build.id: build
            for page in itertools.islice(pages, max_pages)
            for build in page
            if build.definition_id in definition_ids and not build.deleted
            if build.source_branch in (branch_ref(branch), branch, "")
        }
        return [builds[build_id] for build_id in sorted(builds)]

    def build(self, build_id: int) -> Build | None:
        """None if it was deleted."""
        build = self._find(
            "build",
            f"read build {build_id}",
            lambda api: Build.model_validate(api.get_build(self._project, build_id)),
        )
        return None if build is None or build.deleted else build

    def pipeline_run(self, definition_id: int, run_id: int) -> PipelineRun | None:
        return self._find(
            "pipelines",
            f"read what build {run_id} consumes",
            lambda api: PipelineRun.model_validate(api.get_run(self._project, definition_id, run_id)),
        )

    def timeline(self, build_id: int, timeline_id: str | None = None) -> list[Record]:
        """Empty for a build that has not started, or is gone."""

        def request(api: Any) -> list[Record]:
            timeline = api.get_build_timeline(self._project, build_id, timeline_id) or {}
            return list(Records.model_validate(timeline).records)

        return self._find("build", f"read the timeline of build {build_id}", request) or []

    def download_log(self, build_id: int, log_id: int, target: Path) -> Path | None:
        """None if the log is gone."""

        def request(api: Any) -> Path:
            chunks = api.get_build_log(self._project, build_id, log_id)
            with target.open("wb") as file:
                file.writelines(chunks)
            return target

        return self._find("build", f"read log {log_id} of build {build_id}", request)

    def published_runs(self, build: Build) -> Iterator[PublishedRun]:
        uri = build.uri or f"vstfs:///Build/Build/{build.id}"
        return self._slices(
            PublishedRun,
            lambda api, skip: api.get_test_runs(
                self._project, build_uri=uri, include_run_details=True, skip=skip, top=_TEST_PAGE
            ),
        )

    def bad_results(self, run: PublishedRun) -> Iterator[PublishedResult]:
        results = self._slices(
            PublishedResult,
            lambda api, skip: api.get_test_results(
                self._project, run.id, outcomes=BAD_OUTCOMES, skip=skip, top=_TEST_PAGE
            ),
        )
        return (result for result in results if result.outcome.title() in BAD_OUTCOMES)

    def has_permission(self, permission: Permission, tokens: Sequence[str]) -> list[bool]:
        """An answer for each security token."""
        joined = "|".join(tokens)  # a folder's name can hold a comma
        return self._read(
            "security",
            Purpose("read permissions"),
            lambda api: list(api.has_permissions(BUILD_NAMESPACE, permission.bit, joined, delimiter="|")),
        )

    def preview(self, request: BuildRequest) -> None:
        """Expands the YAML and starts nothing."""
        body = run_parameters(request, {}, preview_run=True)
        self._read(
            "pipelines",
            Purpose(f"preview '{request.name}'"),
            lambda api: api.preview(body, self._project, request.definition_id),
        )

    def queue_build(self, request: BuildRequest) -> Build:
        body = sdk.model(
            "build",
            "Build",
            definition=sdk.model("build", "DefinitionReference", id=request.definition_id),
            source_branch=branch_ref(request.branch),
            source_version=request.commit,
            template_parameters=request.template_parameters,
            tags=list(request.tags) or None,
        )
        return self._write(
            "build",
            f"queue '{request.name}'",
            lambda api: Build.model_validate(api.queue_build(body, self._project)),
        )

    def run_pinned(self, request: BuildRequest, alias: str, version: str) -> PipelineRun:
        """Only the Pipelines API can say which run of another pipeline is consumed."""
        body = run_parameters(request, {alias: version})
        return self._write(
            "pipelines",
            f"queue '{request.name}'",
            lambda api: PipelineRun.model_validate(
                api.run_pipeline(body, self._project, request.definition_id)
            ),
        )

    def retry_stage(self, build_id: int, stage: str) -> None:
        body = sdk.model("build", "UpdateStageParameters", state="retry", force_retry_all_jobs=False)
        self._write(
            "build",
            f"retry stage {stage} of build {build_id}",
            lambda api: api.update_stage(body, build_id, stage, self._project),
        )

    def cancel(self, build_id: int) -> None:
        body = sdk.model("build", "Build", status="cancelling")
        self._write(
            "build",
            f"cancel build {build_id}",
            lambda api: api.update_build(body, self._project, build_id),
            STOP_BUILDS,
        )

    def tag(self, build_id: int, tag: str) -> None:
        """Harmless to repeat. The call that takes a list is used, since the other puts the tag in the URL."""
        self._read(
            "build",
            Purpose(f"tag build {build_id}", EXECUTE_SCOPE),
            lambda api: api.add_build_tags([tag], self._project, build_id),
        )

    def _write(
        self, area: str, action: str, request: Callable[[Any], T], needs: Permission = QUEUE_BUILDS
    ) -> T:
        return self._connection.send(area, Purpose(action, EXECUTE_SCOPE, needs.name), request)

    def _read(self, area: str, purpose: Purpose, request: Callable[[Any], T]) -> T:
        return retry.read(lambda: self._connection.send(area, purpose, request))

    def _find(self, area: str, action: str, request: Callable[[Any], T]) -> T | None:
        return retry.unless_gone(lambda: self._read(area, Purpose(action), request))

    def _page(
        self, area: str, kind: type[ReplyT], purpose: Purpose, request: Callable[[Any, T], Any], position: T
    ) -> list[ReplyT]:
        return self._read(area, purpose, lambda api: list(map(kind.model_validate, request(api, position))))

    def _pages(
        self, kind: type[ReplyT], purpose: Purpose, request: Callable[[Any, str | None], Any]
    ) -> Iterator[list[ReplyT]]:
        tokens: list[str | None] = [None]
        while True:
            page = self._page("build", kind, purpose, request, tokens[-1])
            token = self._connection.continuation or None
            yield page
            if token in tokens:
                return
            tokens.append(token)

    def _slices(self, kind: type[ReplyT], request: Callable[[Any, int], Any]) -> Iterator[ReplyT]:
        """A short page proves nothing, since a server may have a lower limit of its own."""
        purpose = Purpose("read test results", TEST_SCOPE)
        skip = 0
        previous: list[ReplyT] = []
        while (page := self._page("test", kind, purpose, request, skip)) and page != previous:
            yield from page
            skip, previous = skip + len(page), page
