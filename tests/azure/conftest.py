import pytest

from tests.fakes.azure import FakeAzure


@pytest.fixture
def azure(monkeypatch):
    with FakeAzure() as fake:
        monkeypatch.setenv("AZURE_DEVOPS_EXT_PAT", fake.token)
        yield fake
