from orchestrator.git import Repository, Snapshot
from orchestrator.git.remote import Remote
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


def test_the_refs_are_read_once_each_time_the_lock_is_taken(tmp_path):
    repo = checkout(tmp_path / "runtime", "1" * 40)
    project = open_project(repo, "onnxruntime")
    for name in ("one", "two"):
        git(repo, "switch", "-q", "-c", name)
        with project.locked(), git_commands() as commands:
            assert (project.repository.current_branch(), project.base_branch) == (name, "main")
        assert len(commands) == 1


def test_the_remotes_settings_are_read_once_each_time_the_lock_is_taken(tmp_path):
    repo = checkout(tmp_path / "runtime", "1" * 40)
    project = open_project(repo, "onnxruntime")
    git(repo, "config", "remote.origin.partialCloneFilter", "blob:none")
    for name in ("one/fork", "another/fork"):
        git(repo, "remote", "set-url", "origin", f"https://git.example/{name}.git")
        with project.locked(), git_commands() as commands:
            remotes = [Remote(project.repository, "origin") for _ in range(2)]
            assert [remote.hosted_name for remote in remotes] == [name, name]
            assert remotes[0].fetches_from(name)
        assert len(commands) == 2
