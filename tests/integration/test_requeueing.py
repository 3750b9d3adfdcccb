"""What runs again, by itself or when asked, and what is stopped."""

import pytest

from tests.fakes.azure import (
    fails,
    is_cancelled,
    keeps_running,
    loses_agent,
    never_starts,
    partly_succeeds,
    passes,
)
from tests.fakes.server import Fault, Reply
from tests.integration.world import (
    BRANCH,
    COMPILE_LOG,
    CONFLICTING_PATCH,
    PATCH,
    REF,
    STFT_LOG,
    on_request,
    row,
    states,
)
from tests.support.repos import commit, git


def test_a_lost_agent_is_requeued_by_itself(world):
    world.configure("Linux", github=False)
    world.azure.script("Linux", loses_agent(), passes())

    outcome = world.start(expect=0)

    assert row(outcome, "Linux")["attempts"] == 2
    assert [group["owner"] for group in outcome.json["groups"]] == ["infrastructure"]


@pytest.mark.parametrize("retry_lag", [0, 3])
@pytest.mark.parametrize("in_place", [True, False])
def test_the_cap_holds_also_for_a_fresh_clone(world, in_place, retry_lag):
    world.azure.add("Linux", "linux.yml" if in_place else None)
    world.azure.retry_lag, world.azure.polls_to_finish = retry_lag, 1
    world.configure("Linux", top="max_requeues = 2", github=False)
    world.azure.script("Linux", *[loses_agent()] * 9)

    assert row(world.start(expect=1), "Linux")["attempts"] == 3
    assert row(world.start(repo=world.fresh_clone(), expect=1), "Linux")["attempts"] == 3
    assert [build.attempts for build in world.azure.builds] == ([3] if in_place else [1, 1, 1])


def test_a_requeue_by_hand_does_not_use_up_the_automatic_ones(world):
    world.configure("Linux", top="max_requeues = 1", github=False)
    world.azure.script("Linux", fails(STFT_LOG), loses_agent(), passes())
    world.start(expect=1)

    assert row(world.run("requeue", "--watch", expect=0), "Linux")["attempts"] == 3


def test_each_ending_gets_its_true_state_and_none_is_retried(world):
    endings = {
        "Silent": fails(""),
        "Partly": partly_succeeds(),
        "Stopped": is_cancelled(),
        "Invalid": never_starts(),
    }
    world.configure(*endings, "Deleted", github=False)
    for name, ending in {**endings, "Deleted": keeps_running()}.items():
        world.azure.script(name, ending)
    world.start("--no-wait")
    world.azure.delete("Deleted")

    outcome = world.run("status", "--watch", expect=1)

    assert {it["name"]: (it["state"], it["note"], it["attempts"]) for it in outcome.json["pipelines"]} == {
        "Silent": ("failed", "", 1),
        "Partly": ("failed", "partly succeeded", 1),
        "Stopped": ("cancelled", "", 1),
        "Invalid": ("failed", "never started", 1),
        "Deleted": ("cancelled", "deleted before it finished", 1),
    }
    assert world.run("requeue", "--watch", expect=0).json["state"] == "green"


def test_requeue_takes_names_in_any_case_and_leaves_the_rest(world):
    world.configure("Linux", "Windows", "Mac", github=False)
    for name in ("Linux", "Windows"):
        world.azure.script(name, fails(STFT_LOG))
    world.start(expect=1)

    outcome = world.run("requeue", " LINUX ", "mac", "--watch", expect=1)

    assert states(outcome) == {"Linux": "passed", "Windows": "failed", "Mac": "passed"}
    assert "Mac is not re-queued" in outcome.stderr
    assert {build.name: build.attempts for build in world.azure.builds} == {
        "Linux": 2,
        "Windows": 1,
        "Mac": 1,
    }


def test_a_retry_in_the_browser_is_noticed(world):
    world.configure("Linux", github=False)
    world.azure.script("Linux", fails(STFT_LOG), fails(COMPILE_LOG))
    world.start(expect=1)
    world.azure.retry(world.azure.builds[0], "Build")
    world.azure.finish("Linux", fails(COMPILE_LOG))

    outcome = world.run("status", expect=1)

    assert row(outcome, "Linux")["attempts"] == 2
    assert "build-error" in {group["category"] for group in outcome.json["groups"]}


