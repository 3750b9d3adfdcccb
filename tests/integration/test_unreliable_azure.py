"""Azure DevOps with late logs, stale lists, wrong clocks and missing endpoints."""

import pytest

from orchestrator.pipelines.failure_reader import POLLS_FOR_A_LOG
from orchestrator.services.retry import ATTEMPTS
from tests.fakes import azure_replies
from tests.fakes.azure import fails, keeps_running, loses_agent, passes
from tests.fakes.server import Fault, Reply
from tests.integration.world import REF, STFT_LOG, exit_codes, on_request, row, states

POLLS_TO_FINISH = 1
NETWORK_LOG = (
    "fatal: unable to access 'https://github.com/onnx/onnx.git/': Could not resolve host: github.com\n"
)
DOWN = Fault(Reply({"message": "Unavailable"}, 503))


def stamp_builds(monkeypatch, time):
    """As a service whose clock stands still, or that tells no times."""
    true = azure_replies.build_json
    monkeypatch.setattr(
        azure_replies, "build_json", lambda *args, **more: {**true(*args, **more), "finishTime": time}
    )


def present_list(world):
    builds = [world.azure._build_json(build) for build in world.azure.builds]
    return Fault(Reply(azure_replies.collection(builds)))


def test_a_log_that_never_comes_does_not_hold_up_the_report(world):
    world.configure("Linux")
    world.azure.script("Linux", fails(STFT_LOG, tests={"test_dft": "Not equal to tolerance"}), passes())
    world.azure.fail("get_log", DOWN, times=10_000)

    world.start(expect=1)

    assert len(world.azure.calls("get_log")) == POLLS_FOR_A_LOG * ATTEMPTS
    assert "test_dft" in world.github.issue.body
    for words in (["status"], [REF, "--yes", "--no-wait"]):
        assert states(world.run(*words, expect=1)) == {"Linux": "failed"}
    world.run("requeue", "--watch", expect=0)


def test_a_log_that_comes_late_is_still_read(world):
    world.configure("Linux", github=False)
    world.azure.script("Linux", fails(NETWORK_LOG), passes())
    world.azure.fail("get_log", DOWN, times=2 * ATTEMPTS)

    assert row(world.start(expect=0), "Linux")["attempts"] == 2


def test_a_stale_list_after_a_cancel_is_no_new_attempt(running):
    stale = present_list(running)
    running.run("cancel", expect=0)
    running.azure.fail("list_builds", stale)

    for _ in range(2):
        linux = row(running.run("status", expect=1), "Linux")
        assert (linux["state"], linux["attempts"]) == ("cancelled", 1)


def test_a_stale_list_does_not_end_a_retry(world):
    world.configure("Linux", github=False)
    world.azure.script("Linux", fails(STFT_LOG), keeps_running())
    world.start(expect=1)
    stale = present_list(world)
    world.run("requeue", expect=0)
    world.azure.fail("list_builds", stale)

    assert states(world.run("status", expect=0)) == {"Linux": "running"}


def test_a_retry_that_failed_after_the_tool_was_killed_is_not_repeated(world, monkeypatch):
    stamp_builds(monkeypatch, "2022-06-01T00:00:00Z")
    world.configure("Linux", github=False)
    world.azure.script("Linux", loses_agent(), keeps_running())
    on_request(world.azure, "retry_stage", lambda: process.kill() or Fault(after_effect=True))
    process = world.spawn(REF, "--yes")
    exit_codes(process)
    world.run("doctor")  # the fake has carried the retry out by now
    world.azure.finish("Linux", fails(STFT_LOG))

    assert row(world.start(expect=1), "Linux")["attempts"] == world.azure.builds[0].attempts == 2


@pytest.mark.parametrize("time", ["2022-06-01T00:00:00Z", "2099-01-01T00:00:00Z", None])
def test_the_wait_for_a_trigger_ends_whatever_the_services_clock_says(world, monkeypatch, time):
    stamp_builds(monkeypatch, time)
    world.configure("Packaging", ("Tests", "Packaging"), top="trigger_wait_seconds = 0.2")
    world.azure.definition("Tests").trigger = False

    world.start(expect=0)

    world.assert_one_of_everything(["Packaging", "Tests"])


@pytest.mark.parametrize("says_so", [True, False])
def test_a_server_with_only_the_build_endpoints_is_supported(world, monkeypatch, says_so):
    stamp_builds(monkeypatch, None)
    world.configure("Packaging", ("Tests", "Packaging"), top="trigger_wait_seconds = 600", github=False)
    world.azure.script("Packaging", fails(STFT_LOG), loses_agent(), passes())
    world.azure.tells_trigger = False
    world.azure.lacks = ("pipelines", "Test", "test", "stages") if says_so else ()
    for kind in ("get_run", "run_pipeline", "list_test_runs", "retry_stage"):
        world.azure.fail(kind, Fault(Reply(b"<html>Not found</html>", 404)), times=100)

    assert world.start(expect=1).json["groups"][0]["tests"] == ["SignalOpsTest.STFTFloat"]
    assert row(world.run("requeue", "--watch", expect=0), "Packaging")["attempts"] == 3
    world.start(repo=world.fresh_clone(), expect=0)
    assert [build.name for build in world.azure.builds] == [*["Packaging"] * 3, "Tests"]
