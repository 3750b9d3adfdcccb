"""One build per pipeline, one pull request and one issue, whatever goes wrong."""

import random

import pytest

from orchestrator.integration import watch
from tests.fakes.azure import SIGN_IN_PAGE, fails, keeps_running, loses_agent, passes
from tests.fakes.server import Fault, Reply
from tests.integration.world import BRANCH, REF, STFT_LOG, exit_codes, on_request, states
from tests.support.repos import git

POLLS_TO_FINISH = 1
NAMES = ["Linux", "Windows", "Tests"]
FAULTS = [
    Fault(),
    Fault(after_effect=True),
    Fault(cut=True),
    Fault(Reply(b"<html>Bad gateway</html>", 502)),
    Fault(Reply(b"<html>Bad gateway</html>", 502), after_effect=True),
    Fault(Reply({"message": "Unavailable"}, 503)),
    Fault(Reply({"message": "Slow down"}, 429, {"Retry-After": "0"})),
]


@pytest.fixture
def three(world):
    world.configure("Linux", "Windows", ("Tests", "Linux"))
    world.azure.definition("Tests").trigger = False
    return world


@pytest.mark.parametrize("seed", range(6))
def test_a_seeded_schedule_of_faults_over_all_requests(three, seed):
    three.azure.script("Linux", loses_agent(), passes())
    three.azure.script("Windows", fails(STFT_LOG, tests={"test_dft": "Not equal to tolerance"}), passes())
    three.azure.list_lag, three.azure.retry_lag = seed % 2, seed % 3

    def schedule(service):
        def fault(request):
            chance = random.Random(f"{seed} {request.kind} {len(service.calls(request.kind))}")
            return chance.choice(FAULTS) if chance.random() < (0.5 if request.is_write else 0.25) else None

        return fault

    def until_it_gets_through(*words):
        return next(outcome for outcome in (three.run(*words) for _ in range(10)) if outcome.code != 3)

    three.azure.faults, three.github.faults = schedule(three.azure), schedule(three.github)

    assert states(until_it_gets_through(REF, "--yes")) == {
        "Linux": "passed",
        "Windows": "failed",
        "Tests": "passed",
    }
    assert until_it_gets_through("requeue", "--watch").json["state"] == "green"
    three.assert_one_of_everything(NAMES)
    assert {build.name: build.attempts for build in three.azure.builds} == {
        "Linux": 2,
        "Windows": 2,
        "Tests": 1,
    }
    assert len(three.github.issue.comments) == 2


@pytest.mark.parametrize(
    ("service", "kind"),
    [
        ("github", "create_pull"),
        ("azure", "queue_build"),
        ("github", "create_issue"),
        ("azure", "retry_stage"),
        ("azure", "run_pipeline"),
        ("github", "create_comment"),
    ],
)
def test_killed_as_a_write_takes_effect(three, service, kind):
    three.azure.script("Linux", loses_agent(), passes())
    on_request(getattr(three, service), kind, lambda: process.kill() or Fault(after_effect=True))
    process = three.spawn(REF, "--yes")
    assert exit_codes(process)[0] not in (None, 0, 1, 2, 3)

    three.start(expect=0)

    three.assert_one_of_everything(NAMES)
    assert three.azure.builds_of("Linux")[0].attempts == 2
    assert len(three.github.issue.comments) == 1


def test_two_runs_at_once_in_one_checkout(three):
    assert exit_codes(three.spawn(REF, "--yes"), three.spawn(REF, "--yes")) == [0, 0]

    three.assert_one_of_everything(NAMES)


def test_a_colleague_who_bumped_at_the_same_time_takes_the_pushed_commit(three, monkeypatch):
    colleague = three.fresh_clone()
    git(colleague, "config", "user.name", "Colleague")
    three.run("bump", REF, repo=colleague, expect=0)
    three.start(expect=0)
    monkeypatch.setenv("GITHUB_TOKEN", three.github.token("tom"))
    writes = len(three.github.writes)

    three.start(repo=colleague, expect=0)

    assert git(colleague, "rev-parse", "HEAD") == three.pushed
    three.assert_one_of_everything(NAMES)
    assert len(three.github.writes) == writes


