import pytest

from orchestrator.git import Repository
from tests.support.repos import commit, git, init


@pytest.mark.parametrize("ignore", ["none", "all"])
def test_a_submodule_counts_only_once_its_new_commit_is_staged(tmp_path, ignore):
    inner = init(tmp_path / "sub")
    pinned = commit(inner, {"a": ""})
    modules = f'[submodule "sub"]\n\tpath = sub\n\turl = ./sub\n\tignore = {ignore}\n'
    commit(init(tmp_path), {".gitmodules": modules}, gitlinks={"sub": pinned, "absent": pinned})
    (tmp_path / "absent").rmdir()
    moved = commit(inner, {"a": "moved"})
    (inner / "a").write_bytes(b"edited")
    assert Repository(tmp_path).modified_paths() == []

    git(tmp_path, "update-index", "--cacheinfo", f"160000,{moved},sub")

    assert Repository(tmp_path).modified_paths() == ["sub"]


def test_each_kind_of_edit_to_a_tracked_file_counts(tmp_path):
    names = ["in conflict", "is deleted", "is edited", "is renamed"]
    commit(init(tmp_path), dict.fromkeys([*names, "same"], "old\n"))
    git(tmp_path, "switch", "-q", "-c", "other")
    commit(tmp_path, {"in conflict": "theirs\n"})
    git(tmp_path, "switch", "-q", "main")
    commit(tmp_path, {"in conflict": "ours\n"})
    git(tmp_path, "read-tree", "-m", "main^", "main", "other")
    git(tmp_path, "config", "status.branch", "true")
    git(tmp_path, "mv", "is renamed", "new name")
    (tmp_path / "is deleted").unlink()
    (tmp_path / "is edited").write_bytes(b"edited\n")
    (tmp_path / "untracked").touch()

    assert Repository(tmp_path).modified_paths() == [*names, "new name"]
