"""A branch switch that fails takes back what it wrote, and nothing else."""

import pytest

from orchestrator.branch import IntegrationBranch
from orchestrator.git import GitError, Repository
from tests.support.repos import commit, git, init

MARKS = ["--assume-unchanged", "--skip-worktree"]


@pytest.fixture
def repo(tmp_path):
    repo = init(tmp_path / "repo")
    commit(repo, {"a-pin": "old", "gone": "old", "local.cfg": "old", "z-pin": "old"})
    git(repo, "switch", "-qc", "target")
    commit(repo, {"a-pin": "new", "gone": None, "new": "new", "z-pin": "new"})
    git(repo, "switch", "-q", "main")
    return repo


def hide_an_edit(repo, mark, name):
    git(repo, "update-index", mark, name)
    (repo / name).write_bytes(b"mine")


def fail_to_switch(repo):
    with pytest.raises(GitError, match="Cannot check out"):
        IntegrationBranch(Repository(repo), "1.0.0").check_out(git(repo, "rev-parse", "target"))


@pytest.mark.parametrize("mark", MARKS)
@pytest.mark.parametrize("edited", ["local.cfg", "a-pin"])
def test_hidden_edits_survive_a_branch_that_cannot_be_created(repo, mark, edited):
    hide_an_edit(repo, mark, edited)
    git(repo, "branch", "integrate")

    fail_to_switch(repo)

    assert (repo / edited).read_bytes() == b"mine"
    assert git(repo, "status", "--porcelain") == ""


@pytest.mark.parametrize("mark", MARKS)
def test_hidden_edits_survive_a_switch_that_stops_among_the_files(repo, mark):
    hide_an_edit(repo, mark, "local.cfg")
    (repo / ".git/info/attributes").write_bytes(b"z-pin filter=picky\n")
    for key, value in (
        ("smudge", "grep -v new | tr -d '\\n' | grep ."),
        ("clean", "tr -d '\\n'"),
        ("required", "true"),
    ):
        git(repo, "config", f"filter.picky.{key}", value)

    fail_to_switch(repo)

    assert (repo / "local.cfg").read_bytes() == b"mine"
    assert git(repo, "status", "--porcelain") == ""


def test_a_file_saved_just_before_the_switch_is_not_taken_back(repo):
    (repo / "a-pin").write_bytes(b"mine")

    Repository(repo).undo_switch("target")

    assert (repo / "a-pin").read_bytes() == b"mine"
