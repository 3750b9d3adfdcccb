"""What happens around a watch that nobody attends to: people's commits, odd readings, missing logs."""

import pytest

from orchestrator.integration import actions
from orchestrator.pipelines.failure_reader import POLLS_FOR_A_LOG
from orchestrator.services.retry import ATTEMPTS
from tests.fakes import azure_replies
from tests.fakes.azure import fails, keeps_running, loses_agent, passes
from tests.fakes.server import Fault, Reply
from tests.integration.world import BRANCH, CONFLICTING_PATCH, PATCH, REF, STFT_LOG, on_request, row, states
from tests.support.cli import integrate, words_of
from tests.support.repos import SUBMODULE, commit, git

KERNELS = "onnxruntime/core/providers/cpu/cpu_execution_provider.cc"
NETWORK_LOG = (
    "fatal: unable to access 'https://github.com/onnx/onnx.git/': Could not resolve host: github.com\n"
)
DOWN = Fault(Reply({"message": "Unavailable"}, 503))


@pytest.fixture
def running(world):
    world.configure("Linux")
    world.azure.script("Linux", keeps_running())
    world.start("--no-wait", expect=0)
    return world


def stamp_builds(monkeypatch, time):
    """As a service whose clock stands still, or that tells no times."""
    true = azure_replies.build_json
    monkeypatch.setattr(
        azure_replies, "build_json", lambda *args, **more: {**true(*args, **more), "finishTime": time}
    )


def present_list(world):
    builds = [world.azure._build_json(build) for build in world.azure.builds]
    return Fault(Reply(azure_replies.collection(builds)))


@pytest.mark.parametrize("words", [("status", "--watch"), (REF, "--yes")])
def test_a_commit_that_breaks_the_kernel_table_is_tested_all_the_same(running, words):
    broken = running.push_as_colleague({KERNELS: "// to be rewritten\n"})

    outcome = running.run(*words, expect=0)

    assert [build.result for build in running.azure.builds] == ["canceled", "succeeded"]
    assert outcome.json["commit"] == broken
    assert f"{broken[:10]} cannot be read" in running.github.issue.body


def test_so_is_one_that_pins_an_onnx_which_is_not_to_be_had(running):
    git(running.repo, "update-index", "--cacheinfo", f"160000,{'a' * 40},{SUBMODULE}")
    git(running.repo, "commit", "-qm", "Try my own onnx")
    git(running.repo, "push", "-q")

    assert running.run("status", "--watch", expect=0).json["commit"] == running.pushed


def test_a_rebased_branch_is_followed_and_nothing_is_left_to_push(running):
    clone = running.fresh_clone()
    commit(clone, {"later.txt": ""})
    git(clone, "push", "-q")
    git(clone, "switch", "-q", BRANCH)
    git(clone, "rebase", "-q", "main")
    git(clone, "push", "-qf")

    outcome = running.run("status", "--watch", expect=0)

    assert [build.result for build in running.azure.builds] == ["canceled", "succeeded"]
    assert not outcome.json["unpushed"]
    assert running.start(expect=0).json["commit"] == git(clone, "rev-parse", "HEAD") == running.pushed


@pytest.mark.parametrize("how", ["--squash", "--no-ff"])
def test_a_merged_branch_is_neither_pushed_nor_reported_again(world, how):
    world.configure("Linux")
    world.start(expect=0)
    clone = world.fresh_clone()
    git(clone, "merge", "-q", how, "--no-commit", f"origin/{BRANCH}")
    git(clone, "commit", "-qm", "Integrate ONNX")
    git(clone, "push", "-q")
    writes = len(world.github.writes)

    assert "origin/main pins onnx 1.12.0" in world.start(repo=world.fresh_clone(), expect=0).stderr
    git(clone, "push", "-q", "origin", f":{BRANCH}")
    assert "merged or deleted" in world.run("status", "--watch", expect=0).json["reason"]
    assert "origin/main pins onnx 1.12.0" in world.start(expect=0).stderr
    assert not world.pushed
    assert len(world.github.writes) == writes


def test_a_log_that_never_comes_holds_nothing_up(world):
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
    world.configure("Linux")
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
    world.configure("Linux")
    world.azure.script("Linux", fails(STFT_LOG), keeps_running())
    world.start(expect=1)
    stale = present_list(world)
    world.run("requeue", expect=0)
    world.azure.fail("list_builds", stale)

    assert states(world.run("status", expect=0)) == {"Linux": "running"}


def test_a_colleagues_retry_just_before_the_logs_are_read_is_followed(world):
    world.configure("Linux")
    world.azure.script("Linux", loses_agent(), passes())
    on_request(world.azure, "get_timeline", lambda: world.azure.retry(world.azure.builds[0], "Build"))

    outcome = world.start(expect=0)

    assert (row(outcome, "Linux")["attempts"], outcome.json["groups"]) == (2, [])


