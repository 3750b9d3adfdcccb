"""Remotes, hooks and clones that git cannot use as they are. No host is contacted."""

import pytest

from orchestrator.errors import UsageError
from orchestrator.git import Repository
from orchestrator.git.remote import Remote
from orchestrator.upstream.source import Upstream
from tests.support.repos import git, init

HTTPS = "https://github.example/microsoft/onnxruntime"


def remote_with(folder, settings):
    repo = init(folder / "repo")
    for key, value in settings.items():
        git(repo, "config", key, value)
    return Remote(Repository(repo), "origin")


def check_named(outcome, name):
    return next(check for check in outcome.json["checks"] if check["name"] == name)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("work:maria/onnxruntime.git", "maria/onnxruntime"),
        ("git@github-work:/maria/onnxruntime", "maria/onnxruntime"),
        ("ssh://work/maria/onnxruntime.git", "maria/onnxruntime"),
        ("mine:onnxruntime", "maria/onnxruntime"),
        ("C:/clones/onnxruntime", None),
        ("clones/onnxruntime", None),
    ],
)
def test_the_repository_behind_an_alias_is_known(tmp_path, url, name):
    settings = {"remote.origin.url": url, "url.https://github.example/maria/.insteadOf": "mine:"}

    assert remote_with(tmp_path, settings).hosted_name == name


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"remote.origin.pushurl": "work:maria/onnxruntime"}, "remote.origin.pushurl"),
        ({"url.work:maria/.pushInsteadOf": "https://github.example/microsoft/"}, "pushInsteadOf"),
    ],
)
def test_pushes_that_go_to_a_fork_are_refused(tmp_path, settings, cause):
    with pytest.raises(UsageError, match=f"{cause}.* sends pushes to work:maria/onnxruntime"):
        remote_with(tmp_path, {"remote.origin.url": HTTPS, **settings}).require_one_repository()


def test_pushing_to_the_same_repository_over_ssh_is_fine(tmp_path):
    remote = remote_with(
        tmp_path, {"remote.origin.url": HTTPS, "url.work:.pushInsteadOf": "https://github.example/"}
    )

    remote.require_one_repository()

    assert remote.hosted_name == "microsoft/onnxruntime"


def test_a_pushurl_at_a_fork_is_named_before_anything_is_pushed(world, tmp_path):
    world.configure("Linux")
    fork = init(tmp_path / "fork.git", bare=True)
    git(world.repo, "config", "remote.origin.pushurl", str(fork))

    assert "remote.origin.pushurl" in world.start(expect=2).json["error"]["cause"]
    assert "remote.origin.pushurl" in check_named(world.run("doctor", expect=2), "Push access")["message"]
    assert (git(fork, "for-each-ref"), world.azure.builds) == ("", [])


def test_a_refusing_pre_push_hook_is_named(world, tmp_path):
    world.configure("Linux")
    hook = tmp_path / "pre-push"
    hook.write_bytes(b"#!/bin/sh\necho Run the linter\necho '[rejected] permission denied' >&2\nexit 1\n")
    hook.chmod(0o755)
    git(world.repo, "config", "core.hooksPath", str(tmp_path))

    in_doctor = check_named(world.run("doctor", expect=2), "Push access")["message"]
    for said in (in_doctor, world.start(expect=2).json["error"]["cause"]):
        assert "pre-push hook" in said and "Run the linter" in said
    assert not world.pushed


def test_an_upstream_of_another_user_is_named(world, monkeypatch):
    settings = world.repo.parent / "gitconfig"
    git(world.repo, "config", "--file", str(settings), "safe.directory", world.repo.as_posix())
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")

    error = world.start(expect=2).json["error"]

    assert "belongs to another user" in error["cause"] and "safe.directory" in error["next_step"]
    assert check_named(world.run("doctor", expect=2), "Upstream")["message"] == error["cause"]


def test_an_upstream_behind_an_ssh_alias_is_no_folder():
    assert not Upstream("work:onnx/onnx.git").is_local
