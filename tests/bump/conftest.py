import pytest

from tests.bump.world import World


@pytest.fixture(scope="session")
def _template(tmp_path_factory):
    return World.build(tmp_path_factory.mktemp("template"))


@pytest.fixture
def full_world(_template, tmp_path):
    return _template.copy_to(tmp_path / "café world")


@pytest.fixture
def world(full_world):
    return full_world.without_archives()
