import pytest

from tests.defer.sample import Sample
from tests.testdata.kept_builds import kept_builds  # noqa: F401


@pytest.fixture(scope="session")
def untouched(tmp_path_factory, _own_environment):
    return Sample.create(tmp_path_factory.mktemp("defer"))


@pytest.fixture
def sample(untouched, tmp_path):
    return untouched.copy(tmp_path)
