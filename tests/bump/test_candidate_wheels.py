"""`onnx==` pins while the submodule is at a release candidate."""

import sys

import pytest

from orchestrator.upstream.cases import installing
from tests.bump.sample_project import REQUIREMENTS, todo_ids
from tests.support.repos import commit, git
from tests.support.wheels import open_index


@pytest.fixture
def publish(tmp_path, monkeypatch):
    return open_index(tmp_path, monkeypatch)


def fail_to_reach_the_index(monkeypatch):
    """Returns the list of the attempts."""
    attempts = []

    def offline(version):
        attempts.append(version)
        return [sys.executable, "-c", "raise SystemExit('Retrying (Retry(total=0))')"]

    monkeypatch.setattr(installing, "_installer", offline)
    return attempts


def test_pins_follow_each_candidate_that_is_published_and_then_the_tag(project, publish):
    publish("onnx", "1.16.0rc1", {})
    project.release("1.16.0rc1", tag=False)
    assert todo_ids(project.bump()) == []
    assert "onnx==1.16.0rc1;" in project.read(REQUIREMENTS)

    project.release("1.16.0rc2", tag=False)
    assert todo_ids(project.bump()) == ["pins-await-release"]
    assert "onnx==1.16.0rc1;" in project.read(REQUIREMENTS)

    publish("onnx", "1.16.0rc2", {})
    assert project.bump()["changed"] == [REQUIREMENTS]
    assert "onnx==1.16.0rc2;" in project.read(REQUIREMENTS)

    project.release()
    project.bump()
    assert "onnx==1.16.0;" in project.read(REQUIREMENTS)


def test_nothing_asks_the_index_once_the_bump_has_found_the_wheel(project, publish, monkeypatch, tmp_path):
    publish("onnx", "1.16.0rc1", {})
    project.release("1.16.0rc1", tag=False)
    project.bump()
    assert "Onnx-Wheel: 1.16.0rc1" in git(project.repo, "log", "-1", "--format=%B").splitlines()
    monkeypatch.setenv("INTEGRATE_CACHE_DIR", str(tmp_path / "other-machine"))
    attempts, branch, gained = (
        fail_to_reach_the_index(monkeypatch),
        "integrate/onnx-1.16.0",
        "tools/ci_build/github/requirements.txt",
    )

    check = project.run("check", "--json").json
    assert not [it for it in (*check["problems"], *check["warnings"]) if it["path"] == REQUIREMENTS]
    again = project.bump()
    assert (again["changed"], todo_ids(again)) == ([], [])

    git(project.repo, "switch", "-q", "main")
    commit(project.repo, {gained: "onnx==1.15.0\n"})
    git(project.repo, "switch", "-q", branch)
    git(project.repo, "merge", "-q", "--no-edit", "main")
    project.bump()
    assert project.read(gained) == "onnx==1.16.0rc1\n"
    assert not attempts


def test_pins_stay_if_the_index_cannot_be_asked(project, monkeypatch):
    project.release("1.16.0rc3", tag=False)
    fail_to_reach_the_index(monkeypatch)

    bump = project.run("bump", "rel-1.16.0", "--json")

    assert todo_ids(bump.json) == ["pins-await-release"]
    assert "cannot be asked" in bump.stderr
    assert "onnx==1.15.0;" in project.read(REQUIREMENTS)


def test_a_playbook_can_keep_the_pins_until_the_tag(project, publish):
    publish("onnx", "1.16.0rc1", {})
    project.release("1.16.0rc1", tag=False)
    project.bump("rel-1.16.0", *project.playbook('[bump]\nuntagged = "keep"\n'))
    assert "onnx==1.15.0;" in project.read(REQUIREMENTS)