def test_a_ticked_box_requeues_once(world):
    world.configure("Linux", "Windows")
    for name in ("Linux", "Windows"):
        world.azure.script(name, fails(STFT_LOG), fails(STFT_LOG))
    world.start(expect=1)
    world.github.tick(world.github.issue, "Windows")

    world.start(repo=world.fresh_clone(), expect=1)
    world.start(expect=1)

    assert {build.name: build.attempts for build in world.azure.builds} == {"Linux": 1, "Windows": 2}
    assert "- [x]" not in world.github.issue.body


def test_a_refused_pipeline_fails_alone_and_is_tried_at_the_next_run(world):
    world.configure("Linux", "Windows")
    world.azure.fail("queue_build", Fault(Reply({"message": "The pool is unknown."}, 400)))

    outcome = world.start(expect=1)

    assert sorted(states(outcome).values()) == ["failed", "passed"]
    assert "The pool is unknown" in world.github.issue.body
    world.start(expect=0)
    world.assert_one_of_everything(["Linux", "Windows"])


def test_a_persons_commit_supersedes_the_runs_and_the_report_says_what_it_fixed(world):
    world.configure("Linux", "Windows", github=False)
    world.azure.script("Linux", fails(STFT_LOG))
    world.azure.script("Windows", keeps_running(), fails(COMPILE_LOG))
    world.start("--no-wait")
    old = world.run("status", expect=1).json["commit"]
    new = commit(world.repo, {"stft.cc": "fixed"})
    assert world.run("status").json["unpushed"]

    outcome = world.start(expect=1)

    assert world.pushed == new
    assert {(build.name, build.commit): build.result for build in world.azure.builds} == {
        ("Linux", old): "failed",
        ("Windows", old): "canceled",
        ("Linux", new): "succeeded",
        ("Windows", new): "failed",
    }
    for changes in (outcome.json["changes"], world.start(repo=world.fresh_clone()).json["changes"]):
        assert [group["tests"] for group in changes["fixed"]] == [["SignalOpsTest.STFTFloat"]]
        assert [group["category"] for group in changes["new"]] == ["build-error"]


def test_a_watch_follows_a_colleagues_push(world):
    world.configure("Linux", github=False)
    world.azure.script("Linux", keeps_running())
    world.start("--no-wait", expect=0)
    on_request(world.azure, "list_builds", lambda: world.push_as_colleague({"a.cc": ""}) and None, number=2)

    outcome = world.run("status", "--watch", expect=0)

    assert outcome.json["commit"] == world.pushed != git(world.repo, "rev-parse", "HEAD")
    assert [build.result for build in world.azure.builds] == ["canceled", "succeeded"]


def test_when_the_release_branch_moves_one_commit_is_appended(world, moving_onnx):
    world.first_run("Linux")
    theirs = world.push_as_colleague({"dft.cc": "kernel"})
    commit(moving_onnx, {"fix.txt": ""}, "Fix the STFT test data")

    outcome = world.start(expect=0)

    assert git(world.origin, "rev-parse", f"{BRANCH}^") == theirs
    assert [build.commit for build in world.azure.builds][1:] == [world.pushed]
    assert [it["subject"] for it in outcome.json["bump"]["picked_up"]] == ["Fix the STFT test data"]


def test_branches_that_have_diverged_are_left_to_a_person(world):
    world.first_run("Linux")
    theirs, mine = world.push_as_colleague({"a.cc": ""}), commit(world.repo, {"b.cc": ""})

    assert "git pull --rebase" in world.start(expect=2).stderr
    assert (world.pushed, git(world.repo, "rev-parse", "HEAD")) == (theirs, mine)


