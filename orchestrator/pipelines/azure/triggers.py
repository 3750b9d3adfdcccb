"""Would a push or a draft pull request start a pipeline? Path filters are ignored. Pure."""

from collections.abc import Iterable, Mapping
from enum import Enum
from fnmatch import fnmatchcase

from orchestrator.services.azure.model import Definition

_FROM_THE_YAML = 2


class Event(Enum):
    """The trigger's type in a definition, and its key in the YAML."""

    PUSH = "continuousIntegration", "trigger"
    PULL_REQUEST = "pullRequest", "pr"


def is_started_by(
    event: Event, branch: str, definition: Definition, document: Mapping[str, object] | None
) -> bool:
    """For a pull request, `branch` is its base. A definition that lists no triggers is judged by its YAML."""
    kind, key = event.value
    if definition.triggers is not None:
        trigger = next((trigger for trigger in definition.triggers if trigger.trigger_type == kind), None)
        if trigger is None:
            return False
        if trigger.settings_source_type != _FROM_THE_YAML:
            filters = trigger.branch_filters
            included = [entry.removeprefix("+") for entry in filters if not entry.startswith("-")]
            excluded = [entry.removeprefix("-") for entry in filters if entry.startswith("-")]
            return _matches(branch, included) and not _matches(branch, excluded)
    return document is not None and _yaml_starts_for(branch, document.get(key, "*"))


def _yaml_starts_for(branch: str, trigger: object) -> bool:
    if not isinstance(trigger, dict):
        return trigger != "none" and _matches(branch, _names(trigger))
    if str(trigger.get("drafts")).lower() == "false":
        return False
    branches = trigger.get("branches", [] if "tags" in trigger else "*")
    if not isinstance(branches, dict):
        return _matches(branch, _names(branches))
    included, excluded = _names(branches.get("include", "*")), _names(branches.get("exclude"))
    return _matches(branch, included) and not _matches(branch, excluded)


def _names(node: object) -> list[str]:
    items = node if isinstance(node, list) else [node]
    return [name for name in items if isinstance(name, str)]


def _matches(branch: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(branch, pattern.removeprefix("refs/heads/")) for pattern in patterns)
