"""What someone removed from the remote, by force-push or by deleting the branch, is not pushed back."""

import re
import shlex

import pytest

from orchestrator.branch import IntegrationBranch
from orchestrator.branch.removals import Removals
from orchestrator.git import Repository
from tests.integration.world import BRANCH, REF
from tests.support.repos import checkout, commit, git


def set_remote_branch(origin, commit_id):
    git(origin, "update-ref", f"refs/heads/{BRANCH}", commit_id)


def follow_advice(repo, advice, after):
    """Runs the git commands of the sentence that starts with these words."""
    sentence = re.split(r"\.(?: |$)", advice.partition(after)[2])[0]
    for command in re.findall(r"`git ([^`]+)`", sentence):
        git(repo, *shlex.split(command))


@pytest.fixture
def repo(tmp_path):
    """Two commits are pushed, by hand."""
    repo = checkout(tmp_path / "repo", "a" * 40)
    git(repo, "switch", "-qc", BRANCH)
    commit(repo, {"kept": "1"}, "Kept")
    commit(repo, {"secret": "1"}, "Removed")
    git(repo, "push", "-qu", "origin", BRANCH)
    return repo


def removals_in(repo):
    return Removals(IntegrationBranch(Repository(repo), "1.12.0"))


def remove_the_last_commit(repo, *, then_add=False):
    git(repo.parent, "clone", "-qb", BRANCH, git(repo, "remote", "get-url", "origin"), "colleague")
    colleague = repo.parent / "colleague"
    git(colleague, "reset", "-q", "--hard", "HEAD^")
    if then_add:
        commit(colleague, {"theirs": "1"}, "Theirs")
    git(colleague, "push", "-qf")
    git(repo, "fetch", "-q")


@pytest.mark.parametrize("then_add", [False, True])
@pytest.mark.parametrize("choice", ["To accept", "To push it again"])
def test_both_next_steps_after_a_force_push_work_as_printed(repo, then_add, choice):
    commit(repo, {"mine": "1"}, "Mine")
    remove_the_last_commit(repo, then_add=then_add)
    refusal = removals_in(repo).refusal(BRANCH)
    assert "(Removed)" in refusal.cause and "Mine" not in refusal.cause

    follow_advice(repo, refusal.next_step, choice)

    assert removals_in(repo).refusal(BRANCH) is None
    assert (repo / "mine").exists() and (repo / "theirs").exists() == then_add
    assert (repo / "secret").exists() == (choice != "To accept")


def test_a_removed_commit_is_known_after_a_rebase(repo):
    remove_the_last_commit(repo, then_add=True)
    git(repo, "rebase", "-q", f"origin/{BRANCH}")

    assert removals_in(repo).brought_back_by(BRANCH) == [git(repo, "rev-parse", "HEAD")]


def test_a_removed_commit_of_the_tool_is_known_when_it_is_made_again_with_other_changes(repo):
    def made_by_the_tool(text):
        message = f"Bump\n\nOnnx-Integrate: bump 1.12.0\nOnnx-Changes: {text}"
        return commit(repo, {"pin": text}, message)

    made_by_the_tool("1")
    git(repo, "push", "-q")
    remove_the_last_commit(repo)
    git(repo, "reset", "-q", "--hard", f"origin/{BRANCH}")
    again = made_by_the_tool("2")

    assert removals_in(repo).brought_back_by(again) == [again]


def test_a_commit_that_came_with_the_clone_is_known(repo):
    git(repo.parent, "clone", "-qb", BRANCH, f"{repo}.origin.git", "clone")
    remove_the_last_commit(repo.parent / "clone")

    assert removals_in(repo.parent / "clone").refusal(BRANCH)


def test_no_reflog_is_needed_for_a_commit_that_the_tool_saw(repo):
    removals_in(repo).remember(git(repo, "rev-parse", "HEAD"))
    remove_the_last_commit(repo)
    git(repo, "reflog", "expire", "--expire=all", "--all")

    assert removals_in(repo).refusal(BRANCH)


