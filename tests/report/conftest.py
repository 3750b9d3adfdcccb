import pytest

from tests.fakes.github import FakeGitHub
from tests.report.team import Team


@pytest.fixture
def github():
    with FakeGitHub() as fake:
        yield fake


@pytest.fixture
def team(github, monkeypatch):
    return Team(github, monkeypatch)
