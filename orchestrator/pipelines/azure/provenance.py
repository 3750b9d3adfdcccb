"""Tells whether a consumer's build takes its packages from a given run of the producer."""

import logging

from orchestrator.errors import ServiceError
from orchestrator.pipelines.azure.selection import definition_id_in
from orchestrator.pipelines.azure.states import BY_PRODUCER, BY_PUSH
from orchestrator.pipelines.model import Run
from orchestrator.services.azure.client import AzureClient
from orchestrator.services.azure.model import Build, PipelineResource, PipelineRun
from orchestrator.services.retry import RefusedError

log = logging.getLogger(__name__)

_PIN_TAG_PREFIX = "integrate-pinned-to-"


def consumes(client: AzureClient, build: Build, alias: str, producer: Run) -> bool | None:
    """None if the service does not say. A triggered build needs no further request."""
    trigger = build.trigger_info
    if producer.id in (str(build.triggered_by), trigger.get("pipelineId")):
        return True
    try:
        run = client.pipeline_run(build.definition_id, build.id)
    except RefusedError:
        run = None
    if run and (answer := reported_by(client, run, alias, producer)) is not None:
        return answer
    if pin_tag(producer) in build.tags:
        return True
    if "version" in trigger:
        return trigger["version"] in (producer.name, producer.id)
    if build.triggered_by is not None or build.reason in (*BY_PUSH, "schedule"):
        return False
    # A trigger passes its commit on. So whichever run triggered it, that run built the same sources.
    if build.reason in BY_PRODUCER and build.source_version == producer.commit:
        return True
    return None


def reported_by(client: AzureClient, run: PipelineRun, alias: str, producer: Run) -> bool | None:
    resources = [run.consumed[alias]] if alias in run.consumed else list(run.consumed.values())
    resolved = [resource for resource in resources if resource.version]
    if not resolved:
        return None
    return any(_is_run(client, resource, producer) for resource in resolved)


def _is_run(client: AzureClient, resource: PipelineResource, producer: Run) -> bool:
    definition_id = definition_id_in(producer.pipeline_key)
    if resource.version not in (producer.name, producer.id):
        # A build can rename itself after a consumer has taken it.
        return resource.id == int(producer.id) and resource.id != definition_id
    if resource.id is None or resource.id in (int(producer.id), definition_id):
        return True
    namesake = client.build(resource.id)  # build numbers need not be unique
    return namesake is None or namesake.definition_id != definition_id


def record(client: AzureClient, build_id: int, tag: str) -> None:
    """Tags a build with what the service does not show, so that another clone can verify the run."""
    try:
        client.tag(build_id, tag)
    except ServiceError as error:
        log.debug("%s", error.cause)


def pin_tag(producer: Run) -> str:
    return _PIN_TAG_PREFIX + producer.id


def was_pinned_by_the_tool(build: Build) -> bool:
    return any(tag.startswith(_PIN_TAG_PREFIX) for tag in build.tags)
