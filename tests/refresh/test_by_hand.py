"""A merge is open only when it holds all of the base."""

import signal

import pytest

from orchestrator.git import Repository
from tests.refresh.helpers import change, on_main
from tests.support.repos import git


@pytest.fixture
def in_conflict(project):
    change(project, {"notes.txt": "mine\n"})
    on_main(project, {"notes.txt": "theirs\n", "feature.txt": "of the base\n"})
    return project


def at_the_conflicts(monkeypatch, action):
    """As they go into the real index, which is after the files are written."""
    update_index = Repository.update_index

    def disturbed(repository, entries, env=None):
        if env is None:
            action()
        update_index(repository, entries, env)

    monkeypatch.setattr(Repository, "update_index", disturbed)


def test_a_full_disk_leaves_the_checkout_as_it_was(in_conflict, monkeypatch):
    repo = in_conflict.repo
    before = git(repo, "status", "--porcelain", "--branch"), in_conflict.head

    def fill_the_disk():
        raise OSError(28, "No space left on device")

    at_the_conflicts(monkeypatch, fill_the_disk)
    in_conflict.run("refresh", "--by-hand", expect=2)

    assert (git(repo, "status", "--porcelain", "--branch"), in_conflict.head) == before
    assert not (repo / ".git/MERGE_HEAD").exists()


def test_ctrl_c_leaves_the_whole_merge(in_conflict, monkeypatch):
    at_the_conflicts(monkeypatch, lambda: signal.raise_signal(signal.SIGINT))

    in_conflict.run("refresh", "--by-hand", expect=130)

    assert git(in_conflict.repo, "status", "--porcelain").splitlines() == ["A  feature.txt", "UU notes.txt"]
    assert git(in_conflict.repo, "rev-parse", "MERGE_HEAD") == git(in_conflict.repo, "rev-parse", "main")


def test_an_ignored_file_in_the_way_is_not_overwritten(in_conflict):
    repo = in_conflict.repo
    (repo / ".git/info").mkdir(exist_ok=True)
    (repo / ".git/info/exclude").write_bytes(b"feature.txt\n")
    (repo / "feature.txt").write_bytes(b"mine")

    assert "feature.txt" in in_conflict.run("refresh", "--by-hand", expect=2).stderr

    assert (repo / "feature.txt").read_bytes() == b"mine"
    assert not (repo / ".git/MERGE_HEAD").exists()
