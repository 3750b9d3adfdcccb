import pytest

from tests.bump.sample_project import SampleProject


@pytest.fixture(scope="session")
def _template(tmp_path_factory):
    return SampleProject.build(tmp_path_factory.mktemp("template"))


@pytest.fixture
def full_project(_template, tmp_path):
    return _template.copy_to(tmp_path / "café project")


@pytest.fixture
def project(full_project):
    return full_project.without_archives()
