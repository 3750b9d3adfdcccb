from orchestrator.git import Repository, Snapshot
from orchestrator.project import open_project
from tests.support.git_trace import git_commands
from tests.support.repos import checkout, commit, git, init


def test_an_answer_about_a_ref_is_never_kept(tmp_path):
    first = commit(init(tmp_path), {"a": ""})
    repository = Repository(tmp_path)
    assert (repository.head(), [*Snapshot(repository, "HEAD").entries]) == (first, ["a"])
    assert repository.is_ancestor("HEAD", first)

    second = commit(tmp_path, {"b": ""})

    assert (repository.head(), [*Snapshot(repository, "HEAD").entries]) == (second, ["a", "b"])
    assert not repository.is_ancestor("HEAD", first)


def test_an_object_is_read_once_unless_a_ref_names_it(tmp_path):
    first = commit(init(tmp_path), {"a": "old"})
    repository, fixed = Repository(tmp_path), f"{first}:a"
    assert repository.read_objects([fixed, "HEAD:a", "HEAD:b"]) == {fixed: b"old", "HEAD:a": b"old"}

    commit(tmp_path, {"a": "new", "b": "added"})

    with git_commands() as commands:
        assert repository.read_objects([fixed]) == {fixed: b"old"}
    assert commands == []
    assert list(repository.read_objects(["HEAD:a", fixed, "HEAD:b"]).values()) == [b"new", b"old", b"added"]


def test_the_refs_are_read_once_each_time_the_lock_is_taken(tmp_path):
    repo = checkout(tmp_path / "runtime", "1" * 40)
    project = open_project(repo, "onnxruntime")
    for name in ("one", "two"):
        git(repo, "switch", "-q", "-c", name)
        with project.locked(), git_commands() as commands:
            assert (project.repository.current_branch(), project.base_branch) == (name, "main")
        assert len(commands) == 1


def test_a_path_is_remembered_as_absent_only_from_a_commit_that_is_there(tmp_path):
    repo, other = init(tmp_path / "repo"), init(tmp_path / "other")
    here, elsewhere = commit(repo, {"a": ""}), commit(other, {"b": ""})
    repository = Repository(repo)
    assert [repository.object_at(revision, "b") for revision in (here, elsewhere, "HEAD")] == [None] * 3

    git(repo, "fetch", "-q", str(other))
    commit(repo, {"b": ""})

    with git_commands() as commands:
        assert repository.object_at(here, "b") is None
    assert commands == []
    empty_file = git(repo, "rev-parse", "HEAD:b")
    assert repository.object_at(elsewhere, "b") == repository.object_at("HEAD", "b") == empty_file
