"""Queues, follows and retries builds on Azure DevOps."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from orchestrator.config import Config
from orchestrator.git.snapshot import Snapshot
from orchestrator.pipelines import settings
from orchestrator.pipelines.azure import parameters, provenance, queueing
from orchestrator.pipelines.azure.attempts import Attempts
from orchestrator.pipelines.azure.definitions import Definitions, request_for
from orchestrator.pipelines.azure.evidence import failed_steps, failed_tests
from orchestrator.pipelines.azure.selection import definition_id_in
from orchestrator.pipelines.azure.states import run_of
from orchestrator.pipelines.azure.steps import was_called_off
from orchestrator.pipelines.azure.timeline import Timeline
from orchestrator.pipelines.evidence import Evidence, FailedStep
from orchestrator.pipelines.model import Jobs, Pipeline, Progress, Revision, Run, RunState
from orchestrator.pipelines.notes import NoteKind, Notes, noted, words
from orchestrator.pipelines.runner import Runner
from orchestrator.services.azure.model import Build
from orchestrator.services.retry import RefusedError


class AzureRunner(Runner):
    """Making one sends nothing."""

    def __init__(self, config: Config, *, repository: str | None, snapshot: Snapshot | None = None) -> None:
        self.definitions = Definitions(config, repository=repository, snapshot=snapshot)
        self._client = self.definitions.client
        self._attempts = Attempts(self._client)
        self._final_timelines: dict[tuple[str, datetime | None], Timeline] = {}
        self._listed: dict[str, Build] = {}

    def pipelines(self, revision: Revision | None) -> list[Pipeline]:
        return self.definitions.pipelines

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
        request = request_for(pipeline, revision.branch, revision.commit)
        digest = settings.digest(parameters.as_text(request.parameters))
        # The tag tells other clones that the build has the config's parameters and all its stages.
        tag = parameters.TAG_PREFIX + digest
        request = replace(request, tags=(tag,))

        def may_be_ours(build: Build) -> bool:
            if not parameters.shown_by(build):
                return True
            return not self.difference(pipeline, run_of(build, self._client, revision.commit))

        if producer and producer.pipeline_key in self.definitions.targets:
            alias = self.definitions.targets[pipeline.key].alias
            build = queueing.queue_pinned(self._client, request, known, may_be_ours, alias, producer)
        else:
            build = queueing.queue(self._client, request, known, may_be_ours)
        if tag not in build.tags:
            provenance.record(self._client, build.id, tag)
        return run_of(build, self._client, revision.commit).model_copy(update={"settings_digest": digest})

    def difference(self, pipeline: Pipeline, run: Run) -> str:
        asked = parameters.as_text(pipeline.config.parameters if pipeline.config else {})
        file = self.definitions.targets[pipeline.key].definition.yaml
        return parameters.difference(run, asked, lambda: self.definitions.defaults_in(file))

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
        return provenance.consumes(
            self._client, build, self.definitions.targets[pipeline.key].alias, producer
        )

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


def _definition_ids(pipelines: Sequence[Pipeline]) -> set[int]:
    return {definition_id_in(pipeline.key) for pipeline in pipelines}


def _other_commit(build: Build, run: Run) -> Notes:
    """A queue reply may lack the commit, so a wrong commit may only show up later."""
    if build.source_version in (run.commit, ""):
        return ()
    return noted(NoteKind.OTHER_COMMIT, build.source_version[:10], run.commit[:10])


def _error_evidence(message: str, run: Run) -> Evidence:
    return Evidence((FailedStep("Build", (message,), url=run.url),))
