"""What the SDK gets wrong by default, and the tokens."""

import base64
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from azure.core.credentials import AccessToken
from azure.core.exceptions import ClientAuthenticationError

from orchestrator.errors import CredentialError, UsageError
from orchestrator.redaction import redact
from orchestrator.services import retry
from orchestrator.services.azure import credentials, sdk
from orchestrator.services.retry import RefusedError, UnavailableError
from tests.azure.helpers import (
    BAD_GATEWAY,
    CUT,
    DROPPED,
    RATE_LIMITED,
    REVISION,
    finished,
    one_pipeline,
    runner_for,
)
from tests.fakes.azure import SIGN_IN_PAGE, FakeAzure, fails
from tests.fakes.server import Fault, Reply

PAT = "AZURE_DEVOPS_EXT_PAT"
READ_FAULTS = {
    "dropped": DROPPED,
    "cut": CUT,
    "502": Fault(BAD_GATEWAY),
    "503 with JSON": Fault(Reply({"message": "busy"}, 503)),
    "408": Fault(Reply(None, 408)),
    "429": Fault(RATE_LIMITED),
    "no JSON": Fault(Reply(b"{", headers={"Content-Type": "application/json"})),
    "no list": Fault(Reply({"count": 0})),
    "a proxy's page": Fault(Reply(b"<html>Down for repairs</html>", 200, {"Content-Type": "text/html"})),
}
REFUSALS = {
    "203": SIGN_IN_PAGE,
    "200 sign-in page": Reply(SIGN_IN_PAGE.body, 200, SIGN_IN_PAGE.headers),
    "401": Reply(None, 401),
    "401 with JSON": FakeAzure.bad_token_reply,
    "403": Reply({"message": "TF215106: Access denied."}, 403),
    "302 to sign in": Reply(None, 302, {"Location": "/_signin"}),
}


@pytest.mark.parametrize("kind", ["list_locations", "list_definitions"])
@pytest.mark.parametrize("fault", READ_FAULTS)
def test_only_our_policy_retries_a_read(azure, kind, fault):
    runner = runner_for(azure)
    azure.fail(kind, READ_FAULTS[fault], times=retry.ATTEMPTS + 1)
    with pytest.raises(UnavailableError):
        runner.definitions.check_access()
    assert len(azure.calls(kind)) == retry.ATTEMPTS
    assert runner.definitions.check_access() == PAT


def test_json_may_start_with_a_byte_order_mark(azure):
    body = '{"value": [{"id": 1, "name": "Équipe", "process": {}}]}'.encode("utf-8-sig")
    azure.fail(
        "list_definitions", Fault(Reply(body, 200, {"Content-Type": "application/json; charset=utf-8"}))
    )
    assert runner_for(azure, "équipe").pipelines(None)[0].key == "azure:1"


def test_a_request_has_a_time_out(azure, monkeypatch):
    monkeypatch.setenv("INTEGRATE_TIMEOUT_SECONDS", "0.05")
    azure.faults = lambda request: Fault(stall_seconds=30)
    with pytest.raises(UnavailableError, match=r"no reply within 0\.05 s"):
        runner_for(azure).definitions.check_access()


@pytest.mark.parametrize("status", [200, 429])
def test_retry_after_is_honoured(azure, monkeypatch, status):
    runner, pipeline = one_pipeline(azure)
    pauses = []
    monkeypatch.setattr("time.sleep", pauses.append)
    azure.fail("list_builds", Fault(Reply({"value": []}, status, {"Retry-After": 100})))
    runner.list_runs([pipeline], REVISION)
    runner.list_runs([pipeline], REVISION)
    assert 50 < max(pauses) <= 100


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_bad_token_is_named_although_a_good_one_worked_before(azure, monkeypatch, refusal):
    azure.bad_token_reply = REFUSALS[refusal]
    runner_for(azure).definitions.check_access()
    monkeypatch.setenv(PAT, "an-expired-token")
    mark = len(azure.requests)
    with pytest.raises(CredentialError, match=rf"{PAT}.*vso\.build") as caught:
        runner_for(azure).definitions.check_access()
    assert "an-expired-token" not in str(caught.value)
    assert len(azure.requests) == mark + 1


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_retry_with_a_refused_token_is_a_credential_error(azure, refusal):
    runner, _, run = finished(azure, fails())
    azure.fail("retry_stage", Fault(REFUSALS[refusal]))
    with pytest.raises(CredentialError):
        runner.retry(run)


def test_a_token_that_cannot_queue_gets_an_error_naming_the_scope(azure):
    azure.scopes = ["vso.build"]
    runner, pipeline = one_pipeline(azure)
    with pytest.raises(CredentialError, match=r'vso\.build_execute and the "Queue builds" permission'):
        runner.start(pipeline, REVISION, (), None)


@pytest.mark.parametrize("status", [301, 302, 307])
@pytest.mark.parametrize("kind", ["list_definitions", "queue_build"])
def test_no_redirect_is_followed(azure, status, kind):
    with FakeAzure() as elsewhere:
        azure.fail(kind, Fault(Reply(None, status, {"Location": elsewhere.organization})))
        with pytest.raises(RefusedError, match="tokens follow no redirect"):
            runner, pipeline = one_pipeline(azure)
            runner.start(pipeline, REVISION, (), None)
    assert elsewhere.requests == []


