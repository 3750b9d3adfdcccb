"""Tokens that may read, but not make every write."""

import re

import pytest

from orchestrator.integration import rights
from orchestrator.services.github.client import GitHubClient
from tests.azure import conftest as azure_fixtures
from tests.azure.helpers import runner_for
from tests.fakes.azure import keeps_running, loses_agent
from tests.fakes.azure_state import CONFIGURE, QUEUE, STOP
from tests.fakes.server import Fault, Reply
from tests.github import conftest as github_fixtures
from tests.integration.world import BRANCH, REF, STFT_LOG, row, states
from tests.support import repos

azure, github = azure_fixtures.azure, github_fixtures.github


def test_a_pipeline_that_may_not_be_queued_holds_up_nothing_else(world):
    world.configure("Linux", ("Tests", "Linux"), "Signing")
    world.azure.lacks, world.azure.definition("Signing").denied = ["Security"], [QUEUE]

    outcome = world.start(expect=3)

    assert "Could not check" in outcome.stderr
    assert "TF215106" in outcome.json["error"]["cause"]
    assert len(world.azure.calls("queue_build")) == 2
    assert "TF215106" in world.github.issue.body
    status = world.run("status", expect=1)
    assert states(status) == {"Linux": "passed", "Tests": "passed", "Signing": "failed"}
    assert [group["owner"] for group in status.json["groups"]] == ["infrastructure"]
    world.start("--no-wait", repo=world.fresh_clone(), expect=3)

    world.azure.definition("Signing").denied = []
    world.run("status", "--watch", expect=0)
    world.assert_one_of_everything(["Linux", "Tests", "Signing"])


def test_a_refused_retry_cancel_and_rerun_are_each_published_before_exit_3(world):
    azure, github = world.azure, world.github
    world.configure("Linux", "Mac", "Windows", actions=True)
    azure.default_outcome = keeps_running()
    world.start("--no-wait", expect=0)
    azure.definition("Linux").denied, azure.definition("Mac").denied = [QUEUE], [STOP]
    azure.finish("Linux", loses_agent())
    github.add_workflow_run("Web CI", world.pushed, BRANCH, "failure", log=STFT_LOG)
    github.accounts["maria"].denied = ("rerun_failed_jobs",)

    assert "1 other write was refused" in world.run("requeue", expect=3).json["error"]["cause"]
    assert github.issue.body.count("could not be queued") == 2
    assert "An agent was lost" in github.issue.body

    assert "Stop builds" in world.run("cancel", expect=3).json["error"]["next_step"]
    assert {build.name: build.result for build in azure.builds} == {
        "Linux": "failed",
        "Mac": None,
        "Windows": "canceled",
    }
    assert "could not be cancelled" in github.issue.body
    azure.finish("Mac")
    assert row(world.run("status"), "Mac")["note"] == ""


def test_a_pull_request_that_may_not_be_opened_holds_up_neither_the_runs_nor_the_issue(world):
    world.configure("Linux")
    world.github.accounts["maria"].denied = ("create_pull",)

    assert "pull-requests: write" in world.start(expect=3).json["error"]["next_step"]

    assert "1 passed" in world.github.issue.body
    assert len(world.github.calls("create_pull")) == 1


def test_a_missing_permission_is_found_before_the_first_push(world):
    world.configure("Linux", "Signing")
    world.azure.definition("Signing").denied = [QUEUE]

    assert "permission on Signing" in world.start(expect=3).json["error"]["cause"]
    assert not (world.pushed or world.azure.writes or world.github.writes)

    world.run("bump", REF, expect=0)
    assert "production service" in world.run("queue", expect=3).stderr
    assert [build.name for build in world.azure.builds] == ["Linux"]


def test_doctor_and_the_plan_warn_of_what_the_pipelines_would_do(world):
    repos.commit(world.repo, {"ci/linux.yml": "pr: none\n", "ci/other.yml": "trigger: none\n"})
    world.configure("Linux")
    world.azure.add("Other")

    checks = world.run("doctor", expect=0).json["checks"]

    warnings = {check["name"]: check["message"] for check in checks if check["status"] == "warning"}
    assert warnings["Push triggers"].endswith(": Linux.")
    assert warnings["Pull request triggers"].endswith(": Other.")
    assert warnings["Before you queue"] in " ".join(world.run(REF, "--dry-run", expect=0).stderr.split())


def test_each_permission_is_asked_for_each_pipeline_in_its_folder(azure):
    for number in range(30):
        azure.add(
            f"P{number}",
            folder="\\Plugin\\GPU, CUDA",
            denied={3: [STOP], 25: [QUEUE, CONFIGURE]}.get(number, []),
        )
    runner = runner_for(azure, *({"name": f"P{number}", "parameters": {"a": "b"}} for number in range(30)))

    checks = rights.on_azure(runner.definitions)

    assert [
        (check.status, check.message.split('"')[1], re.findall(r"P\d+", check.message)) for check in checks
    ] == [
        ("failed", "Queue builds", ["P25"]),
        ("warning", "Stop builds", ["P3"]),
        ("warning", "Edit queue build configuration", ["P25"]),
    ]
    assert not azure.writes


@pytest.mark.parametrize(
    "reply", [Reply(None, 401), Reply(None, 404), Reply({"value": []}), Reply({"value": [{}]})]
)
def test_permissions_that_cannot_be_read_are_neither_missing_nor_granted(azure, reply):
    azure.add("Linux")
    azure.fail("has_permissions", Fault(reply), times=9)

    (check,) = rights.on_azure(runner_for(azure, "Linux").definitions)

    assert (check.status, check.message[:15]) == ("warning", "Could not check")


@pytest.mark.parametrize(
    ("login", "pushed_to", "status", "words"),
    [
        ("maria", None, "ok", "may write"),
        ("mallory", None, "failed", "no write access"),
        ("mallory", "mallory/onnxruntime", "warning", "no write access"),
        ("github-actions[bot]", None, "warning", "Could not check"),
        ("tom", None, "warning", "actions: write"),
    ],
)
def test_github_tells_a_persons_role_and_a_classic_tokens_scopes(
    github, monkeypatch, login, pushed_to, status, words
):
    github.accounts["tom"].scopes = None
    monkeypatch.setenv("GITHUB_TOKEN", github.token(login))

    (check,) = rights.on_github(GitHubClient(github.config(actions=True)), pushed_to)

    assert check.status == status
    assert words in check.message


def test_a_token_that_cannot_read_the_checks_is_told_before_the_push(github, monkeypatch):
    github.accounts["tom"].scopes, github.accounts["tom"].denied = None, ("list_check_runs",)
    monkeypatch.setenv("GITHUB_TOKEN", github.token("tom"))

    check, _ = rights.on_github(GitHubClient(github.config()), None)

    assert check.status == "warning" and "lacks checks: read," in check.message
