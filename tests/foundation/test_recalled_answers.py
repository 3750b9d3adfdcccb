from orchestrator.git import Repository, Snapshot
from tests.support.repos import commit, init


def test_an_answer_about_a_ref_is_never_kept(tmp_path):
    first = commit(init(tmp_path), {"a": ""})
    repository = Repository(tmp_path)
    assert (repository.head(), [*Snapshot(repository, "HEAD").entries]) == (first, ["a"])
    assert repository.is_ancestor("HEAD", first)

    second = commit(tmp_path, {"b": ""})

    assert (repository.head(), [*Snapshot(repository, "HEAD").entries]) == (second, ["a", "b"])
    assert not repository.is_ancestor("HEAD", first)
