"""A branch switch that fails takes back what it wrote, and nothing else."""

import os
import signal

import pytest

from orchestrator.branch import IntegrationBranch
from orchestrator.git import GitError, Repository
from orchestrator.git.switching import switch, switched
from tests.support.disks import irreplaceable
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


@pytest.mark.skipif(os.name == "nt", reason="the filter is a pipeline for sh")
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


def position(repo):
    return git(repo, "status", "--porcelain", "--branch"), git(repo, "for-each-ref")


def test_a_file_saved_just_before_the_switch_is_not_taken_back(repo):
    (repo / "a-pin").write_bytes(b"mine")

    with pytest.raises(GitError):
        switch(Repository(repo), git(repo, "rev-parse", "target"), "work")

    assert (repo / "a-pin").read_bytes() == b"mine"


@pytest.mark.parametrize("content", [b"", b"new"])
def test_an_untracked_file_in_the_way_stays_even_if_it_looks_like_the_new_one(repo, content):
    (repo / "new").write_bytes(content)

    fail_to_switch(repo)

    assert (repo / "new").read_bytes() == content


@pytest.mark.parametrize("held", ["z-pin", "gone"])
@pytest.mark.parametrize("start", ["main", "integrate/onnx-1.0.0", "--detach"])
def test_a_file_that_cannot_be_replaced_is_named_and_nothing_moves(repo, held, start, monkeypatch):
    monkeypatch.setattr("orchestrator.files.BUSY_SECONDS", 0)
    git(repo, "switch", "-q", *(["-c"] if "/" in start else []), start)
    before = position(repo)

    with irreplaceable(repo / held), pytest.raises(GitError, match=f"cannot replace {held}"):
        IntegrationBranch(Repository(repo), "1.0.0").check_out(git(repo, "rev-parse", "target"))

    assert position(repo) == before
    assert (repo / "a-pin").read_bytes() == b"old"


def test_a_failure_after_the_switch_takes_it_back_with_files_that_were_cut_short(repo):
    before = position(repo)

    with (
        pytest.raises(OSError, match="No space"),
        switched(Repository(repo), git(repo, "rev-parse", "target")),
    ):
        (repo / "new").write_bytes(b"n")
        (repo / "z-pin").write_bytes(b"ne")
        raise OSError("No space")

    assert position(repo) == before


def test_ctrl_c_waits_for_the_end_of_a_switch(repo):
    repository, target = Repository(repo), git(repo, "rev-parse", "target")

    with pytest.raises(KeyboardInterrupt), switched(repository, target, "work"):
        signal.raise_signal(signal.SIGINT)
        repository.run("tag", "reached")

    assert git(repo, "rev-parse", "HEAD", "reached").split() == [target, target]


@pytest.mark.skipif(os.name == "nt", reason="the hook is a shell script")
def test_a_hook_may_edit_files_fail_and_run_git_in_a_subfolder(repo):
    (repo / "folder").mkdir()
    hook = repo / ".git/hooks/post-checkout"
    hook.parent.mkdir(exist_ok=True)
    hook.write_bytes(b"#!/bin/sh\ngit -C folder rev-parse --show-prefix > a-pin\nexit 1\n")
    hook.chmod(0o755)

    switch(Repository.containing(repo), git(repo, "rev-parse", "target"), "work")

    assert (git(repo, "branch", "--show-current"), (repo / "a-pin").read_bytes()) == ("work", b"folder/\n")
