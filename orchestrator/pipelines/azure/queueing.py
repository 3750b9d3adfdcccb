"""Starts and stops builds, each exactly once, and checks that what started is what was asked for."""

from collections.abc import Callable, Collection
from typing import NoReturn

from orchestrator.pipelines.azure import provenance
from orchestrator.pipelines.model import Run
from orchestrator.services import retry
from orchestrator.services.azure.build_request import BuildRequest
from orchestrator.services.azure.client import AzureClient
from orchestrator.services.azure.model import Build, PipelineRun
from orchestrator.services.retry import DeniedError, RefusedError

_CONFLICT = 409

MayBeOurs = Callable[[Build], bool]
"""Used after a lost reply, so that a colleague's build with other parameters is not taken for ours."""


def queue(
    client: AzureClient, request: BuildRequest, known: Collection[str], may_be_ours: MayBeOurs
) -> Build:
    def send() -> Build:
        try:
            return client.queue_build(request)
        except RefusedError as refusal:
            raise explained(refusal, request) from None

    def look_up() -> Build | None:
        return next(filter(may_be_ours, _new_builds(client, request, known)), None)

    build = retry.write_once(send, look_up)
    return _checked(client, request, build)


def queue_pinned(
    client: AzureClient,
    request: BuildRequest,
    known: Collection[str],
    may_be_ours: MayBeOurs,
    alias: str,
    producer: Run,
) -> Build:
    def send() -> PipelineRun | Build:
        # The specification does not say whether a version is the run's name or its id.
        refusals = []
        for version in dict.fromkeys(filter(None, (producer.name, producer.id))):
            try:
                return client.run_pinned(request, alias, version)
            except RefusedError as refusal:
                refusals.append(refusal)
        raise explained(refusals[0], request)

    def look_up() -> Build | None:
        for build in filter(may_be_ours, _new_builds(client, request, known)):
            if provenance.consumes(client, build, alias, producer) is not False:
                return build
        return None

    reply = retry.write_once(send, look_up)
    if isinstance(reply, Build):
        build, pinned = _checked(client, request, reply), None
    else:
        build = _checked(client, request, _build_of(client, request, known, reply))
        pinned = provenance.reported_by(client, reply, alias, producer)
    if pinned is None:
        pinned = provenance.consumes(client, build, alias, producer)
    if pinned is False:
        _cancel_and_refuse(
            client,
            build,
            f"Azure DevOps started '{request.name}' with other packages than those of {producer.url}",
            f"Check that its YAML declares that producer as '{alias}', or set `resource` to its alias.",
        )
    if pinned is None or reply.id != build.id:
        provenance.record(client, build.id, provenance.pin_tag(producer))
    return build


def cancel(client: AzureClient, build_id: int) -> None:
    def has_stopped() -> bool | None:
        build = client.build(build_id)
        return True if build is None or build.status in ("completed", "cancelling") else None

    def send() -> bool:
        client.cancel(build_id)
        return True

    if has_stopped():  # what "cancelling" does to a finished build is not documented
        return
    try:
        retry.write_once(send, has_stopped)
    except RefusedError:
        if not has_stopped():
            raise


def _new_builds(client: AzureClient, request: BuildRequest, known: Collection[str]) -> list[Build]:
    return [
        build
        for build in client.builds([request.definition_id], request.branch)
        if str(build.id) not in known and build.source_version in (request.commit, "")
    ]


def _build_of(client: AzureClient, request: BuildRequest, known: Collection[str], run: PipelineRun) -> Build:
    """Looks in the list of builds, since it is not documented that a run has its build's id."""
    builds = [
        build
        for build in client.builds([request.definition_id], request.branch)
        if str(build.id) not in known
    ]
    same = [build for build in builds if build.id == run.id]
    same = same or [build for build in builds if run.name and build.build_number == run.name]
    if same:
        return same[-1]
    return Build.model_validate({"id": run.id, "buildNumber": run.name, "sourceVersion": run.commit})


def _checked(client: AzureClient, request: BuildRequest, build: Build) -> Build:
    if build.source_version not in (request.commit, ""):
        _cancel_and_refuse(
            client,
            build,
            f"Azure DevOps started '{request.name}' at {build.source_version[:10]} in place of "
            f"{str(request.commit)[:10]}",
            "Check that the pipeline builds the repository that the branch was pushed to.",
        )
    return build.model_copy(update={"definition_id": request.definition_id, "source_version": request.commit})


def _cancel_and_refuse(client: AzureClient, build: Build, cause: str, next_step: str) -> NoReturn:
    try:
        cancel(client, build.id)
        outcome = "was cancelled"
    except (RefusedError, DeniedError):
        outcome = "does not count, and could not be cancelled"
    raise RefusedError(f"{cause}, so build {build.id} {outcome}.", next_step, status=_CONFLICT)


def explained(refusal: RefusedError, request: BuildRequest) -> RefusedError:
    """The same refusal, with a next step."""
    if "parameter" in refusal.cause.lower():
        advice = "Correct its `parameters` in the config."
    elif request.branch in refusal.cause:
        advice = "The pipeline must see the branch: push it to the repository that it builds, not to a fork."
    else:
        advice = "Fix the pipeline, or remove it from the config."
    return RefusedError(refusal.cause, refusal.next_step or advice, status=refusal.status)
