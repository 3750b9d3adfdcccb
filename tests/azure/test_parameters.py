"""Which builds have the parameters that the config asks for."""

import pytest

from orchestrator.pipelines.azure.parameters import shown_by
from orchestrator.services.azure.model import Build
from tests.azure.helpers import BRANCH, COMMIT, DROPPED, REVISION, runner_for, snapshot_of
from tests.integration.world import on_request

YAML = "parameters:\n- {name: gpu, type: boolean, default: true}\n- {name: jobs, default: 4}\n"


def wheels(azure, parameters, snapshot=None):
    runner = runner_for(azure, {"name": "Wheels", "parameters": parameters}, snapshot=snapshot)
    return runner, runner.pipelines(None)[0]


def differences(runner, pipeline):
    return [runner.difference(pipeline, run) for run in runner.list_runs([pipeline], REVISION)]


def test_spelling_and_listed_defaults_make_no_difference(azure, tmp_path):
    azure.add("Wheels")
    snapshot = snapshot_of(tmp_path, {"ci/wheels.yml": YAML})
    for given in ({}, {"gpu": "True", "jobs": "4"}, {"gpu": "False"}, {"gpu": "false", "fast": "1"}):
        azure.queue("Wheels", BRANCH, COMMIT, parameters=given)
    gpu, fast = "other parameters (gpu)", "other parameters (fast)"

    for asked in ({}, {"gpu": True, "jobs": 4}):
        assert differences(*wheels(azure, asked, snapshot)) == ["", "", gpu, "other parameters (fast, gpu)"]
    assert differences(*wheels(azure, {"gpu": False}, snapshot)) == [gpu, gpu, "", fast]


@pytest.mark.parametrize(
    "shown", [lambda _: {}, lambda given: {"jobs": "4", **given}], ids=["none", "defaults"]
)
def test_another_clone_knows_our_build_whatever_the_service_lists(azure, shown):
    azure.add("Wheels")
    azure.shown_parameters = shown
    runner, pipeline = wheels(azure, {"gpu": False})
    runner.start(pipeline, REVISION, (), None)

    assert differences(*wheels(azure, {"gpu": False})) == [""]
    assert differences(*wheels(azure, {})) != [""]


def test_after_a_dropped_request_a_colleagues_build_is_not_taken_for_ours(azure):
    azure.add("Wheels")
    runner, pipeline = wheels(azure, {})

    def colleague_queues():
        azure.queue("Wheels", BRANCH, COMMIT, parameters={"tests": "false"})
        return DROPPED

    on_request(azure, "queue_build", colleague_queues)

    assert runner.start(pipeline, REVISION, (), None).id == str(azure.builds[1].id)


def test_variables_set_in_queueing_are_shown_too():
    build = Build.model_validate({"id": 1, "parameters": '{"system.debug": "true", "SkipTests": "True"}'})
    assert shown_by(build) == {"$(SkipTests)": "true"}
