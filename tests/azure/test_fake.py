"""The fake is only worth something while it refuses what it does not know."""

import pytest
import requests

from tests.fakes.azure import FakeAzure


@pytest.mark.parametrize(
    ("method", "path", "body", "version"),
    [
        ("GET", "build/folders", None, "7.1"),
        ("GET", "build/definitions?colour=red", None, "7.1"),
        ("GET", "build/definitions", None, ""),
        ("POST", "build/builds", {"definition": {"id": 101}, "commit": "abc"}, "7.1"),
        ("POST", "build/builds", {"definition": {"id": "101"}}, "7.1"),
    ],
)
def test_an_unknown_call_parameter_or_field_fails_the_test(method, path, body, version):
    with pytest.raises(AssertionError, match="does not know"), FakeAzure() as azure:
        headers = {
            "Authorization": f"Bearer {azure.token}",
            "Accept": f"application/json;api-version={version}",
        }
        requests.request(method, f"{azure.organization}/Lotus/_apis/{path}", json=body, headers=headers)
