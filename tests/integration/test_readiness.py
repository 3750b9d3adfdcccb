"""The issue, the terminal and the JSON give one answer to "can we merge?"."""

import re
from pathlib import Path

import pytest

from tests.integration.world import BRANCH, REQUIREMENTS
from tests.support.repos import commit, git


def kinds(outcome):
    return [item["kind"] for item in outcome.json["open"]]


def assert_all_agree(world, outcome, *, ready):
    assert outcome.json["ready"] is ready
    assert (not outcome.json["open"]) is ready
    assert ("## ✅ Ready to merge" in world.github.issue.body) is ready
    assert ("\nReady to merge." in outcome.stderr) is ready


def _tick_a_green_round(world):
    first = world.first_run("Linux")
    assert (first.json["state"], set(kinds(first))) == ("green", {"checklist"})
    assert_all_agree(world, first, ready=False)
    world.github.edit_in_browser(world.github.issue, lambda text: text.replace("- [ ]", "- [x]"))


@pytest.fixture
def ready(world):
    world.reach(_tick_a_green_round)
    return world


def test_ticks_count_in_every_clone_and_readiness_is_announced_once(ready):
    assert ready.run("status", "--release", "1.12.0", repo=ready.fresh_clone(), expect=0).json["ready"]

    assert_all_agree(ready, ready.run("report", expect=0), ready=True)
    assert_all_agree(ready, ready.start(repo=ready.fresh_clone(), expect=0), ready=True)

    assert ["Ready to merge" in comment.body for comment in ready.github.issue.comments] == [False, True]


def test_a_closed_pull_request_stands_in_the_way(ready):
    ready.github.close(ready.github.pulls[0].number)

    assert kinds(ready.run("status", expect=0)) == ["pull-request"]
    assert_all_agree(ready, ready.run("report", expect=0), ready=False)


@pytest.mark.parametrize("how", ["reverted", "force-pushed away"])
def test_a_branch_without_its_bump_is_blocked(ready, how):
    clone = ready.fresh_clone()
    git(clone, "switch", "-q", BRANCH)
    git(clone, *(("revert", "--no-edit", "HEAD") if how == "reverted" else ("reset", "-q", "--hard", "main")))
    git(clone, "push", "-q", "--force")

    outcome = ready.run("status", "--watch", repo=clone, expect=1)

    assert (outcome.json["state"], len(ready.azure.builds)) == ("blocked", 1)
    assert "holds no bump" in outcome.json["reason"]
    assert_all_agree(ready, outcome, ready=False)


def test_a_pin_of_the_old_onnx_stands_in_the_way(ready):
    ready.push_as_colleague({REQUIREMENTS.replace("linux", "windows"): "onnx==1.11.0\n"})

    outcome = ready.run("status", "--watch", expect=0)

    assert (outcome.json["state"], kinds(outcome)) == ("green", ["pin"])
    assert_all_agree(ready, outcome, ready=False)


def test_an_optimizer_list_that_the_bump_broke_stands_in_the_way_until_it_is_extended(world):
    fusion = "onnxruntime/core/optimizer/fusion.cc"
    commit(world.repo, {fusion: 'Is(node, "Identity", {16});\n'})
    world.configure(azure=False, github=False, tail='[[pipeline]]\nname = "Lint"\ncommand = "git status"\n')

    outcome = world.run("rel-1.14.0", "--no-kernels", expect=0)

    [item] = [item for item in outcome.json["open"] if item["kind"] == "optimizer-list"]
    assert f"{fusion}:1" in item["title"]
    assert re.search("not done: .*1 broken optimizer", Path(outcome.json["report"]).read_text("utf-8"))
    assert "optimizer-list" not in kinds(world.run("rel-1.14.0", expect=0))
