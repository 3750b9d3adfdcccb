"""Checkouts as people and CI systems make them."""

import pytest

from tests.integration.world import BRANCH, REF, REQUIREMENTS
from tests.support.cli import integrate, words_of
from tests.support.repos import SUBMODULE, commit, git

CLONES = {
    "shallow": ["--depth=1"],
    "partial": ["--filter=blob:none"],
    "treeless": ["--filter=tree:0"],
    "sparse": ["--sparse"],
    "shallow, partial and sparse": ["--depth=1", "--filter=blob:none", "--sparse"],
    "with CRLF": ["--config=core.autocrlf=true"],
}


def clone(world, name, *options):
    git(world.origin, "config", "uploadpack.allowFilter", "true")
    git(world.repo.parent, "clone", "-q", *options, world.origin.as_uri(), name)
    return world.repo.parent / name


@pytest.mark.parametrize("kind", CLONES)
def test_each_kind_of_clone_starts_it_and_carries_it_on(world, kind):
    commit(world.repo, {"later.txt": "main has a history"})
    git(world.repo, "push", "-q")
    world.configure("Linux")

    first = world.start(repo=clone(world, "first", *CLONES[kind]), expect=0)
    commit(world.repo, {"later.txt": "and it moves on"})
    git(world.repo, "push", "-q")
    writes = len(world.github.writes)
    second = world.start(repo=clone(world, "second", *CLONES[kind]), expect=0)

    assert second.json == first.json | {"base": first.json["base"] | {"behind": 1}}
    assert len(world.github.writes) == writes
    assert git(world.origin, "diff", "--name-only", f"{BRANCH}^", BRANCH).split() == [SUBMODULE, REQUIREMENTS]
    world.assert_one_of_everything(["Linux"])


def test_a_shallow_clone_of_the_integration_branch_knows_where_it_began(world):
    world.first_run("Linux")
    world.push_as_colleague({"dft.cc": ""})
    full = world.start(expect=0)
    shallow = clone(world, "shallow", "--depth=1", f"--branch={BRANCH}")

    assert "git fetch --unshallow" in world.run("ops", repo=shallow, expect=2).stderr
    assert world.start(repo=shallow, expect=0).json["bump"] == full.json["bump"]


def test_a_detached_head(world):
    git(world.repo, "switch", "-q", "--detach")

    world.run(REF, expect=0)

    assert git(world.repo, "branch", "--show-current") == BRANCH


def test_a_release_branch_of_the_project_is_left_as_it_is(world):
    git(world.repo, "switch", "-q", "-c", "rel-1.12.0")

    world.run(REF, expect=0)

    assert git(world.repo, "rev-parse", "rel-1.12.0") == git(world.repo, "rev-parse", f"{BRANCH}^")


def test_a_linked_work_tree_shares_the_state_and_keeps_its_branch(world):
    linked = world.repo.parent / "linked"
    git(world.repo, "worktree", "add", "-q", "--detach", str(linked))
    world.configure("Linux")
    started = world.start(repo=linked, expect=0)

    assert world.run("status", "--release", REF, expect=0).json == started.json
    assert "is checked out in" in world.start(expect=2).stderr


def test_variables_of_a_git_hook_do_not_redirect_it(world, monkeypatch):
    other = world.fresh_clone()
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))

    world.run(REF, expect=0)

    assert git(world.repo, "branch", "--show-current") == BRANCH
    assert git(other, "branch", "--list", BRANCH) == ""


def test_an_amended_commit_of_the_tool_is_a_persons_work(world):
    world.configure("Linux")
    mine = world.fresh_clone()
    world.run("bump", REF, repo=mine, expect=0)
    (mine / REQUIREMENTS).write_text("onnx==1.12.0\nmine\n", encoding="utf-8")
    git(mine, "commit", "-qa", "--amend", "--no-edit")
    world.start(expect=0)

    assert "git pull --rebase" in world.start(repo=mine, expect=2).stderr
    assert "mine" in git(mine, "show", f"HEAD:{REQUIREMENTS}")


def test_a_switch_that_fails_half_way_is_taken_back(world):
    git(world.repo, "branch", "integrate")

    assert "Cannot check out" in world.run(REF, expect=2).stderr
    assert git(world.repo, "status", "--porcelain") == ""


def test_the_next_step_works_as_printed_from_another_folder_and_branch(running):
    git(running.repo, "switch", "-q", "main")
    said = running.run("status", "--release", REF, expect=0).stderr.splitlines()[-1]
    running.azure.finish("Linux")

    assert "green" in integrate(*words_of(said.split("`")[1]), expect=0).stdout


def test_commits_left_on_a_detached_head_get_a_warning(running):
    git(running.repo, "switch", "-q", "--detach")
    loose = commit(running.repo, {"a.cc": ""})

    assert f"git branch NAME {loose[:10]}" in running.start("--no-wait", expect=0).stderr
