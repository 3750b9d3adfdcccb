"""Decisions and the follow-up issue, as they were first stored. The samples never change."""

from datetime import UTC, datetime
from pathlib import Path

from orchestrator.branch import Commit
from orchestrator.config import OwnersConfig
from orchestrator.decide.history import acceptances_in, decided_in
from orchestrator.decide.left_over import LeftOver
from orchestrator.integration.accepted import fingerprint
from orchestrator.report.closing import Closing, follow_up_number
from orchestrator.report.follow_up import FollowUp
from orchestrator.triage.model import Failure


def text(name):
    return (Path(__file__).parent / "v2" / name).read_text(encoding="utf-8")


def commit(name):
    return Commit(name, (), "Maria", datetime.now(UTC), text(f"{name}-message.txt"))


def test_an_acceptance_still_covers_its_failures_until_it_is_undone():
    error = "graph.cc:99: 'OpSetID' was not declared"
    failures = [
        Failure(test="test_dft", category="numeric-mismatch", step="x64 / Test", signature="DFT"),
        Failure(category="build-error", step="x64 / Build", signature="OpSetID", message=error),
    ]

    [acceptance] = acceptances_in([commit("accept")], "1.2.0")

    assert acceptance.failures == tuple(map(fingerprint, failures))
    assert (acceptance.key, acceptance.by, acceptance.why) == ("azure:7", "Maria", "Broken on main [skip ci]")
    assert acceptances_in([commit("accept"), commit("unaccept")], "1.2.0") == []


def test_a_choice():
    assert [(it.id, it.choice, it.by) for it in decided_in(commit("skip"))] == [
        ("tests-Mod-28", "skip", "Maria")
    ]
    assert not commit("skip").reads_as_mechanical


def test_the_follow_up_issue_is_found_again():
    closing = Closing(release="1.2.0", project="ONNX Runtime", days=1)
    left = LeftOver(onnx_commit="0123456789abcdef0123456789abcdef01234567")

    assert FollowUp(closing, left, OwnersConfig()).is_in(text("follow-up.txt"))
    assert follow_up_number(text("closed-issue.txt"), "1.2.0") == 3
