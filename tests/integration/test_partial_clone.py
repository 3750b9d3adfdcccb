"""A `blob:none` clone, as CI makes them, fetches the files that it lacks in few requests."""

import pytest

from orchestrator.git import Repository, Snapshot
from orchestrator.git.merging import merge
from tests.support import repos
from tests.support.git_trace import fetches, git_commands

PATHS = [f"onnxruntime/core/file{number}.cc" for number in range(6)]


def version(first="first", last="last"):
    return {path: f"{first}\n{path}\n2\n3\n4\n{last}\n" for path in PATHS}


def partial_clone(origin, folder):
    repos.git(origin, "config", "uploadpack.allowFilter", "true")
    repos.git(origin, "clone", "-q", "--filter=blob:none", origin.as_uri(), str(folder))
    return folder


@pytest.fixture
def side(tmp_path):
    """A commit of which the clone has no file."""
    origin = repos.init(tmp_path / "origin")
    repos.commit(origin, version())
    repos.git(origin, "switch", "-qc", "side")
    commit = repos.commit(origin, version(first="side"))
    repos.git(origin, "switch", "-q", "main")
    repos.commit(origin, version(last="main"))
    return Snapshot(Repository(partial_clone(origin, tmp_path / "clone")), commit)


def merged_files(side):
    merged = merge(side.repository, side.commit, side.repository.head())
    return Snapshot(side.repository, merged.tree).containing(["side"], "**")


@pytest.mark.parametrize(
    "read",
    [
        lambda side: side.read_many(PATHS),
        lambda side: side.read_up_to(100, PATHS),
        lambda side: side.containing(["side"], "**/*.cc"),
        merged_files,
    ],
)
def test_many_files_take_one_fetch(side, read):
    with git_commands() as commands:
        assert list(read(side)) == list(read(side)) == PATHS

    assert len(fetches(commands)) == 1


def test_a_file_above_the_limit_is_left_out(side):
    changed = side.with_changes({"small": b"1", "large": b"123"})

    assert changed.read_up_to(2, [*PATHS, "small", "large", "absent"]) == {"small": b"1"}


def test_a_run_behind_its_base_fetches_once(world, tmp_path):
    world.configure("Linux")
    repos.commit(world.repo, version())
    repos.git(world.repo, "push", "-q")
    world.start("--no-wait")
    repos.git(world.repo, "switch", "-q", "main")
    repos.commit(world.repo, version(last="main"))
    repos.git(world.repo, "push", "-q")
    clone = partial_clone(world.origin, tmp_path / "partial")

    with git_commands() as commands:
        outcome = world.start("--no-wait", repo=clone)

    assert outcome.json["base"]["behind"] == 1
    assert len(fetches(commands)) == 1