def test_of_two_builds_queued_at_the_same_moment_the_later_is_cancelled(world):
    world.configure("Linux")
    world.azure.polls_to_finish = 3
    on_request(world.azure, "queue_build", lambda: world.azure.queue("Linux", BRANCH, world.pushed) and None)

    world.start(expect=0)

    assert [build.result for build in world.azure.builds] == ["succeeded", "canceled"]


@pytest.mark.parametrize(("reason", "result"), [("individualCI", "canceled"), ("manual", "succeeded")])
def test_a_late_triggers_duplicate_is_cancelled_and_a_persons_is_not(world, reason, result):
    world.configure("Linux")
    world.azure.polls_to_finish = 5
    world.start("--no-wait", expect=0)
    world.azure.queue("Linux", BRANCH, world.pushed, reason=reason)

    world.start(expect=0)

    assert [build.result for build in world.azure.builds] == ["succeeded", result]


def test_scheduled_runs_from_fresh_clones_continue_the_integration(three, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", three.github.token("github-actions[bot]"))
    three.azure.script("Linux", loses_agent(), passes())
    seen = []

    while seen[-1:] != ["green"] and len(seen) < 10:
        seen.append(three.start("--no-wait", repo=three.fresh_clone(), expect=0).json["state"])

    assert seen[0] == "running" and seen[-1] == "green"
    three.assert_one_of_everything(NAMES)
    assert len(three.github.issue.comments) == 1


def test_a_watch_outlives_an_outage(world):
    world.configure("Linux")
    world.azure.script("Linux", keeps_running())
    world.start("--no-wait", expect=0)

    def go_down():
        world.azure.fail("list_builds", Fault(), times=40)
        world.azure.finish("Linux")
        return Fault()

    on_request(world.azure, "list_builds", go_down, number=2)
    outcome = world.run("status", "--watch", expect=0)

    assert outcome.stderr.count("The watch goes on.") == 1
    world.assert_one_of_everything(["Linux"])


def test_a_service_that_never_takes_the_write_ends_in_exit_3(world, monkeypatch):
    monkeypatch.setattr(watch, "POLLS_FOR_A_LAST_WRITE", 0)
    monkeypatch.setattr(watch, "SHORTEST_PATIENCE_SECONDS", 0)
    world.configure("Linux")
    world.github.fail("create_issue", Fault(Reply(b"", 502)), times=1000)

    world.start(expect=3)

    assert [build.result for build in world.azure.builds] == ["succeeded"]


def test_a_sign_in_page_ends_the_watch_with_exit_3(world):
    world.configure("Linux")
    world.azure.script("Linux", fails(STFT_LOG))
    world.azure.fail("get_log", Fault(SIGN_IN_PAGE))

    assert "AZURE_DEVOPS_EXT_PAT" in world.start(expect=3).stderr
    assert world.start(expect=1).json["groups"][0]["tests"] == ["SignalOpsTest.STFTFloat"]


def test_ctrl_c_exits_130_and_the_next_run_resumes(world, monkeypatch):
    world.configure("Linux")
    world.azure.script("Linux", keeps_running())

    def press(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(watch, "sleep", press)
        world.start(expect=130)
    world.azure.finish("Linux")

    world.start(expect=0)
    world.assert_one_of_everything(["Linux"])


def test_a_poll_is_one_request_and_a_passing_build_is_never_read(world):
    names = [f"Packaging {number}" for number in range(30)]
    world.configure(*names, top="approval_check_seconds = 900")  # the default at real polls
    world.azure.polls_to_finish = 5

    world.start(expect=0)

    kinds = [request.kind for request in world.azure.requests]
    assert set(kinds[kinds.index("queue_build") :]) == {"queue_build", "list_builds"}
    assert kinds.count("list_builds") <= 3 + world.azure.polls_to_finish
