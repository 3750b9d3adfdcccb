import subprocess
import sys

import pytest

from orchestrator.errors import CredentialError, UsageError
from orchestrator.redaction import redact
from orchestrator.services.github import credentials
from orchestrator.services.github.client import GitHubClient
from tests.fakes.github import FakeGitHub
from tests.fakes.github_shapes import ACTIONS_BOT, error
from tests.fakes.server import Fault, Reply


@pytest.fixture
def gh(monkeypatch):
    """Stands in for the gh program, which knows the tokens in the returned dict by host."""
    logins = {}

    def run(command, **_):
        assert command[1:4] == ["auth", "token", "--hostname"]
        token = logins.get(command[4])
        return subprocess.CompletedProcess(command, 0 if token else 1, f"{token or ''}\n")

    monkeypatch.setattr(credentials.shutil, "which", lambda name: name)
    monkeypatch.setattr(credentials.subprocess, "run", run)
    return logins


def test_the_token_comes_from_the_variables_in_order_then_from_gh(github, gh, monkeypatch):
    def source():
        return GitHubClient(github.config()).check_access()

    monkeypatch.setenv("GH_TOKEN", f" {github.token('tom')}\r\n")
    gh[github.url.removeprefix("http://")] = github.token("priya")
    assert source() == "GITHUB_TOKEN"
    monkeypatch.setenv("GITHUB_TOKEN", "")
    assert source() == "GH_TOKEN"
    monkeypatch.delenv("GH_TOKEN")
    assert source() == "the gh login"
    assert redact(github.token("priya")) == "***"
    assert github.writes == []


@pytest.mark.parametrize(
    ("api_url", "host"),
    [
        ("https://api.github.com", "github.com"),
        ("https://api.acme.ghe.com", "acme.ghe.com"),
        ("https://api.acme.example/api/v3", "api.acme.example"),
    ],
)
def test_gh_is_asked_only_for_the_configured_hosts_token(gh, api_url, host):
    gh[host] = "token-of-that-host"
    assert credentials.find_token(api_url).value == "token-of-that-host"
    assert "token-of" not in repr(credentials.find_token(api_url))


def test_a_missing_token_is_found_without_a_request(github, client, gh, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    with pytest.raises(CredentialError, match="Set GITHUB_TOKEN or GH_TOKEN"):
        client.check_access()
    assert github.requests == []


@pytest.mark.parametrize("token", ["an-expired-secret", "secret\nsecond-line", "secret\u201d"])
def test_a_bad_token_is_named_by_its_variable_and_never_shown(github, client, monkeypatch, token):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    with pytest.raises(CredentialError, match="from GITHUB_TOKEN") as raised:
        client.check_access()
    assert "secret" not in str(raised.value)
    assert len(github.requests) <= 1


def test_a_sign_in_page_is_a_credential_error(github, client):
    github.fail("get_repository", Fault(Reply(b"<html>Sign in</html>", 203)))
    with pytest.raises(CredentialError):
        client.check_access()


def test_the_token_of_actions_passes_although_it_has_no_user(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", github.token(ACTIONS_BOT))
    client = GitHubClient(github.config(actions=True))
    assert client.check_access() == "GITHUB_TOKEN"
    assert client.login is None


@pytest.mark.parametrize(
    ("scopes", "private", "actions", "lacks"),
    [
        ("", False, False, "public_repo"),
        ("gist, read:org, repo:status", False, False, "public_repo"),
        ("public_repo", True, False, "repo"),
        ("public_repo", False, True, "repo"),
    ],
)
def test_the_error_names_the_scope_that_a_classic_token_lacks(github, scopes, private, actions, lacks):
    github.accounts["maria"].scopes = scopes
    github.settings["private"] = private
    with pytest.raises(CredentialError, match=f"lacks the scope '{lacks}'"):
        GitHubClient(github.config(actions=actions)).check_access()


def test_an_apps_token_is_not_judged_by_an_empty_list_of_scopes(github, monkeypatch):
    monkeypatch.setattr(github, "token", lambda login="maria": f"ghu_{login}")
    monkeypatch.setenv("GITHUB_TOKEN", github.token())
    github.accounts["maria"].scopes = ""
    assert GitHubClient(github.config()).check_access() == "GITHUB_TOKEN"


@pytest.mark.parametrize(
    ("call", "permission"),
    [("list_issues", "issues"), ("list_pulls", "pull-requests"), ("list_workflow_runs", "actions")],
)
def test_the_error_names_the_permission_that_a_fine_grained_token_lacks(github, call, permission):
    github.accounts["maria"].denied = (call,)
    with pytest.raises(CredentialError, match=f"'{permission}: read'"):
        GitHubClient(github.config(actions=True)).check_access()


def test_single_sign_on_is_explained(github, client):
    refusal = error(
        403, "Resource protected by organization SAML enforcement.", **{"X-GitHub-SSO": "required"}
    )
    github.fail("get_repository", Fault(refusal))
    with pytest.raises(CredentialError, match="single sign-on"):
        client.check_access()


def test_a_repository_that_the_token_cannot_see_is_an_error(github):
    config = github.config().model_copy(update={"repository": "microsoft/secret"})
    with pytest.raises(CredentialError, match="cannot see microsoft/secret"):
        GitHubClient(config).check_access()


@pytest.mark.parametrize(
    ("setting", "words"), [({"has_issues": False}, "turned off"), ({"archived": True}, "archived")]
)
def test_a_repository_that_cannot_take_an_issue_is_an_error(github, client, setting, words):
    github.settings.update(setting)
    with pytest.raises(UsageError, match=words):
        client.check_access()


def test_an_enterprise_server_keeps_its_prefix_on_every_page(monkeypatch):
    with FakeGitHub(prefix="/api/v3") as github:
        monkeypatch.setenv("GITHUB_TOKEN", github.token())
        github.add_noise(150)
        assert [len(page) for page in GitHubClient(github.config()).issues.pages()] == [100, 50]


def test_the_sdk_is_not_imported_before_the_first_request():
    code = "import sys, orchestrator.report.issue; sys.exit('github' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
