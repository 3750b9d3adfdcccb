"""Tells whether a build has the parameters that the config asks for."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress

from orchestrator.pipelines import settings
from orchestrator.pipelines.model import Run
from orchestrator.pipelines.settings import Settings
from orchestrator.services.azure.model import Build

TAG_PREFIX = "integrate-parameters-"
_SET_BY_THE_SERVICE = ("system.", "agent.")


def as_text(parameters: Mapping[str, object]) -> dict[str, str]:
    """The service keeps every value as a string, and spells a boolean either way."""
    texts = {name: str(value).strip() for name, value in parameters.items()}
    return {name: text.lower() if text.lower() in ("true", "false") else text for name, text in texts.items()}


def shown_by(build: Build) -> dict[str, str]:
    """Its template parameters, and the variables that were set when it was queued."""
    variables = {}
    with suppress(ValueError, AttributeError):
        variables = {
            f"$({name})": value
            for name, value in json.loads(build.parameters).items()
            if not name.lower().startswith(_SET_BY_THE_SERVICE)
        }
    return as_text({**build.template_parameters, **variables})


def tagged_digest(build: Build) -> str:
    return next((tag.removeprefix(TAG_PREFIX) for tag in build.tags if tag.startswith(TAG_PREFIX)), "")


def difference(run: Run, asked: Settings, read_defaults: Callable[[], Settings]) -> str:
    """Empty if the run has what is asked. A parameter that is left out has its default value."""
    shown = run.settings or {}
    if run.settings_digest == settings.digest(asked):
        return ""
    if run.settings_digest and not shown:
        return "other parameters"
    if run.triggered:  # nobody chose its parameters, so those that it lists are defaults
        shown = {name: value for name, value in shown.items() if name in asked}
    if shown == asked:
        return ""
    defaults = read_defaults()
    return settings.difference({**defaults, **shown}, {**defaults, **asked}, "parameters")
