import pytest

from tests.docs.sample_release import make_onnx, make_world
from tests.fakes.azure import FakeAzure
from tests.fakes.github import FakeGitHub


def pytest_addoption(parser):
    parser.addoption("--update-docs", action="store_true", help="Write the manual's generated blocks again.")


@pytest.fixture
def updating(request):
    # pytest knows the option only when this folder is named on its command line.
    return request.config.getoption("--update-docs", default=False)


@pytest.fixture(scope="session")
def sample_onnx(tmp_path_factory):
    return make_onnx(tmp_path_factory.mktemp("upstream") / "onnx")


@pytest.fixture
def release(tmp_path, sample_onnx, monkeypatch):
    """The world of the worked release, with the checkout as the current folder."""
    with FakeAzure() as azure, FakeGitHub() as github:
        monkeypatch.setenv("AZURE_DEVOPS_EXT_PAT", azure.token)
        monkeypatch.setenv("GITHUB_TOKEN", github.token())
        world = make_world(tmp_path / "onnxruntime", sample_onnx, azure, github)
        monkeypatch.chdir(world.repo)
        yield world
