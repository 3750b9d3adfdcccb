"""People commit to, rebase and merge the integration branch."""

import pytest

from orchestrator.integration import actions
from tests.integration.world import BRANCH, REF, on_request
from tests.support.repos import SUBMODULE, commit, git

KERNELS = "onnxruntime/core/providers/cpu/cpu_execution_provider.cc"


@pytest.mark.parametrize("words", [("status", "--watch"), (REF, "--yes")])
def test_a_commit_that_breaks_the_kernel_table_is_still_tested(running, words):
    broken = running.push_as_colleague({KERNELS: "// to be rewritten\n"})

    outcome = running.run(*words, expect=0)

    assert [build.result for build in running.azure.builds] == ["canceled", "succeeded"]
    assert outcome.json["commit"] == broken
    assert f"{broken[:10]} cannot be read" in running.github.issue.body


def test_an_amended_bump_stands_in_for_a_commit_that_cannot_be_read(world):
    world.run("bump", REF, expect=0)
    git(world.repo, "update-index", "--chmod=+x", KERNELS)
    git(world.repo, "commit", "-q", "--amend", "--no-edit")
    broken = commit(world.repo, {KERNELS: "// to be rewritten\n"})

    assert world.run("status", expect=0).json["commit"] == broken


def test_a_commit_that_pins_an_unknown_onnx_is_still_tested(running):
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
def test_a_merged_branch_is_closed_out_once_and_not_pushed_again(world, how):
    world.first_run("Linux")
    clone = world.fresh_clone()
    git(clone, "merge", "-q", how, "--no-commit", f"origin/{BRANCH}")
    git(clone, "commit", "-qm", "Integrate ONNX")
    git(clone, "push", "-q")
    world.github.close(world.github.pulls[0].number, merged=True)
    writes = len(world.github.writes)

    assert "origin/main pins onnx 1.12.0" in world.start(repo=world.fresh_clone(), expect=0).stderr
    git(clone, "push", "-q", "origin", f":{BRANCH}")
    assert "merged or deleted" in world.run("status", "--watch", expect=0).json["reason"]
    assert "origin/main pins onnx 1.12.0" in world.start(expect=0).stderr
    assert not world.pushed
    assert [write.kind for write in world.github.writes[writes:]] == ["create_issue", "update_issue"]
    assert "Merged: ONNX 1.12.0" in world.github.issues[0].body


def test_a_colleague_who_pushes_first_also_queues_first(world, monkeypatch):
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
