"""Each gets one message, its exit code, and nothing changed."""

import pytest

from orchestrator.cli.commands import run
from tests.integration.world import BRANCH, REF, REQUIREMENTS
from tests.support import repos
from tests.support.cli import integrate


@pytest.fixture
def refused(world):
    world.configure("Linux")

    def refused(code, *words):
        before = (
            repos.git(world.repo, "for-each-ref"),
            repos.git(world.repo, "status", "--porcelain", "--branch"),
        )
        outcome = world.run(*words, expect=code)
        assert (
            repos.git(world.repo, "for-each-ref"),
            repos.git(world.repo, "status", "--porcelain", "--branch"),
        ) == before
        assert not world.pushed and not world.azure.writes and not world.github.writes
        assert outcome.json["error"]["next_step"] in outcome.stderr
        return outcome.stderr

    return refused


def test_an_unknown_ref_offers_the_nearest_release_branch(refused):
    assert "Did you mean rel-1.12.0" in refused(2, "rel-1.12.7", "--yes")


def test_a_misspelt_command_is_not_taken_for_a_ref(refused):
    assert "Did you mean 'status'?" in refused(2, "stauts")


def test_modified_tracked_files_are_refused(world, refused):
    (world.repo / REQUIREMENTS).write_text("mine\n", encoding="utf-8")

    assert REQUIREMENTS in refused(2, REF, "--yes")


def test_a_wrong_config_key_offers_the_nearest(world, refused):
    world.configure("Linux", top="max_requeus = 1")

    assert "Did you mean 'max_requeues'?" in refused(2, REF, "--yes")


def test_a_pipeline_that_does_not_exist_stops_all_before_the_push(world, refused):
    world.configure("Linux", tail='[[pipeline]]\nname = "Linx"\n')

    assert "'Linx'" in refused(2, REF, "--yes")


def test_a_downgrade_names_the_flag(world, refused):
    newer = repos.git(world.onnx, "rev-parse", "v1.14.0")
    repos.commit(world.repo, {}, "Take 1.14", {repos.SUBMODULE: newer})

    assert "--allow-downgrade" in refused(2, REF, "--yes")
    assert world.start("--allow-downgrade", expect=0).json["state"] == "green"


def test_with_no_terminal_it_does_not_go_ahead_unasked(refused):
    assert "Pass --yes" in refused(2, REF)


@pytest.mark.parametrize(("answer", "code"), [(True, 0), (False, 130)])
def test_on_a_terminal_it_asks(world, monkeypatch, answer, code):
    world.configure("Linux")
    monkeypatch.setattr(run, "has_terminal", lambda: True)
    monkeypatch.setattr(run.typer, "confirm", lambda *_, **__: answer)

    world.run(REF, expect=code)

    assert bool(world.pushed) == bool(repos.git(world.repo, "branch", "--list", BRANCH)) == answer


@pytest.mark.parametrize("variable", ["AZURE_DEVOPS_EXT_PAT", "GITHUB_TOKEN"])
def test_a_missing_or_refused_token_is_named_and_never_shown(refused, monkeypatch, variable):
    monkeypatch.setenv(variable, "an-expired-token")
    said = refused(3, REF, "--yes", "--verbose")
    assert variable in said
    assert "an-expired-token" not in said

    monkeypatch.delenv(variable)
    assert variable in refused(3, REF, "--yes")


def test_an_unreachable_remote(world, refused):
    repos.git(world.repo, "remote", "set-url", "origin", str(world.repo.parent / "gone.git"))

    assert "gone.git" in refused(3, REF, "--yes")


def test_the_default_branch_is_never_committed_on(world, refused):
    world.configure("Linux", top=f'base = "{BRANCH}"')

    assert "never commits there" in refused(2, REF, "--yes")


def test_requeue_of_an_unknown_name_offers_the_nearest(world):
    world.first_run("Linux")

    assert "Did you mean 'Linux'?" in world.run("requeue", "Linx", expect=2).stderr


def test_a_folder_that_is_no_known_project(tmp_path):
    assert "not in a git checkout" in integrate(REF, expect=2).stderr
    repos.commit(repos.init(tmp_path), {"README": "other"})
    assert "no known project (onnx-mlir, onnxruntime)" in integrate(REF, expect=2).stderr


def test_an_issue_that_does_not_exist(refused):
    assert "999" in refused(2, REF, "--yes", "--issue", "999")


def test_a_wrong_name_for_requeue_pushes_nothing(running):
    before = running.pushed
    repos.commit(running.repo, {"a.cc": ""})

    running.run("requeue", "Linus", expect=2)

    assert running.pushed == before
