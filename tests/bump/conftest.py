import pytest

from tests.bump.sample_project import SampleProject


@pytest.fixture(scope="session")
def _full_template(tmp_path_factory):
    return SampleProject.build(tmp_path_factory.mktemp("template"))


@pytest.fixture(scope="session")
def project_template(_full_template, tmp_path_factory):
    return _full_template.copy_to(tmp_path_factory.mktemp("template") / "copy").without_archives()


@pytest.fixture
def full_project(_full_template, tmp_path):
    return _full_template.copy_to(tmp_path / "café project")


@pytest.fixture
def project(project_template, tmp_path):
    return project_template.copy_to(tmp_path / "café project")