def test_whoever_wins_the_push_gets_to_queue_first(world, monkeypatch):
    world.configure("Linux")
    colleague = world.fresh_clone()
    git(colleague, "config", "user.name", "Colleague")
    world.run("bump", REF, repo=colleague, expect=0)
    on_request(
        world.azure, "list_definitions", lambda: git(colleague, "push", "-q", "origin", BRANCH) and None
    )
    monkeypatch.setattr(actions, "sleep", lambda _: world.azure.queue("Linux", BRANCH, world.pushed))

    world.start(expect=0)

    assert not world.azure.calls("queue_build")
    world.assert_one_of_everything(["Linux"])


def test_a_retry_that_failed_again_while_the_tool_was_dead_is_not_repeated(world, monkeypatch):
    stamp_builds(monkeypatch, "2022-06-01T00:00:00Z")
    world.configure("Linux")
    world.azure.script("Linux", loses_agent(), keeps_running())
    on_request(world.azure, "retry_stage", lambda: process.kill() or Fault(after_effect=True))
    process = world.spawn(REF, "--yes")
    process.communicate(timeout=120)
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
def test_a_server_with_only_the_build_calls_will_do(world, monkeypatch, says_so):
    stamp_builds(monkeypatch, None)
    world.configure("Packaging", ("Tests", "Packaging"), top="trigger_wait_seconds = 600")
    world.azure.script("Packaging", fails(STFT_LOG), loses_agent(), passes())
    world.azure.tells_trigger = False
    world.azure.lacks = ("pipelines", "Test", "test", "stages") if says_so else ()
    for kind in ("get_run", "run_pipeline", "list_test_runs", "retry_stage"):
        world.azure.fail(kind, Fault(Reply(b"<html>Not found</html>", 404)), times=100)

    assert world.start(expect=1).json["groups"][0]["tests"] == ["SignalOpsTest.STFTFloat"]
    assert row(world.run("requeue", "--watch", expect=0), "Packaging")["attempts"] == 3
    world.start(repo=world.fresh_clone(), expect=0)
    assert [build.name for build in world.azure.builds] == [*["Packaging"] * 3, "Tests"]


def test_a_run_from_before_after_was_set_does_not_count(world):
    world.azure.add("Packaging")
    world.azure.add("Tests", consumes="Packaging", trigger=False)
    world.configure("Packaging", "Tests")
    world.start(expect=0)
    world.configure("Packaging", ("Tests", "Packaging"))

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
def test_one_run_that_others_started_does_not_lift_a_block(world, reason):
    commit(world.repo, {PATCH: CONFLICTING_PATCH})
    git(world.repo, "push", "-q")
    world.configure("Linux", "Windows")
    world.start(expect=1)
    world.azure.queue("Linux", BRANCH, world.pushed, reason=reason)

    assert world.start(expect=1).json["state"] == "blocked"
    assert len(world.azure.builds) == 1

    world.run("cancel", expect=0)
    world.run("queue")
    assert [build.name for build in world.azure.builds] == ["Linux", "Windows"]


def test_a_workflow_that_is_rerun_between_two_polls_still_ends(world):
    world.configure(azure=False, actions=True)
    world.start(expect=1)
    run = world.github.add_workflow_run("Web CI", world.pushed, BRANCH, "failure", log=STFT_LOG)
    world.run("requeue", expect=0)
    world.github.finish_workflow_run(run, "failure")
    world.run("requeue", "--release", REF, repo=world.fresh_clone(), expect=0)
    world.github.finish_workflow_run(run)

    outcome = world.run("status", expect=0)

    assert (outcome.json["state"], row(outcome, "Web CI")["attempts"]) == ("green", 3)


def test_a_wrong_name_for_requeue_pushes_nothing(running):
    before = running.pushed
    commit(running.repo, {"a.cc": ""})

    running.run("requeue", "Linus", expect=2)

    assert running.pushed == before


def test_the_next_step_works_as_printed_from_another_folder_and_branch(running):
    git(running.repo, "switch", "-q", "main")
    said = running.run("status", "--release", REF, expect=0).stderr.splitlines()[-1]
    running.azure.finish("Linux")

    assert "green" in integrate(*words_of(said.split("`")[1]), expect=0).stdout


def test_commits_on_a_detached_head_are_not_left_behind_in_silence(running):
    git(running.repo, "switch", "-q", "--detach")
    loose = commit(running.repo, {"a.cc": ""})

    assert f"git branch NAME {loose[:10]}" in running.start("--no-wait", expect=0).stderr
