"""Rounds that go nowhere without a person: approvals, and workflows that never start."""

from datetime import UTC, datetime, timedelta

from orchestrator.pipelines.approvals import is_due
from orchestrator.pipelines.ledger import Attempt
from orchestrator.pipelines.model import Run, RunState
from tests.fakes.azure import waits_at
from tests.integration.world import BRANCH, lacking, row, states


def test_a_build_that_awaits_approval_ends_the_watch_once_the_rest_is_done(world):
    world.configure("Sign", ("Tests", "Sign"), "Linux", top="approval_check_seconds = 0")
    world.azure.script("Sign", waits_at())

    outcome = world.start(expect=1)

    assert outcome.json["state"] == "blocked" and not lacking(outcome.json["reason"], "Sign", "approval")
    assert states(outcome) == {"Sign": "running", "Tests": "waiting", "Linux": "passed"}
    assert f"approval: {row(outcome, 'Sign')['url']}" in outcome.stderr
    assert "Awaiting approval" in world.github.issue.body
    world.configure("Sign", ("Tests", "Sign"), "Linux")
    world.azure.builds_of("Sign")[0].queued = -(10**9)  # a fresh clone goes by the service's time
    assert (
        row(world.run("status", "--release", "1.12.0", repo=world.fresh_clone(), expect=1), "Sign")["note"]
        == "awaiting approval"
    )

    world.azure.approve("Sign")
    assert world.run("status", "--watch", expect=0).json["state"] == "green"


def test_a_long_build_is_seldom_asked_whether_it_awaits_approval():
    start, asked = datetime(2026, 6, 11, tzinfo=UTC), []
    run = Run(id="1", pipeline_key="azure:1", commit="c", state=RunState.RUNNING, url="")
    attempt = Attempt(run=run, seen_at=start, active_since=start)
    for minutes in range(241):
        if is_due(attempt, timedelta(minutes=15), now := start + timedelta(minutes=minutes)):
            attempt.approval_checked_at = now
            asked.append(minutes)
    assert asked == [15, 30, 60, 120, 180, 240]


def test_a_workflow_that_awaits_approval_needs_a_person_while_others_run(world):
    world.first_run(azure=False, actions=True, expect=1)
    world.github.add_workflow_run("Web CI", world.pushed, BRANCH, "action_required")
    other = world.github.add_workflow_run("Linux CI", world.pushed, BRANCH)
    assert world.run("status", expect=1).json["state"] == "running"

    world.github.finish_workflow_run(other)

    assert world.run("status", "--watch", expect=1).json["state"] == "blocked"
    assert "Web CI waits for" in world.github.issue.comments[-1].body


def test_a_fresh_clone_does_not_restart_the_wait_for_workflows(world, monkeypatch):
    yesterday = datetime.now(UTC) - timedelta(days=1)
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{yesterday.timestamp():.0f} +0000")
    world.configure(azure=False, actions=True, top="trigger_wait_seconds = 600")
    world.start("--no-wait", expect=0)
    assert world.start("--no-wait", repo=world.fresh_clone(), expect=0).json["state"] == "running"

    world.github.pulls[0].created_at = world.github.pulls[0].updated_at = yesterday
    world.start("--no-wait", repo=world.fresh_clone(), expect=1)

    assert "No workflow has run" in world.github.issue.body
