"""Cancelled runs that are lost agents, time-outs, duplicates or a person's decision."""

from datetime import UTC, datetime, timedelta

import pytest

from orchestrator.pipelines.ledger import Attempt, PipelineRecord
from orchestrator.pipelines.model import Run, RunState
from tests.fakes.azure import disconnects, fails, is_cancelled, keeps_running, loses_agent, passes, times_out
from tests.integration.world import BRANCH, STFT_LOG, on_request, row

POLLS_TO_FINISH = 1


def test_only_what_the_service_cancelled_for_a_passing_fault_is_requeued(world):
    endings = {
        "Lost": disconnects(),
        "Retried": loses_agent().beside(passes().after(loses_agent())),
        "Slow": times_out(result="canceled").beside(fails(STFT_LOG)),
        "Stopped": is_cancelled().beside(disconnects()),
    }
    world.configure(*endings, top="max_requeues = 1", github=False)
    for name, ending in endings.items():
        world.azure.script(name, ending)
    world.azure.ran("Slow", "main", "a" * 40)

    for repo in (world.repo, None):
        outcome = world.start(repo=repo or world.fresh_clone(), expect=1)

        attempts = {build.name: build.attempts for build in world.azure.builds if build.branch == BRANCH}
        assert attempts == {"Lost": 2, "Retried": 2, "Slow": 1, "Stopped": 1}
        groups = {group["category"]: group for group in outcome.json["groups"]}
        assert groups.keys() == {"infrastructure", "timeout", "numeric-mismatch"}
        assert (groups["infrastructure"]["owner"], groups["numeric-mismatch"]["verdict"]) == (
            "infrastructure",
            "new",
        )
        assert "commit fixes" in outcome.stderr


def test_the_box_of_a_cancelled_pipeline_requeues_it(world):
    world.configure("Linux")
    world.azure.script("Linux", is_cancelled(), passes())
    world.start(expect=1)
    world.github.tick(world.github.issue, "Linux")

    assert world.start(expect=0).json["state"] == "green"


def test_a_workflow_is_rerun_for_a_lost_runner_but_not_after_a_person_cancelled_it(world):
    github = world.github
    world.first_run(azure=False, actions=True, expect=1)
    lost, stopped = (github.add_workflow_run(name, world.pushed, BRANCH, "cancelled") for name in "AB")
    for run in (lost, stopped):
        github.add_cancelled_job(run, "linux", "The hosted runner lost communication with the server.")
    github.cancel_as("tom", stopped)
    github.on_rerun = github.finish_workflow_run

    world.start(repo=world.fresh_clone(), expect=1)

    assert (lost.attempt, stopped.attempt) == (2, 1)


def test_what_the_tool_cancelled_is_not_read(running):
    running.configure("Linux", top="approval_check_seconds = 900")
    running.run("cancel", expect=0)
    running.run("status", expect=1)
    assert not running.azure.calls("get_timeline")


def test_a_cancelled_duplicate_uses_up_no_requeue_in_any_clone(world):
    azure = world.azure
    world.configure("Linux", top="max_requeues = 1", github=False)
    azure.script("Linux", keeps_running(), keeps_running())
    on_request(azure, "queue_build", lambda: azure.notice_push(BRANCH, world.pushed))
    azure.definition("Linux").triggers = [{"triggerType": "continuousIntegration"}]
    assert row(world.start("--no-wait", expect=0), "Linux")["attempts"] == 1
    azure.finish(azure.builds[0], loses_agent())

    outcome = world.start(repo=world.fresh_clone(), expect=0)

    assert [(build.result, build.attempts) for build in azure.builds] == [("succeeded", 2), ("canceled", 1)]
    assert row(outcome, "Linux")["attempts"] == 2


@pytest.mark.parametrize(
    ("runs", "attempts", "current"),
    [
        ([("failed", 0, 5), ("cancelled", 1, 9)], 1, "0"),
        ([("cancelled", 0, 2), ("failed", 1, 9)], 1, "1"),
        ([("cancelled", 0, 9), ("cancelled", 1, 2)], 1, "0"),
        ([("failed", 0, 5), ("cancelled", 6, 9)], 2, "1"),
        ([("failed", 0, 5), ("failed", 1, 9)], 2, "1"),
    ],
)
def test_a_cancelled_run_is_a_duplicate_only_beside_another(runs, attempts, current):
    at = [datetime(2026, 6, 11, tzinfo=UTC) + timedelta(minutes=minutes) for minutes in range(10)]
    record = PipelineRecord()
    for number, (state, start, end) in enumerate(runs):
        times = {"queued_at": at[start], "finished_at": at[end]}
        run = Run(id=str(number), pipeline_key="azure:1", commit="c", state=RunState(state), url="", **times)
        record.add(Attempt(run=run, seen_at=at[-1]))
    assert (record.attempt_count, record.current.run.id) == (attempts, current)