def test_plain_http_is_only_for_loopback():
    with pytest.raises(UsageError, match="https or loopback"):
        sdk.Connection("http://tfs.invalid/collection", credentials.FixedToken(PAT, "Basic", "unused"))


def test_plain_http_goes_through_no_proxy(azure, monkeypatch):
    with FakeAzure() as proxy:
        monkeypatch.delenv("NO_PROXY")
        monkeypatch.delenv("no_proxy", raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        runner_for(azure).definitions.check_access()
    assert proxy.requests == []


def test_an_older_server_gets_its_own_api_version(azure):
    azure.api_version = "6.0"
    assert finished(azure)[2].state == "passed"


def test_the_sdk_is_imported_late_and_keeps_no_cache(azure, tmp_path):
    script = f"""
import sys
from orchestrator.config import Config
from orchestrator.pipelines.azure.runner import AzureRunner
table = {{"organization": "{azure.organization}", "project": "Lotus"}}
runner = AzureRunner(Config.model_validate({{"azure": table}}), repository=None)
assert not {{"azure.devops", "azure.identity", "msrest"}} & sys.modules.keys()
runner.definitions.check_access()
"""
    environment = {**os.environ, "AZURE_DEVOPS_CACHE_DIR": str(tmp_path / "cache"), "TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert list(tmp_path.iterdir()) == []


def test_the_personal_token_comes_first_and_is_masked_in_both_forms(azure, monkeypatch):
    monkeypatch.setenv(PAT, f' "{azure.token}"\r\n')
    monkeypatch.setenv("SYSTEM_ACCESSTOKEN", "the-jobs-token")
    assert runner_for(azure).definitions.check_access() == PAT
    encoded = base64.b64encode(f":{azure.token}".encode()).decode()
    assert redact(f"{azure.token} {encoded}") == "*** ***"


@pytest.mark.parametrize("unset", ["", "$(AzurePat)"])
def test_a_job_token_is_sent_as_a_bearer_token(azure, monkeypatch, unset):
    monkeypatch.setenv(PAT, unset)
    monkeypatch.setenv("SYSTEM_ACCESSTOKEN", azure.token)
    assert runner_for(azure).definitions.check_access() == "SYSTEM_ACCESSTOKEN"
    assert azure.requests[-1].headers["Authorization"] == f"Bearer {azure.token}"


def test_a_mangled_token_is_not_sent(azure, monkeypatch):
    monkeypatch.setenv(PAT, "first half\nsecond half")
    with pytest.raises(CredentialError, match=f"{PAT} holds a space"):
        runner_for(azure).definitions.check_access()
    assert azure.requests == []


def test_with_no_token_and_no_az_all_three_ways_are_named(azure, monkeypatch, tmp_path):
    monkeypatch.delenv(PAT)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CredentialError, match=f"{PAT}.*SYSTEM_ACCESSTOKEN.*az login"):
        runner_for(azure).definitions.check_access()
    assert azure.requests == []


@pytest.fixture
def az(azure, monkeypatch):
    """A login whose tokens last an hour, on a clock that the test moves."""
    login = SimpleNamespace(now=0, issued=0, failure=None)

    def get_token(_self, scope):
        assert scope.startswith("499b84ac-")
        if login.failure:
            raise ClientAuthenticationError(login.failure)
        login.issued += 1
        azure.token = f"entra-token-{login.issued}"
        return AccessToken(azure.token, login.now + 3600)

    monkeypatch.delenv(PAT)
    monkeypatch.setattr("azure.identity.AzureCliCredential.get_token", get_token)
    monkeypatch.setattr(credentials, "time", SimpleNamespace(time=lambda: login.now))
    return login


def test_an_entra_token_is_renewed_before_it_expires(azure, az):
    runner = runner_for(azure)
    for az.now, issued in ((0, 1), (3000, 1), (3500, 2), (3600, 2)):
        assert (runner.definitions.check_access(), az.issued) == ("the `az` login", issued)
    assert redact("entra-token-2") == "***"


def test_a_revoked_entra_token_is_replaced_and_queues_once(azure, az):
    runner, pipeline = one_pipeline(azure)
    azure.token = "revoked"
    runner.start(pipeline, REVISION, (), None)
    assert (az.issued, len(azure.builds)) == (2, 1)


def test_renewal_survives_an_outage_but_fails_on_an_expired_login(azure, az):
    runner = runner_for(azure)
    runner.definitions.check_access()
    az.now, az.failure = 3500, "ERROR: Max retries exceeded: the name could not be resolved"
    runner.definitions.check_access()
    az.now = 3700
    with pytest.raises(UnavailableError, match="could not renew"):
        runner.definitions.check_access()
    az.failure = "ERROR: The token has expired.\nTo sign in again, run: az login"
    with pytest.raises(CredentialError, match="login has ended"):
        runner.definitions.check_access()
    az.failure = None
    assert (runner.definitions.check_access(), az.issued) == ("the `az` login", 2)
