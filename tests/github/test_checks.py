"""What others report on the pull request's commit, read through the real SDK."""

import pytest

from orchestrator.integration.pull_checks import read_checks
from orchestrator.services.github.client import GitHubClient
from tests.fakes.github_checks import ACTIONS_APP, AZURE_APP
from tests.fakes.github_shapes import error
from tests.fakes.server import Fault

COMMIT, OLDER, MERGE = "c" * 40, "a" * 40, "e" * 40
BRANCH = "integrate/onnx-1.12.0"


@pytest.fixture
def read(github):
    pull = github.add_issue(head=f"microsoft:{BRANCH}", base="main", head_commit=COMMIT, draft=True)

    def read(**fields):
        vars(pull).update(fields)
        client = GitHubClient(github.config())
        return read_checks(client, client.pulls.get(pull.number), COMMIT)

    return read


def open_checks(found):
    assert found.unknown is None
    return [(check.name, check.state, check.required) for check in found.checks if check.is_open]


def workflow(github, name, job_conclusion, conclusion=None, **fields):
    run = github.add_workflow_run(name, COMMIT, BRANCH, conclusion or job_conclusion, **fields)
    github.add_job(run, "build", conclusion=job_conclusion)


def test_a_draft_that_awaits_review_and_has_no_checks_has_nothing_open(read):
    found = read()
    assert (found.checks, found.unknown, found.head, found.must_catch_up) == ((), None, COMMIT, False)


@pytest.mark.parametrize(
    ("reported", "state"),
    [
        ("success", "passed"),
        ("pending", "running"),
        ("failure", "failed"),
        ("error", "failed"),
        ("new", "failed"),
    ],
)
def test_the_latest_status_of_the_commit_counts(github, read, reported, state):
    github.set_status(OLDER, "Jenkins s390x", "failure")
    github.set_status(COMMIT, "Jenkins amd64", "success")
    github.set_status(COMMIT, "Jenkins amd64", reported)

    [check] = read().checks

    assert (check.name, check.state, check.is_open) == ("Jenkins amd64", state, state != "passed")
    assert check.url.startswith("https://ci.example/")


@pytest.mark.parametrize(
    ("conclusion", "state", "is_open"),
    [
        ("success", "passed", False),
        (None, "running", True),
        ("failure", "failed", True),
        ("timed_out", "failed", True),
        ("action_required", "failed", True),
        ("cancelled", "cancelled", True),
        ("skipped", "cancelled", False),
        ("neutral", "cancelled", False),
    ],
)
def test_a_check_run(github, read, conclusion, state, is_open):
    github.add_check_run(COMMIT, "Windows", conclusion)
    assert [(check.state, check.is_open) for check in read().checks] == [(state, is_open)]


def test_a_red_check_on_a_later_page_counts(github, read):
    github.page_limit = 2
    github.add_check_run(COMMIT, "first", "failure")
    for number in range(5):
        github.add_check_run(COMMIT, f"run {number}", "success")
        github.set_status(COMMIT, f"status {number}", "success" if number < 4 else "failure")

    assert [name for name, *_ in open_checks(read())] == ["first", "status 4"]


@pytest.mark.parametrize("how", ["protect", "require_in_ruleset"])
def test_a_required_check_is_open_until_it_reports(github, read, how):
    getattr(github, how)("license/cla", "Windows")
    getattr(github, how)("Elsewhere", branch="release")
    github.add_rule("pull_request", {"required_approving_review_count": 1})
    github.set_status(OLDER, "license/cla", "success")
    github.add_check_run(COMMIT, "Windows", "success")

    assert open_checks(read()) == [("license/cla", "waiting", True)]
    github.set_status(COMMIT, "license/cla", "success")
    assert [(check.state, check.required) for check in read().checks] == [("passed", True)] * 2
    assert open_checks(read(base="release")) == [("Elsewhere", "waiting", True)]


@pytest.mark.parametrize("how", ["protect", "require_in_ruleset"])
def test_another_apps_check_of_that_name_is_not_the_required_one(github, read, how):
    getattr(github, how)("Windows", app=AZURE_APP)
    github.add_check_run(COMMIT, "Windows", "success", app=ACTIONS_APP)

    assert open_checks(read()) == [("Windows", "waiting", True)]


def test_a_required_status_may_be_on_the_merge_for_testing(github, read):
    github.protect("Jenkins")
    github.set_status(MERGE, "Jenkins", "success")

    assert open_checks(read(merge_commit=MERGE)) == []
    assert open_checks(read(mergeable_state="unknown")) == [("Jenkins", "waiting", True)]
    assert open_checks(read(mergeable_state=None, head_commit=OLDER)) == [("Jenkins", "waiting", True)]


def test_a_workflow_that_a_ruleset_requires(github, read):
    path = ".github/workflows/policy.yml"
    github.add_rule("workflows", {"workflows": [{"path": path, "repository_id": 1}]})

    assert open_checks(read()) == [(path, "waiting", True)]
    github.add_workflow_run("Policy", COMMIT, BRANCH, "success")
    assert open_checks(read()) == []


def test_a_job_gives_way_only_to_a_later_result_of_the_same_workflow(github, read):
    workflow(github, "Linux", "failure")
    workflow(github, "Windows", "success")
    workflow(github, "Linux", "success", event="push")
    workflow(github, "Linux", "skipped", "success")
    assert open_checks(read()) == [("build", "failed", False)]

    workflow(github, "Linux", "success")
    assert open_checks(read()) == []


def test_the_job_that_the_tool_runs_in_is_left_out(github, read, monkeypatch):
    run = github.add_workflow_run("Integrate", COMMIT, BRANCH)
    github.add_job(run, conclusion=None)
    monkeypatch.setenv("GITHUB_RUN_ID", str(run.id))

    assert read().checks == ()


@pytest.mark.parametrize(
    ("route", "permission"),
    [
        ("get_combined_status", "statuses: read"),
        ("list_check_runs", "checks: read"),
        ("get_branch", "contents: read"),
        ("list_branch_rules", "metadata: read"),
    ],
)
def test_what_the_token_may_not_read_is_unknown(github, read, route, permission):
    github.accounts["maria"].denied = (route,)
    assert permission in read().unknown


def test_a_server_or_plan_without_rulesets_requires_nothing(github, read):
    refusal = error(403, "Upgrade to GitHub Pro or make this repository public to enable this feature.")
    github.fail("list_branch_rules", Fault(refusal))
    assert open_checks(read()) == []

    github.rulesets = None
    assert open_checks(read()) == []
