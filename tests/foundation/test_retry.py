import time

import pytest

from orchestrator.errors import CredentialError
from orchestrator.services import retry
from orchestrator.services.retry import UnavailableError


@pytest.fixture
def pauses(monkeypatch):
    slept = []
    monkeypatch.setenv("INTEGRATE_RETRY_SECONDS", "1")
    monkeypatch.setattr(time, "sleep", slept.append)
    return slept


def scripted(calls, name, *answers):
    left = list(answers)

    def call():
        calls.append(name)
        if isinstance(answer := left.pop(0) if len(left) > 1 else left[0], Exception):
            raise answer
        return answer

    return call


def test_a_read_backs_off_with_jitter_and_then_gives_up(pauses):
    with pytest.raises(UnavailableError):
        retry.read(scripted([], "read", UnavailableError("Down.")))

    assert [int(pause) for pause in pauses] == [1, 2, 4, 8, 16]
    assert len({pause % 1 for pause in pauses}) > 1


def test_retry_after_is_honoured(pauses):
    assert retry.read(scripted([], "read", UnavailableError("Busy.", retry_after=90), "answer")) == "answer"
    assert pauses == [90]


@pytest.mark.parametrize("error", [CredentialError("No."), UnavailableError("Busy.", retry_after=3600)])
def test_an_error_that_a_short_wait_cannot_fix_is_raised_at_once(pauses, error):
    with pytest.raises(type(error)):
        retry.read(scripted([], "read", error))

    assert not pauses


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (["build"], "send look"),
        ([None, None, "build"], "send look look look"),
        ([None], "send look look look send"),
        ([UnavailableError("Down."), "build"], "send look look"),
    ],
)
def test_a_write_is_sent_again_only_after_look_ups_found_nothing(pauses, found, expected):
    calls = []
    send = scripted(calls, "send", UnavailableError("No reply."), "build")

    assert retry.write_once(send, scripted(calls, "look", *found)) == "build"
    assert " ".join(calls) == expected


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("soon", None)]
)
def test_retry_after_is_parsed_as_seconds_or_as_a_date(header, seconds):
    assert retry.parse_retry_after(header) == seconds
