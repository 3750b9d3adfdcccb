import pytest
import yaml

from orchestrator.pipelines.azure.triggers import Event, is_started_by
from orchestrator.services.azure.model import Definition
from tests.azure.helpers import BRANCH

PUSH_BY_YAML = {"triggerType": "continuousIntegration", "settingsSourceType": 2}


def events(text, triggers=None):
    definition = Definition.model_validate({"id": 1, "triggers": triggers})
    document = text and yaml.load(text, yaml.BaseLoader)
    branches = {Event.PUSH: BRANCH, Event.PULL_REQUEST: "main"}
    return [it.value[1] for it, branch in branches.items() if is_started_by(it, branch, definition, document)]


@pytest.mark.parametrize(
    ("text", "started"),
    [
        ("stages: []", ["trigger", "pr"]),
        ("{trigger: none, pr: none}", []),
        ("{trigger: [main, rel-*], pr: [main]}", ["pr"]),
        ("{trigger: {branches: {include: [refs/heads/integrate/*]}}, pr: {drafts: false}}", ["trigger"]),
        ("{trigger: {branches: {exclude: [integrate/*]}}, pr: {branches: {include: [rel-*]}}}", []),
        ("{trigger: {tags: {include: [v*]}}, pr: {paths: {exclude: [docs]}}}", ["pr"]),
        (None, []),
    ],
)
def test_the_yaml_says_what_starts_a_pipeline(text, started):
    assert events(text) == started


@pytest.mark.parametrize(
    ("triggers", "started"),
    [
        ([PUSH_BY_YAML], ["trigger"]),
        ([{"triggerType": "continuousIntegration", "branchFilters": ["+refs/heads/main"]}], []),
        ([{"triggerType": "continuousIntegration", "branchFilters": ["+*", "-integrate/*"]}], []),
        ([{"triggerType": "pullRequest", "branchFilters": ["+main"]}], ["pr"]),
    ],
)
def test_the_definition_overrides_the_yaml(triggers, started):
    assert events("stages: []", triggers) == started
