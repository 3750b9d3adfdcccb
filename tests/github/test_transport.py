import logging
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from orchestrator.errors import ServiceError
from orchestrator.services import retry
from orchestrator.services.github import replies
from orchestrator.services.retry import RefusedError, UnavailableError
from tests.fakes.github import FakeGitHub
from tests.fakes.github_shapes import error
from tests.fakes.server import Fault, Reply

BAD_GATEWAY = Reply(b"<html>Bad gateway</html>", 502)


@pytest.fixture
def waits(monkeypatch):
    """Every pause, of the tool or the SDK, without the waiting."""
    seconds = []
    monkeypatch.setattr(time, "sleep", lambda pause: pause and seconds.append(pause))
    return seconds


@pytest.mark.parametrize(
    "fault",
    [Fault(), Fault(BAD_GATEWAY), Fault(cut=True), Fault(Reply(b"<html>A proxy</html>")), Fault(Reply({}))],
    ids=["dropped", "502", "cut", "not JSON", "not an issue"],
)
def test_a_read_is_tried_again(github, client, fault):
    github.add_issue(body="text")
    github.fail("get_issue", fault, times=2)
    assert client.issues.get(1).body == "text"
    assert len(github.requests) == 3


def test_only_our_policy_retries_a_read(github, client):
    github.faults = lambda request: Fault(BAD_GATEWAY)
    with pytest.raises(UnavailableError, match="502"):
        client.issues.get(1)
    assert len(github.requests) == retry.ATTEMPTS


@pytest.mark.parametrize("reply", [None, BAD_GATEWAY])
def test_the_sdk_never_sends_a_write_again(github, client, reply):
    github.faults = lambda request: Fault(reply, after_effect=True)
    with pytest.raises(UnavailableError):
        client.issues.create("Title", "text")
    assert len(github.issues) == 1


def test_a_request_has_a_time_out(github, client, monkeypatch):
    monkeypatch.setenv("INTEGRATE_TIMEOUT_SECONDS", "0.5")
    github.fail("create_issue", Fault(Reply({}), stall_seconds=30))
    with pytest.raises(UnavailableError, match="Timeout"):
        client.issues.create("Title", "text")


def test_the_sdk_does_not_pause_between_requests(github, client, waits):
    for _ in range(3):
        client.issues.get(client.issues.create("Title", "text").number)
    assert waits == []


PRIMARY_LIMIT = {"X-RateLimit-Remaining": 0, "X-RateLimit-Limit": 5000}


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        (error(429, "Too many requests", **{"Retry-After": 7}), 7),
        (error(403, "Slow down", **{"Retry-After": 9}), 9),
        (error(403, "You have exceeded a secondary rate limit."), 60),
    ],
)
def test_a_rate_limit_is_waited_out(github, client, waits, reply, seconds):
    github.add_issue()
    github.fail("get_issue", Fault(reply))
    assert client.issues.get(1).number == 1
    assert waits == [seconds]


def test_a_limit_that_resets_in_an_hour_is_reported_instead_of_slept_through(github, client, waits):
    headers = {**PRIMARY_LIMIT, "X-RateLimit-Reset": int(time.time()) + 3600}
    github.fail("get_issue", Fault(error(403, "API rate limit exceeded", **headers)))
    with pytest.raises(UnavailableError, match="rate limit") as raised:
        client.issues.get(1)
    assert raised.value.retry_after > retry.LONGEST_WAIT_SECONDS
    assert waits == []


def test_the_reset_is_measured_on_the_servers_clock():
    headers = {
        "x-ratelimit-remaining": "0",
        "x-ratelimit-reset": "1000030",
        "date": formatdate(1e6, usegmt=True),
    }
    assert replies.failure(replies.Reply(403, headers, ""), "GET /", "GH_TOKEN", "").retry_after == 30


def test_a_refusal_gives_the_reasons_that_github_nests(github, client):
    with pytest.raises(RefusedError, match="Validation Failed: body is too long"):
        client.issues.create("Title", "x" * 70_000)


def test_a_long_title_is_cut_between_characters(github, client):
    client.issues.create("x" + "é" * 200, "text")
    assert github.issue.title == "x" + "é" * 127


def test_threads_get_their_own_replies(github, client):
    github.add_noise(160)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            issues = list(pool.map(client.issues.get, range(1, 161)))
    finally:
        sys.setswitchinterval(interval)
    assert [issue.number for issue in issues] == list(range(1, 161))


def test_telling_issues_from_pull_requests_costs_no_request(github, client):
    github.add_noise(10)
    assert sum(issue.is_pull for issue in next(client.issues.pages())) == 5
    assert len(github.requests) == 1


def test_absent_and_null_fields_are_tolerated(github, client):
    github.fail("get_issue", Fault(Reply({"number": 1, "body": None, "user": None})))
    issue = client.issues.get(1)
    assert (issue.body, issue.user.login, issue.is_closed) == ("", "", False)


def test_a_link_to_the_next_page_cannot_take_the_token_elsewhere(github, client):
    github.add_noise(101)
    with FakeGitHub() as elsewhere:
        link = {"Link": f'<{elsewhere.url}/repositories/1/issues?page=2>; rel="next"'}
        github.fail("list_issues", Fault(Reply([], headers=link)))
        assert [len(page) for page in client.issues.pages()] == [0, 1]
        assert elsewhere.requests == []


def test_a_write_follows_a_renamed_repository_but_not_to_another_server(github, client):
    def redirect(server):
        return Fault(
            Reply(status=307, headers={"Location": f"{server.url}/repos/{github.repository}/issues"})
        )

    github.fail("create_issue", redirect(github))
    assert client.issues.create("Title", "text").number == 1
    with FakeGitHub() as elsewhere:
        github.fail("create_issue", redirect(elsewhere))
        with pytest.raises(ServiceError, match="307"):
            client.issues.create("Title", "text")
        assert elsewhere.requests == []


def test_a_verbose_log_holds_no_token_and_no_reply(github, client, caplog):
    github.add_issue(body="private words")
    with caplog.at_level(logging.DEBUG):
        client.issues.get(1)
    assert "/issues/1" in caplog.text
    assert github.token() not in caplog.text
    assert "private words" not in caplog.text
