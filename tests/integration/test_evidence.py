"""Ready and go each take evidence, and no round starts on a commit that cannot build."""

import pytest

from orchestrator.integration import actions
from tests.fakes.github_shapes import error
from tests.fakes.server import Fault
from tests.integration.test_readiness import assert_all_agree, kinds, ready
from tests.integration.world import BRANCH, CONFLICTING_PATCH, PATCH, REF, REQUIREMENTS
from tests.support.repos import commit, git

__all__ = ["ready"]

NODE_TESTS = "node_tests = true\n"
DATA = "onnx/backend/test/data/real/test_17/data.json"


def tick_everything(world):
    world.github.edit_in_browser(world.github.issue, lambda text: text.replace("- [ ]", "- [x]"))


def test_the_checks_of_others_stand_in_the_way_and_are_shown(ready):
    github = ready.github
    github.protect("license/cla")
    github.set_status(ready.pushed, "Jenkins amd64", "failure")

    outcome = ready.run("report", expect=0)

    assert_all_agree(ready, outcome, ready=False)
    assert [(it["name"], it["state"], it["required"]) for it in outcome.json["checks"]] == [
        ("Jenkins amd64", "failed", False),
        ("license/cla", "waiting", True),
    ]
    assert (kinds(outcome), outcome.json["state"]) == (["check", "check"], "green")
    assert f"]({outcome.json['checks'][0]['url']})" in github.issue.body
    assert outcome.json["checks"][0]["url"] in outcome.stderr
    assert "## ❌" in github.issue.body

    github.set_status(ready.pushed, "Jenkins amd64", "success")
    github.set_status(ready.pushed, "license/cla", "success")
    outcome = ready.run("report", expect=0)

    assert_all_agree(ready, outcome, ready=True)
    assert all(row["evidence"] for row in outcome.json["expected"])
    assert any("license/cla" in row["evidence"] for row in outcome.json["expected"])


def test_checks_that_cannot_be_read_are_never_ready(ready):
    ready.github.accounts["maria"].denied = ("list_check_runs",)

    outcome = ready.run("report", expect=0)

    assert_all_agree(ready, outcome, ready=False)
    assert kinds(outcome) == ["checks-unknown"]
    assert "ould not check" in ready.github.issue.body


def test_an_outage_of_the_checks_takes_the_ready_out_of_the_issue(ready):
    ready.run("report", expect=0)
    ready.github.fail("get_combined_status", Fault(error(502, "Bad Gateway")), times=1000)

    ready.run("queue", expect=3)

    assert "## ✅" not in ready.github.issue.body


def test_a_check_that_turns_red_is_announced_and_its_name_stays_text(ready):
    ready.run("report", expect=0)
    ready.github.set_status(ready.pushed, "a | @tom <!-- -->\x1b[2J\nReady to merge.", "failure")

    outcome = ready.run("report", expect=0)

    assert_all_agree(ready, outcome, ready=False)
    assert "1 check failed" in ready.github.issue.comments[-1].body and "\x1b" not in outcome.stderr
    assert "<!-- -->" not in ready.github.issue.body
    assert "Checks that failed: `a | @tom" in ready.github.pulls[0].body


def test_an_earlier_polls_pull_request_does_not_stand_in_during_an_outage(ready, monkeypatch):
    published = []

    def close_during_an_outage():
        ready.github.close(ready.github.pulls[0].number)
        ready.github.fail("get_pull", Fault(error(502, "Bad Gateway")), times=1000)

    def poll_twice(integration, status, _progress):
        close_during_an_outage()
        published.append(actions.carry_on(integration))
        return status

    monkeypatch.setattr("orchestrator.integration.job.watch", poll_twice)
    assert ready.start(expect=0).json["ready"]
    assert [item.kind for item in published[0].open_items] == ["checks-unknown"]


def test_a_pull_request_that_github_would_not_merge_as_this_commit_is_not_ready(ready):
    [pull] = ready.github.pulls
    pull.mergeable_state = "behind"
    assert kinds(ready.run("status", expect=0)) == ["base-behind"]

    pull.mergeable_state, ready.github.tip_of = None, lambda _: "a" * 40
    assert kinds(ready.run("status", expect=0)) == ["pull-request"]


def test_a_trial_is_never_ready(world, moving_onnx):
    git(moving_onnx, "update-ref", "refs/pull/7/head", commit(moving_onnx, {"fix": "a fix"}))
    world.configure("Linux")
    world.run("pull/7", "--yes", expect=0)
    tick_everything(world)

    outcome = world.run("report", expect=0)

    assert (outcome.json["state"], kinds(outcome)) == ("green", ["trial"])
    assert_all_agree(world, outcome, ready=False)