def test_commits_that_a_colleague_only_rebased_are_not_removed(repo):
    before = git(repo, "rev-parse", "HEAD")
    git(repo, "switch", "-q", "main")
    commit(repo, {"later": "1"})
    git(repo, "rebase", "-q", "main", BRANCH)
    git(repo, "push", "-qf", "origin", "main", BRANCH)

    assert removals_in(repo).brought_back_by(before) == []
    assert removals_in(repo).brought_back_by(commit(repo, {"mine": "1"})) == []


@pytest.mark.parametrize("fetched", [False, True])
def test_no_command_pushes_a_removed_commit_back(running, fetched):
    kept = running.pushed
    removed = commit(running.repo, {"a.cc": ""}, "Add a kernel")
    running.run("queue", expect=0)
    set_remote_branch(running.origin, kept)
    if fetched:
        git(running.repo, "fetch", "-q")

    for words in ([REF, "--yes"], ["queue"], ["requeue"]):
        assert "(Add a kernel)" in running.run(*words, expect=2).json["error"]["cause"]
    assert len(running.azure.builds) == 2
    assert running.run("status", "--watch").stderr.count("A force-push removed") == 1
    assert (running.pushed, git(running.repo, "rev-parse", "HEAD")) == (kept, removed)


def test_a_removed_commit_of_the_tool_is_not_made_and_pushed_again(world):
    world.configure("Linux")
    start = ("rel-1.14.0", "--yes", "--no-wait")
    branch = "integrate/onnx-1.14.0"
    world.run(*start, expect=0)
    clone = world.fresh_clone()
    git(clone, "switch", "-qc", branch, f"origin/{branch}^")
    theirs = commit(clone, {"a.cc": ""})
    git(clone, "push", "-qf", "origin", branch)

    error = world.run(*start, expect=2).json["error"]
    assert "Re-register kernels" in error["cause"] and "--no-kernels" in error["next_step"]

    follow_advice(world.repo, error["next_step"], "To accept")
    assert world.run(*start, "--no-kernels", expect=0).json["commit"] == theirs


def delete_the_branch(world):
    git(world.origin, "update-ref", "-d", f"refs/heads/{BRANCH}")


def test_a_deleted_branch_whose_pull_request_is_closed_is_restarted_only_on_purpose(running):
    delete_the_branch(running)
    running.github.pulls[0].state = "closed"
    clone = running.fresh_clone()

    for words, repo in (
        ([REF, "--yes"], None),
        (["queue"], None),
        (["requeue"], None),
        ([REF, "--yes"], clone),
    ):
        assert "is closed" in running.run(*words, repo=repo, expect=2).json["error"]["cause"]
    assert (running.pushed, len(running.azure.builds)) == ("", 1)
    assert git(clone, "branch", "--list", BRANCH) == ""

    running.run("bump", REF, repo=clone, expect=0)
    git(clone, "push", "-q", "origin", BRANCH)
    running.github.pulls[0].state = "open"
    assert running.start("--no-wait", repo=clone, expect=0).json["commit"] == running.pushed


def test_a_deleted_branch_is_not_pushed_back_where_there_are_no_pull_requests(world):
    world.first_run("Linux", github=False)
    delete_the_branch(world)
    git(world.repo, "fetch", "-q", "--prune")

    assert "deleted from origin" in world.start(expect=2).json["error"]["cause"]
    assert not world.pushed


def test_a_later_fix_is_integrated_after_the_merge(world, moving_onnx):
    world.first_run("Linux")
    git(world.repo, "push", "-q", "origin", f"{BRANCH}:main", f":{BRANCH}")
    world.github.pulls[0].state, world.github.pulls[0].merged = "closed", True
    commit(moving_onnx, {"fix": "1"})

    world.start("--no-wait", repo=world.fresh_clone())

    assert git(world.origin, "rev-list", "--count", f"main..{BRANCH}") == "1"
