import pytest

from orchestrator.git import GitError, Repository
from tests.support.repos import init


def test_a_failed_command_is_named_and_not_the_option_before_it(tmp_path):
    with pytest.raises(GitError, match="`git ls-tree` failed"):
        Repository(init(tmp_path)).run("--literal-pathspecs", "ls-tree", "missing")
