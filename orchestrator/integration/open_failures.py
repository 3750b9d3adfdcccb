"""The failures that a person could accept now, as far as they can be seen from here."""

import logging
from collections.abc import Collection
from dataclasses import replace

from orchestrator.decide.history import acceptances_in
from orchestrator.decide.model import FailureDecision
from orchestrator.errors import ServiceError
from orchestrator.integration.parts import Integration
from orchestrator.integration.poll import polling

log = logging.getLogger(__name__)


def open_failures(integration: Integration, taken_back: Collection[str] = ()) -> list[FailureDecision]:
    """It fetches the branch, and writes to no service. If a service fails, only local pipelines are read.

    `taken_back` are the ids of acceptances that are about to be undone.
    """
    try:
        return _read(integration, taken_back)
    except ServiceError as error:
        log.warning("The failures of pipelines on a service are left out. %s", error.cause)
    project = integration.project
    local = [pipeline for pipeline in project.config.pipelines if pipeline.is_local]
    own = [pipeline.model_copy(update={"after": None}) for pipeline in local]
    config = project.config.model_copy(update={"azure": None, "github": None, "pipelines": tuple(own)})
    return _read(Integration(replace(project, config=config), integration.branch.release), taken_back)


def _read(integration: Integration, taken_back: Collection[str]) -> list[FailureDecision]:
    config, branch = integration.project.config, integration.branch
    with integration.project.locked():
        integration.sync.fetch()
    if not (branch.pushed_tip() if config.pushes else config.runs_locally):
        return []
    with polling(integration) as poll:
        poll.scheduler.read_failures()
        # With the acceptances that this clone has not pushed yet.
        acceptances = acceptances_in(branch.commits(integration.sync.existing_tip()), branch.release)
        standing = [acceptance for acceptance in acceptances if acceptance.id not in taken_back]
        return [decision for judged in poll.judged(standing) for decision in judged.open]
