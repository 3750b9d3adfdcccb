"""A request for a build, and how the Pipelines API spells it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from orchestrator.services.azure import sdk


@dataclass(frozen=True)
class BuildRequest:
    """What to queue."""

    definition_id: int
    name: str
    branch: str
    commit: str | None
    parameters: Mapping[str, bool | int | float | str]
    tags: tuple[str, ...] = ()
    """Only the Build API takes them."""

    @property
    def template_parameters(self) -> dict[str, str] | None:
        # The SDK would send Python's "False".
        return {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in self.parameters.items()
        } or None


def branch_ref(branch: str) -> str:
    return f"refs/heads/{branch}"


def run_parameters(request: BuildRequest, pins: Mapping[str, str], preview_run: bool | None = None) -> Any:
    source = sdk.model(
        "pipelines",
        "RepositoryResourceParameters",
        ref_name=branch_ref(request.branch),
        version=request.commit,
    )
    pipelines = {
        alias: sdk.model("pipelines", "PipelineResourceParameters", version=version)
        for alias, version in pins.items()
    }
    return sdk.model(
        "pipelines",
        "RunPipelineParameters",
        resources=sdk.model(
            "pipelines", "RunResourcesParameters", repositories={"self": source}, pipelines=pipelines or None
        ),
        template_parameters=request.template_parameters,
        preview_run=preview_run,
    )