def test_a_tick_holds_for_the_test_data_that_it_was_made_on(world, moving_onnx):
    def is_deployed(outcome):
        return next(it["done"] for it in outcome.json["checklist"] if it["id"] == "deploy-test-data")

    world.configure("Linux")
    world.start(expect=0)
    world.github.tick(world.github.issue, "Deploy")

    commit(moving_onnx, {"README.md": "Better words."})
    assert is_deployed(world.start(expect=0))

    commit(moving_onnx, {DATA: '{"fixed": true}'})
    assert not is_deployed(world.start(expect=0))
    assert "- [ ] Deploy" in world.github.issue.body

    world.github.tick(world.github.issue, "Deploy")
    assert is_deployed(world.run("status", "--release", REF, repo=world.fresh_clone(), expect=0))


def test_a_go_takes_a_pipeline_that_runs_node_tests_on_this_commits_data(world):
    world.first_run("Linux")
    tick_everything(world)
    answer = world.run("status", expect=0).json["answer"]
    assert answer["verdict"] == "not known yet"
    assert "node_tests = true" in answer["next_steps"][0]

    world.configure("Linux", tail=NODE_TESTS)
    assert world.run("report", expect=0).json["answer"]["verdict"] == "go"
    assert "**Go**" in world.github.issue.body

    world.github.tick(world.github.issue, "Deploy", ticked=False)
    answer = world.run("status", expect=0).json["answer"]
    assert answer["verdict"] == "not known yet"
    assert "Deploy" in answer["next_steps"][0]


def test_a_go_takes_the_job_that_runs_the_node_tests_and_checks_that_were_seen(world):
    def answer():
        return world.run("status", expect=0).json["answer"]

    world.azure.add("Linux", stages=("Build", "Test"), skips=("Test",))
    world.configure("Linux", tail=NODE_TESTS)
    world.start(expect=0)
    tick_everything(world)
    skipped = answer()
    assert skipped["verdict"] == "not known yet" and "node_test_jobs" in skipped["next_steps"][0]

    world.configure("Linux", tail=NODE_TESTS + 'node_test_jobs = "build.*"\n')
    assert answer()["verdict"] == "go"

    world.github.set_status(world.pushed, "Jenkins", "pending")
    assert "Jenkins" in answer()["next_steps"][0]

    world.github.set_status(world.pushed, "Jenkins", "failure")
    world.github.accounts["maria"].denied = ("get_combined_status",)
    assert answer()["verdict"] == "not known yet"


def test_a_go_takes_a_wheel_with_this_commits_tests(world, moving_onnx):
    def answer():
        world.start(expect=0)
        tick_everything(world)
        return world.run("status", expect=0).json["answer"]

    commit(moving_onnx, {"VERSION_NUMBER": "1.12.0rc1\n"})
    world.configure("Linux", tail=NODE_TESTS)
    old_wheel = answer()
    assert old_wheel["verdict"] == "not known yet"
    assert "requirements.txt" in old_wheel["next_steps"][0]

    commit(world.repo, {REQUIREMENTS: "numpy\nonnx==1.12.0rc1\n"})
    assert answer()["verdict"] == "go"

    commit(moving_onnx, {DATA: '{"fixed": true}'})  # which that wheel lacks
    assert answer()["verdict"] == "not known yet"


def _start_with_a_conflict(world):
    commit(world.repo, {PATCH: CONFLICTING_PATCH})
    git(world.repo, "push", "-q")
    world.configure("Linux")
    outcome = world.start(expect=1)
    assert (outcome.json["pull_request"], world.github.pulls, world.azure.builds) == (None, [], [])
    assert world.pushed and "Patch conflict" in world.github.issue.body


@pytest.fixture
def conflicting(world):
    world.reach(_start_with_a_conflict)
    return world


def test_the_pull_request_waits_until_the_commit_can_be_queued(conflicting):
    world = conflicting
    world.github.tick(world.github.issue, "Deploy")
    colleague = world.fresh_clone()
    seen = world.run("status", "--release", REF, repo=colleague, expect=1).json
    assert any(todo["done"] for todo in seen["checklist"])

    world.push_as_colleague({PATCH: CONFLICTING_PATCH.replace("STANDARD 11", "STANDARD 14")})
    world.start(repo=colleague, expect=0)

    assert [pull.head for pull in world.github.pulls] == [f"microsoft:{BRANCH}"]
    assert (len(world.github.issues), len(world.azure.builds)) == (1, 1)
    assert f"issue={world.github.issue.number}" in world.github.pulls[0].body


def test_queue_opens_the_pull_request_all_the_same(conflicting):
    conflicting.run("queue")
    assert (len(conflicting.github.pulls), len(conflicting.azure.builds)) == (1, 1)
