import pytest

from orchestrator.services.github.client import GitHubClient
from tests.fakes.github import FakeGitHub


@pytest.fixture
def github(monkeypatch):
    with FakeGitHub() as fake:
        monkeypatch.setenv("GITHUB_TOKEN", fake.token())
        yield fake


@pytest.fixture
def client(github):
    return GitHubClient(github.config())
