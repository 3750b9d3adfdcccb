import shutil
from copy import deepcopy
from functools import cache

import pytest

from tests.fakes.azure import keeps_running
from tests.integration.world import World, correct_paths, make_checkout, make_onnx, set_state, shared_services
from tests.support.disks import copy_folder
from tests.support.repos import git


@pytest.fixture(scope="session")
def shared_onnx(tmp_path_factory):
    return make_onnx(tmp_path_factory.mktemp("upstream") / "onnx")


@cache
def _beginning(onnx):
    """The checkout that every world copies, and the stages that tests have reached from it."""
    return make_checkout(onnx.parent / "checkout" / "runtime é", onnx), {}


@pytest.fixture
def world(request, tmp_path, shared_onnx, monkeypatch):
    """Builds end at once, which saves a poll. A module about runs in progress sets `POLLS_TO_FINISH`."""
    checkout, saved = _beginning(shared_onnx)
    copy_folder(checkout.parent, tmp_path)
    correct_paths(tmp_path / checkout.name, checkout.parent)
    for fake, first_state in shared_services():
        fake.drop_connections()
        set_state(fake, deepcopy(first_state))
    azure, github = (fake for fake, _ in shared_services())
    azure.polls_to_finish = getattr(request.module, "POLLS_TO_FINISH", 0)
    monkeypatch.setenv("AZURE_DEVOPS_EXT_PAT", azure.token)
    monkeypatch.setenv("GITHUB_TOKEN", github.token())
    yield World(shared_onnx, tmp_path / checkout.name, azure, github, saved=saved)
    assert not azure.unknown + github.unknown, "the fakes do not know these calls"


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
    world.reach(_start_a_long_build)
    return world


def _start_a_long_build(world):
    world.configure("Linux")
    world.azure.script("Linux", keeps_running())
    world.start("--no-wait", expect=0)
