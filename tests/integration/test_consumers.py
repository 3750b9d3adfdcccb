"""`after`: a consumer counts only when it tested this commit's packages."""

from tests.fakes.azure import fails, keeps_running, passes
from tests.integration.world import BRANCH, COMPILE_LOG, row, states

POLLS_TO_FINISH = 1
CHAIN = ("Packaging", ("Tests", "Packaging"))


def consumed(world):
    return [build.consumed for build in world.azure.builds_of("Tests")]


def test_the_run_that_the_trigger_starts_is_adopted(world):
    world.configure(*CHAIN, top="trigger_wait_seconds = 600", github=False)

    world.start(expect=0)

    (test,) = world.azure.builds_of("Tests")
    assert (test.reason, [test.consumed]) == ("resourceTrigger", world.azure.builds_of("Packaging"))


def test_nothing_is_queued_while_the_trigger_may_still_fire(world):
    world.configure(*CHAIN, top="trigger_wait_seconds = 600", github=False)
    world.azure.definition("Tests").trigger = False
    world.azure.script("Packaging", keeps_running())
    world.start("--no-wait", expect=0)
    world.azure.finish("Packaging")

    outcome = world.start("--no-wait", expect=0)

    assert outcome.json["state"] == "running" and "Packaging triggers" in row(outcome, "Tests")["note"]
    assert not consumed(world)


def test_with_no_trigger_one_pinned_run_is_queued_across_clones(world):
    world.configure(*CHAIN, github=False)
    world.azure.definition("Tests").trigger = False

    world.start(expect=0)
    world.start(repo=world.fresh_clone(), expect=0)

    assert consumed(world) == world.azure.builds_of("Packaging")


def test_a_run_of_mains_packages_is_never_taken_for_green(world):
    world.configure(*CHAIN, github=False)
    world.azure.definition("Tests").trigger = False
    world.azure.script("Packaging", keeps_running())
    world.start("--no-wait", expect=0)
    world.azure.ran("Tests", BRANCH, world.pushed)
    world.azure.script("Tests", fails(COMPILE_LOG))
    world.azure.finish("Packaging")

    assert states(world.start(expect=1))["Tests"] == "failed"
    assert consumed(world)[1:] == world.azure.builds_of("Packaging")


def test_a_run_of_unknown_packages_is_neither_counted_nor_doubled(world):
    world.configure(*CHAIN, github=False)
    world.azure.definition("Tests").trigger = world.azure.tells_resources = False
    world.azure.script("Packaging", keeps_running())
    world.start("--no-wait", expect=0)
    world.azure.ran("Tests", BRANCH, world.pushed)
    world.azure.finish("Packaging")

    assert "does not say whose packages" in world.start(expect=1).json["reason"]
    assert len(consumed(world)) == 1
    world.run("requeue", "--watch", expect=0)
    assert consumed(world)[1:] == world.azure.builds_of("Packaging")


def test_a_failed_producer_ends_the_round_and_its_requeue_frees_the_consumer(world):
    world.configure(*CHAIN)
    world.azure.script("Packaging", fails(COMPILE_LOG), passes())

    waiting = row(world.start(expect=1), "Tests")

    assert (waiting["state"], waiting["note"]) == ("waiting", "for Packaging, which failed")
    assert world.run("requeue", "--watch", expect=0).json["state"] == "green"
    world.assert_one_of_everything(["Packaging", "Tests"])
