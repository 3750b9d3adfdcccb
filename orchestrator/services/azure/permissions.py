"""What the token's owner may do with each pipeline."""

from typing import NamedTuple

from orchestrator.services.azure.model import Definition


class Permission(NamedTuple):
    name: str
    """As the pipeline's security page has it."""
    bit: int


QUEUE_BUILDS = Permission("Queue builds", 128)
STOP_BUILDS = Permission("Stop builds", 512)
SET_PARAMETERS = Permission("Edit queue build configuration", 65536)
BUILD_NAMESPACE = "33344d9c-fc72-4d6f-aba5-fa317101a7e9"


def security_token(definition: Definition) -> str:
    """The name under which a pipeline's permissions are kept. It is no secret."""
    return "/".join(filter(None, (definition.project_id, *definition.path.split("\\"), str(definition.id))))