def test_cancel_stops_this_integrations_runs_and_no_others(world):
    world.configure("Linux", ("Tests", "Linux"), github=False)
    world.azure.add("Benchmarks")
    world.azure.script("Linux", keeps_running())
    world.start("--no-wait", expect=0)
    others = [
        world.azure.queue(name, branch, commit_id, outcome=keeps_running())
        for name, branch, commit_id in (
            ("Linux", "main", "a" * 40), ("Benchmarks", BRANCH, world.pushed), ("Linux", BRANCH, "b" * 40),
        )
    ]  # fmt: skip

    world.run("cancel", expect=0)

    assert states(world.start(expect=1)) == {"Linux": "cancelled", "Tests": "cancelled"}
    assert [build.result for build in world.azure.builds] == ["canceled", None, None, None]
    assert all(build.status != "cancelling" for build in others)
    assert world.run("requeue", "Linux", "--watch", expect=0).json["state"] == "green"


def test_a_patch_in_conflict_blocks_queueing_until_overridden(world):
    commit(world.repo, {PATCH: CONFLICTING_PATCH})
    git(world.repo, "push", "-q")
    world.configure("Linux")

    for repo in (world.repo, None):
        assert world.start(repo=repo or world.fresh_clone(), expect=1).json["state"] == "blocked"
    blocked = world.run("status", "--watch", expect=1)
    assert blocked.json["state"] == "blocked"
    assert "Linux: waiting" not in blocked.stderr
    assert not world.azure.builds
    assert "onnx.patch" in world.github.issue.body

    world.azure.polls_to_finish = 1
    assert world.run("queue", expect=0).json["state"] == "running"
    finished = world.run("status", "--watch", expect=1)
    assert (finished.json["state"], states(finished)) == ("blocked", {"Linux": "passed"})

    commit(world.repo, {PATCH: CONFLICTING_PATCH.replace("11", "14")})
    assert world.start(expect=0).json["state"] == "green"


def test_a_failure_is_compared_with_the_base_branch(world):
    world.configure("Linux", "Windows", "Mac", github=False)
    world.azure.ran("Linux", "main", "a" * 40, fails(STFT_LOG))
    world.azure.ran("Windows", "main", "a" * 40)
    for name, log in (("Linux", STFT_LOG), ("Windows", COMPILE_LOG), ("Mac", "it broke")):
        world.azure.script(name, fails(log))

    groups = world.start(expect=1).json["groups"]

    assert {group["pipelines"][0]: group["verdict"] for group in groups} == {
        "Linux": "also-on-base", "Windows": "new", "Mac": "unknown",
    }  # fmt: skip


def test_workflows_join_the_table_and_the_requeue(world):
    world.configure("Linux", actions=True)
    without = world.start(expect=1)
    assert without.json["state"] == "blocked"
    assert "No workflow has run" in without.json["reason"]

    run = world.github.add_workflow_run("Web CI", world.pushed, BRANCH, "failure", log=STFT_LOG)
    outcome = world.run(REF, "--yes", expect=1)
    assert states(outcome) == {"Linux": "passed", "Web CI": "failed"}
    assert outcome.json["groups"][0]["tests"] == ["SignalOpsTest.STFTFloat"]
    assert "ONNX or ONNX Runtime" in outcome.stderr

    world.run("requeue", expect=0)
    world.github.finish_workflow_run(run)
    assert row(world.run("status", "--watch", expect=0), "Web CI")["attempts"] == 2


def test_a_skipped_workflow_neither_fails_the_round_nor_makes_it_green(world):
    world.first_run(azure=False, actions=True, expect=1)
    world.github.add_workflow_run("Labels", world.pushed, BRANCH, "skipped")
    assert "was skipped" in world.run("requeue", expect=1).json["reason"]

    world.github.add_workflow_run("Linux CI", world.pushed, BRANCH, "success")
    outcome = world.start(expect=0)
    assert outcome.json["state"] == "green"
    assert "green (1 passed, 1 skipped)" in outcome.stderr
    assert "cancelled" not in outcome.stderr


def test_a_push_whose_workflows_may_still_come_is_shown_as_running(world):
    world.configure(azure=False, actions=True, top="trigger_wait_seconds = 600")

    assert "running (waiting for workflows)" in world.start("--no-wait", expect=0).stderr
