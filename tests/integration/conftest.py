import shutil

import pytest

from tests.fakes.azure import FakeAzure, keeps_running
from tests.fakes.github import FakeGitHub
from tests.integration.world import World, make_checkout, make_onnx
from tests.support.repos import git


@pytest.fixture(scope="session")
def shared_onnx(tmp_path_factory):
    return make_onnx(tmp_path_factory.mktemp("upstream") / "onnx")


@pytest.fixture
def world(tmp_path, shared_onnx, monkeypatch):
    with FakeAzure() as azure, FakeGitHub() as github:
        monkeypatch.setenv("AZURE_DEVOPS_EXT_PAT", azure.token)
        monkeypatch.setenv("GITHUB_TOKEN", github.token())
        yield World(shared_onnx, make_checkout(tmp_path / "runtime é", shared_onnx), azure, github)


@pytest.fixture
def moving_onnx(world, tmp_path):
    """An onnx of this test's own, on its release branch, which has no tag yet."""
    world.onnx = shutil.copytree(world.onnx, tmp_path / "onnx")
    git(world.onnx, "switch", "-q", "rel-1.12.0")
    git(world.onnx, "tag", "-d", "v1.12.0")
    return world.onnx


@pytest.fixture
def running(world):
    """An integration whose one pipeline is queued and does not end."""
    world.configure("Linux")
    world.azure.script("Linux", keeps_running())
    world.start("--no-wait", expect=0)
    return world
