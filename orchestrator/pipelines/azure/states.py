"""Turns a build into a run."""

from datetime import timedelta

from orchestrator.pipelines.azure import parameters
from orchestrator.pipelines.azure.selection import key_of
from orchestrator.pipelines.model import Run, RunState
from orchestrator.pipelines.notes import NoteKind, Notes, noted
from orchestrator.services.azure.client import AzureClient
from orchestrator.services.azure.model import Build

BY_PRODUCER = ("resourceTrigger", "buildCompletion")
BY_PUSH = ("individualCI", "batchedCI")
_LONGEST_EMPTY_BUILD = timedelta(minutes=5)
"""A build that skips all its jobs ends within seconds."""


def run_of(build: Build, client: AzureClient, head: str) -> Run:
    """`head` is the branch's commit, which a build will take if it has not resolved its own yet."""
    state, notes = state_of(build)
    has_link = build.web_url.startswith(("https://", "http://"))
    return Run(
        id=str(build.id),
        pipeline_key=key_of(build.definition_id),
        commit=build.source_version or (head if state.is_active else ""),
        state=state,
        url=build.web_url if has_link else client.build_url(build.id),
        name=build.build_number,
        notes=notes,
        triggered=build.reason in (*BY_PUSH, *BY_PRODUCER),
        did_work=_duration(build) > _LONGEST_EMPTY_BUILD,
        queued_at=build.queue_time,
        finished_at=build.finish_time if state.is_finished else None,
        settings=parameters.shown_by(build),
        settings_digest=parameters.tagged_digest(build),
    )


def _duration(build: Build) -> timedelta:
    if build.start_time and build.finish_time:
        return build.finish_time - build.start_time
    return timedelta()


def state_of(build: Build) -> tuple[RunState, Notes]:
    match build.status, build.result:
        case "completed", "succeeded":
            return RunState.PASSED, ()
        case "completed", "partiallySucceeded":
            return RunState.FAILED, noted(NoteKind.PARTLY_SUCCEEDED)
        case "completed", "failed" if build.validation_errors:
            return RunState.FAILED, noted(NoteKind.NEVER_STARTED)
        case "completed", "failed":
            return RunState.FAILED, ()
        case "completed", "canceled" if not build.start_time:
            return RunState.CANCELLED, noted(NoteKind.NEVER_STARTED)
        case "completed", "canceled":
            return RunState.CANCELLED, ()
        case "completed", _:
            return RunState.FAILED, noted(NoteKind.NO_RESULT)
        case "cancelling", _:
            return RunState.RUNNING, noted(NoteKind.CANCELLING)
        case "inProgress", _:
            return RunState.RUNNING, ()
        case "postponed", _:
            return RunState.QUEUED, noted(NoteKind.POSTPONED)
        case _ if build.queue_status != "enabled":
            return RunState.QUEUED, noted(NoteKind.PIPELINE_STOPPED, build.queue_status)
        case _:
            return RunState.QUEUED, ()
