"""Runs that other people start or retry, and runs that a new commit or config leaves behind."""

import pytest

from tests.fakes.azure import loses_agent, passes
from tests.fakes.server import Fault, Reply
from tests.integration.world import BRANCH, CONFLICTING_PATCH, PATCH, REF, STFT_LOG, on_request, row
from tests.support.repos import commit, git

POLLS_TO_FINISH = 1


def test_a_colleagues_retry_just_before_the_logs_are_read_is_followed(world):
    world.configure("Linux", github=False)
    world.azure.script("Linux", loses_agent(), passes())
    on_request(world.azure, "get_timeline", lambda: world.azure.retry(world.azure.builds[0], "Build"))

    outcome = world.start(expect=0)

    assert (row(outcome, "Linux")["attempts"], outcome.json["groups"]) == (2, [])


def test_a_run_from_before_its_producer_was_configured_does_not_count(world):
    world.azure.add("Packaging")
    world.azure.add("Tests", consumes="Packaging", trigger=False)
    world.configure("Packaging", "Tests", github=False)
    world.start(expect=0)
    world.configure("Packaging", ("Tests", "Packaging"), github=False)

    world.start(expect=0)

    assert [build.consumed.branch for build in world.azure.builds_of("Tests")] == ["main", BRANCH]


@pytest.mark.parametrize("superseded", [True, False])
def test_the_run_of_a_pipeline_that_left_the_config_is_still_stopped(running, superseded):
    running.configure("Windows")
    if superseded:
        commit(running.repo, {"a.cc": ""})

    running.run("queue" if superseded else "cancel", expect=0)

    assert running.azure.builds[0].status in ("cancelling", "completed")


def test_a_superseded_run_that_may_not_be_cancelled_does_not_end_the_watch(running):
    running.azure.fail("cancel_build", Fault(Reply({"message": "Access denied"}, 403)), times=100)
    running.push_as_colleague({"a.cc": ""})

    running.run("status", "--watch", expect=0)

    assert len(running.azure.calls("cancel_build")) == 1
    assert "Stop builds" in running.run("cancel", expect=3).stderr


@pytest.mark.parametrize("reason", ["individualCI", "manual"])
def test_a_run_that_others_started_does_not_lift_the_block_of_a_patch_conflict(world, reason):
    commit(world.repo, {PATCH: CONFLICTING_PATCH})
    git(world.repo, "push", "-q")
    world.configure("Linux", "Windows", github=False)
    world.start(expect=1)
    world.azure.queue("Linux", BRANCH, world.pushed, reason=reason)

    assert world.start(expect=1).json["state"] == "blocked"
    assert len(world.azure.builds) == 1

    world.run("cancel", expect=0)
    world.run("queue")
    assert [build.name for build in world.azure.builds] == ["Linux", "Windows"]


def test_a_workflow_that_is_rerun_between_two_polls_still_ends(world):
    world.first_run(azure=False, actions=True, expect=1)
    run = world.github.add_workflow_run("Web CI", world.pushed, BRANCH, "failure", log=STFT_LOG)
    world.run("requeue", expect=0)
    world.github.finish_workflow_run(run, "failure")
    world.run("requeue", "--release", REF, repo=world.fresh_clone(), expect=0)
    world.github.finish_workflow_run(run)

    outcome = world.run("status", expect=0)

    assert (outcome.json["state"], row(outcome, "Web CI")["attempts"]) == ("green", 3)
