"""Asks on which pipelines the token's owner lacks a permission. It only reads."""

import logging
from collections.abc import Sequence

from orchestrator.errors import ServiceError
from orchestrator.pipelines.azure.selection import Target
from orchestrator.services.azure.client import AzureClient
from orchestrator.services.azure.permissions import Permission, security_token

log = logging.getLogger(__name__)

_TOKENS_IN_A_URL = 20


def lacking(client: AzureClient, permission: Permission, targets: Sequence[Target]) -> list[str] | None:
    """The pipelines' names. None if the service does not tell, since a token need not be allowed to ask."""
    if not all(target.definition.project_id for target in targets):
        return None
    tokens = [security_token(target.definition) for target in targets]
    answers: list[bool] = []
    try:
        for start in range(0, len(tokens), _TOKENS_IN_A_URL):
            answers += client.has_permission(permission, tokens[start : start + _TOKENS_IN_A_URL])
    except ServiceError as error:
        log.debug("%s", error.cause)
        return None
    if len(answers) != len(targets) or not all(isinstance(answer, bool) for answer in answers):
        return None
    return [target.pipeline.name for target, has_it in zip(targets, answers, strict=True) if not has_it]
