import time

import psutil
import pytest

from orchestrator.git import GitError, Repository, Snapshot, cat_file
from tests.support.git_trace import git_commands
from tests.support.repos import commit, git, init

PINNED = "1" * 40


@pytest.fixture
def never_idle(monkeypatch):
    monkeypatch.setattr(cat_file, "IDLE_SECONDS", 60)


def readers_in(folder):
    """The processes that keep files of this repository open."""
    found = []
    for child in psutil.Process().children():
        try:
            if "cat-file" in child.cmdline() and folder.samefile(child.cwd()):
                found.append(child)
        except (psutil.Error, OSError):  # one of an earlier test, which has just ended
            continue
    return found


def test_one_process_answers_every_question_and_sees_what_changed_meanwhile(tmp_path, never_idle):
    first = commit(init(tmp_path), {"a": "old"})
    repository, fixed = Repository(tmp_path), f"{first}:a"
    with git_commands() as commands:
        assert repository.objects.read([fixed, "HEAD:a", "HEAD:b"]) == {fixed: b"old", "HEAD:a": b"old"}
        assert repository.object_at("HEAD", "b") is None

        second = commit(tmp_path, {"a": "new", "b": "added"})
        git(tmp_path, "gc", "--quiet")

        assert [*repository.objects.read(["HEAD:a", fixed, "HEAD:b"]).values()] == [b"new", b"old", b"added"]
        assert repository.head() == second
        assert repository.objects.sizes([repository.object_at("HEAD", "b")]).popitem()[1] == 5
    assert sum(command.startswith("cat-file") for command in commands) == 1


def test_a_commit_that_is_not_there_is_never_taken_for_one_without_the_path(tmp_path):
    repo, other = init(tmp_path / "repo"), init(tmp_path / "other")
    commit(repo, {"a": ""})
    elsewhere = commit(other, {"b": ""})
    repository = Repository(repo)
    with pytest.raises(GitError, match=elsewhere):
        repository.object_at(elsewhere, "b")

    git(repo, "fetch", "-q", str(other))

    assert repository.object_at(elsewhere, "b") == git(other, "rev-parse", "HEAD:b")


def test_the_files_are_those_that_git_lists(tmp_path):
    names = ["a.b", "a/b", "a/c/d e", "a-b/é", "a0", "same/b", "z/same/b"]
    tip = commit(init(tmp_path), dict.fromkeys(names, "x"), gitlinks={"a/sub": PINNED})
    trees = Repository(tmp_path).trees

    def listed(*paths):
        lines = git(tmp_path, "ls-tree", "-r", "-z", tip, *paths).split("\0")[:-1]
        rows = (line.replace("\t", " ").split(" ", 3) for line in lines)
        return [(path, (mode, id_)) for mode, _, id_, path in rows]

    assert [*trees.files(tip).items()] == listed()
    assert [*trees.files(tip, ["a/", "a0", "absent", "a.b/c"]).items()] == listed("a/", "a0")
    assert trees.subfolders(tip, "a") == ["c"]
    snapshot = Snapshot(Repository(tmp_path), tip)
    assert [snapshot.exists(path) for path in ("a/b", "a", "a/sub", "a/b/", "")] == [True] + [False] * 4
    assert snapshot.gitlink("a/sub") == PINNED


def test_a_name_cannot_ask_a_second_question(tmp_path):
    tip = commit(init(tmp_path), {"a": ""})
    repository = Repository(tmp_path)

    for name in ("none\ninfo HEAD", f"{tip} commit 12", "--all", ""):
        assert repository.commit_of(name) is None
    assert repository.head() == tip


def test_a_request_larger_than_a_pipe_is_answered(tmp_path):
    commit(init(tmp_path), {"large": b"x" * 300_000})
    absent = [f"HEAD:{'n' * 200}{number}" for number in range(1000)]

    assert Repository(tmp_path).objects.read(["HEAD:large", *absent]) == {"HEAD:large": b"x" * 300_000}


def test_a_reader_that_was_killed_is_replaced(tmp_path, never_idle):
    tip = commit(init(tmp_path), {"a": ""})
    repository = Repository(tmp_path)
    repository.head()
    (reader,) = readers_in(tmp_path)

    for process in (*reader.children(), reader):
        process.kill()

    assert [repository.head(), repository.head()] == [tip, tip]


def test_an_interrupted_answer_is_not_taken_for_the_next(tmp_path, monkeypatch):
    commit(init(tmp_path), {"a": "first", "b": "second"})
    repository = Repository(tmp_path)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cat_file, "read_answers", interrupt)
        repository.objects.read(["HEAD:a"])

    assert repository.objects.read(["HEAD:b"]) == {"HEAD:b": b"second"}


def test_an_idle_reader_lets_go_of_the_repository(tmp_path, monkeypatch):
    monkeypatch.setattr(cat_file, "IDLE_SECONDS", 0.01)
    tip = commit(init(tmp_path), {"a": ""})
    repository = Repository(tmp_path)
    repository.head()

    for _ in range(3000):
        if not readers_in(tmp_path):
            break
        time.sleep(0.01)

    assert readers_in(tmp_path) == []
    assert repository.head() == tip
