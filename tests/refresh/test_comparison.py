"""How a commit stands to the base, in every kind of clone."""

from dataclasses import replace

import pytest

from orchestrator.config import Config
from orchestrator.git import Repository
from orchestrator.git.commands import GitResult
from orchestrator.project import open_project
from orchestrator.refresh.compare import compare_with_base
from orchestrator.refresh.model import BaseStatus
from tests.bump.sample_project import DEPS, REQUIREMENTS
from tests.refresh.helpers import on_main, refresh
from tests.support.repos import SUBMODULE, git

BRANCH = "integrate/onnx-1.16.0"
NEXT_TO_THE_PIN = {DEPS: ("c" * 40, "e" * 40)}
OTHER = "tools/ci_build/github/windows/python/requirements.txt"


def compared(sample, folder=None, **config):
    project = open_project(sample.repo, upstream=str(sample.onnx))
    project = replace(project, config=Config.model_validate(config))
    return compare_with_base(project, project.branch("1.16.0"), sample.head, folder)


def cloned(sample, *options):
    git(sample.repo, "push", "-q", "origin", BRANCH)
    origin, clone = sample.repo.with_name("runtime.origin.git"), sample.repo.with_name("clone")
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(origin, "clone", "-q", f"--branch={BRANCH}", *options, origin.as_uri(), str(clone))
    return replace(sample, repo=clone)


def test_conflicts_and_old_pins_are_found_and_a_moved_file_is_neither(project):
    assert compared(project) == BaseStatus(branch="main", behind=0)
    old_text = git(project.repo, "show", f"main:{REQUIREMENTS}") + "\n"
    on_main(project, {REQUIREMENTS: None, OTHER: old_text})
    assert compared(project) == BaseStatus(branch="main", behind=1)
    new_file = OTHER.replace("windows", "mac")
    on_main(project, {**NEXT_TO_THE_PIN, new_file: "onnx==1.15.0\n"})

    assert compared(project) == BaseStatus(branch="main", behind=2, conflicts=(DEPS,), old_pins=(new_file,))
    assert git(project.repo, "status", "--porcelain") == ""


def test_two_moves_of_the_submodule_conflict_also_where_it_is_checked_out(project):
    on_main(project, {}, {SUBMODULE: project.release("1.17.0")})
    git(project.repo, "clone", "-q", str(project.onnx), SUBMODULE)

    assert compared(project).conflicts == (SUBMODULE,)


def test_the_same_pair_of_commits_is_merged_once_and_an_old_git_is_named(project, tmp_path, monkeypatch):
    on_main(project, NEXT_TO_THE_PIN)
    first, attempt = compared(project, tmp_path), Repository.attempt
    old_git = {"merge-tree": GitResult(129, b"", "usage"), "version": GitResult(0, b"git version 2.34.1", "")}
    monkeypatch.setattr(Repository, "attempt", lambda *it, **keys: old_git.get(it[1]) or attempt(*it, **keys))

    assert compared(project, tmp_path) == first
    on_main(project, {"notes.txt": "two\n"})
    status = compared(project, tmp_path)
    assert status.behind == 2
    assert "git 2.38" in status.unknown
    assert [task.kind for task in status.tasks()] == ["base-unknown"]
    assert "2.34" in refresh(project, expect=2)["error"]["cause"]


def test_with_no_remote_the_local_base_counts(project):
    on_main(project, NEXT_TO_THE_PIN)
    git(project.repo, "remote", "remove", "origin")

    assert compared(project).conflicts == (DEPS,)
    assert "no branch trunk" in compared(project, base="trunk").unknown
    assert refresh(project)["settled"] == [DEPS]


def test_a_shallow_clone_cannot_tell_until_a_refresh_fetches_the_history(project):
    on_main(project, NEXT_TO_THE_PIN)
    clone = cloned(project, "--depth=1", "--no-single-branch")

    assert "--unshallow" in compared(clone).unknown
    assert refresh(clone)["settled"] == [DEPS]


def test_a_partial_clone_that_cannot_fetch_does_not_guess(project, tmp_path):
    on_main(project, NEXT_TO_THE_PIN)
    clone = cloned(project, "--filter=blob:none")
    url = git(clone.repo, "remote", "get-url", "origin")
    git(clone.repo, "remote", "set-url", "origin", (tmp_path / "gone").as_uri())
    assert compared(clone, tmp_path).unknown

    git(clone.repo, "remote", "set-url", "origin", url)
    assert compared(clone, tmp_path).conflicts == (DEPS,)


def test_a_fork_is_compared_with_the_original(project):
    before = git(project.repo, "rev-parse", "main")
    main = on_main(project, NEXT_TO_THE_PIN)
    git(project.repo, "remote", "set-url", "origin", "https://example.invalid/me/runtime")
    git(project.repo, "update-ref", "refs/remotes/origin/main", before)
    github = {"repository": "them/runtime"}
    assert "is a fork" in compared(project, github=github).unknown

    git(project.repo, "remote", "add", "theirs", "https://example.invalid/them/runtime.git")
    git(project.repo, "update-ref", "refs/remotes/theirs/main", main)
    assert compared(project, github=github).conflicts == (DEPS,)


@pytest.mark.parametrize(
    ("counts", "words"),
    [((0, 9, 10, 99), ""), ((100, 499), "100 or more commits behind")],
)
def test_the_issue_gives_the_distance_in_round_numbers(counts, words):
    assert {BaseStatus(branch="main", behind=it).distance(roughly=True) for it in counts} == {words}
