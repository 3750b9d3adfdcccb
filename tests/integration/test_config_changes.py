"""A build counts only with the parameters that the config asks for."""

import json

from tests.fakes.azure_outcomes import fails, keeps_running
from tests.integration.world import BRANCH, STFT_LOG, lacking, row, states

GPU = "parameters = { gpu = true }\n"


def test_changed_parameters_run_once_more_from_any_clone_with_the_consumer(world):
    world.configure("Wheels", github=False)
    world.configure(("Tests", "Wheels"), "Other", "Wheels", github=False)
    world.start(expect=0)
    world.configure(("Tests", "Wheels"), "Other", "Wheels", tail=GPU, github=False)

    assert states(world.run("status", expect=0)) == {
        "Tests": "waiting",
        "Other": "passed",
        "Wheels": "waiting",
    }
    assert "not re-queued" not in world.run("requeue", "Wheels", "--watch", expect=0).stderr
    assert world.start(repo=world.fresh_clone(), expect=0).json["state"] == "green"

    wheels = world.azure.builds_of("Wheels")
    assert [build.parameters for build in wheels] == [{}, {"gpu": "true"}]
    assert [build.consumed for build in world.azure.builds_of("Tests")] == wheels

    world.configure(("Tests", "Wheels"), "Other", "Wheels", github=False)
    assert str(wheels[0].id) in row(world.start(expect=0), "Wheels")["url"]
    assert len(world.azure.builds) == 5


def test_our_own_outdated_build_is_cancelled(world):
    world.configure("Wheels", github=False)
    world.azure.script("Wheels", keeps_running())
    world.start("--no-wait", expect=0)
    world.configure("Wheels", tail=GPU, github=False)

    assert world.start(expect=0).json["state"] == "green"
    assert [build.result for build in world.azure.builds] == ["canceled", "succeeded"]


def test_a_colleagues_build_with_other_parameters_is_noted_and_left_alone(world):
    world.configure("Wheels", github=False)
    world.azure.script("Wheels", fails(STFT_LOG))
    world.start(expect=1)
    world.azure.ran("Wheels", BRANCH, world.pushed, parameters={"tests": "False"})
    active = world.azure.queue("Wheels", BRANCH, world.pushed, outcome=keeps_running(), parameters={"a": "1"})

    outcome = world.start(expect=1)

    assert [group["verdict"] for group in outcome.json["groups"]] == ["unknown"]
    assert not lacking(
        row(outcome, "Wheels")["note"], "not counting", active.id, "1 earlier", "parameters (a)"
    )

    world.push_as_colleague({"kernel.cc": ""})
    world.start(expect=0)
    world.run("cancel", expect=0)
    assert active.status == "inProgress"


def test_state_that_lacks_the_parameters_takes_them_from_the_service(world):
    world.configure("Wheels", tail=GPU, github=False)
    world.start(expect=0)
    file = world.repo / ".git/integrate/releases/1.12.0/state.json"
    older = json.loads(
        file.read_bytes(),
        object_hook=lambda it: {k: v for k, v in it.items() if not k.startswith("settings")},
    )
    file.write_text(json.dumps(older), encoding="utf-8")

    assert world.start(expect=0).json["state"] == "green"
    assert len(world.azure.builds) == 1
