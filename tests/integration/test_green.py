"""A round is green only when each thing that is expected of the commit has its evidence."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.fakes.azure_outcomes import fails, is_skipped, passes
from tests.fakes.server import Fault, Reply
from tests.integration.world import BRANCH, REF, REQUIREMENTS, STFT_LOG, lacking, row, states
from tests.support.repos import commit, git

STAGES = ("Prepare", "Build", "Test", "Publish")
WORKFLOW_FILE = ".github/workflows/linux-ci.yml"


def status(world, **keywords):
    return world.run("status", "--release", REF, **keywords).json


def in_every_clone(world):
    """The status, which a fresh clone must share."""
    here, fresh = status(world), status(world, repo=world.fresh_clone())
    for key in ("state", "reason", "pipelines", "groups", "changes"):
        assert fresh[key] == here[key]
    return here


def ran(world, name, conclusion=None, **fields):
    return world.github.add_workflow_run(name, world.pushed, BRANCH, conclusion, **fields)


def push(world, files):
    commit(world.repo, files)
    git(world.repo, "push", "-q", "origin", BRANCH)


@pytest.fixture
def actions(world):
    world.first_run(azure=False, actions=True, expect=1)
    return world


def test_a_quick_workflow_does_not_end_the_wait_for_the_others(world):
    world.configure(azure=False, actions=True, top="trigger_wait_seconds = 600")
    world.start("--no-wait", expect=0)
    labeler = ran(world, "Labeler", "success")
    early = in_every_clone(world)
    assert (early["state"], early["ready"]) == ("running", False)

    # A comment changes the pull request, and does not restart the wait.
    labeler.created_at = world.github.pulls[0].created_at = datetime.now(UTC) - timedelta(hours=1)
    assert status(world, repo=world.fresh_clone())["state"] == "green"


def test_a_failure_outlasts_commits_that_do_not_start_its_workflow(actions):
    failed = ran(actions, "Linux CI", "failure", log=STFT_LOG)
    for number in range(2):
        push(actions, {"README.md": str(number)})
        ran(actions, "Docs", "success")
        status(actions)

    found = in_every_clone(actions)
    assert (found["state"], len(found["changes"]["not_known_yet"])) == ("blocked", 1)
    assert failed.commit[:10] in found["reason"]

    ran(actions, "Linux CI", "skipped")
    assert status(actions)["state"] == "blocked"

    ran(actions, "Linux CI", "success")
    found = status(actions)
    assert (found["state"], len(found["changes"]["fixed"])) == ("green", 1)


def test_a_failure_outlasts_an_amended_commit_and_one_that_starts_nothing(actions):
    ran(actions, "Linux CI", "failure", log=STFT_LOG, created_at=datetime.now(UTC) - timedelta(hours=1))
    push(actions, {"README.md": "new"})
    assert len(in_every_clone(actions)["changes"]["not_known_yet"]) == 1

    git(actions.repo, "reset", "-q", "--hard", "HEAD^")
    git(actions.repo, "commit", "-q", "--amend", "--no-edit", "--date=2020-01-01T00:00:00Z")
    git(actions.repo, "push", "-qf", "origin", BRANCH)
    ran(actions, "Docs", "success")
    assert status(actions, repo=actions.fresh_clone())["state"] == "blocked"


def test_a_workflows_run_is_not_superseded_by_a_commit_that_does_not_start_it(actions):
    build, docs = ran(actions, "Linux CI"), ran(actions, "Docs")
    push(actions, {"README.md": "new"})
    ran(actions, "Docs", "success")

    assert actions.start("--no-wait", expect=0).json["state"] == "running"
    assert (build.conclusion, docs.conclusion) == (None, "cancelled")

    actions.github.finish_workflow_run(build)
    assert in_every_clone(actions)["state"] == "green"


def test_a_workflow_without_a_filter_is_expected_until_its_file_is_removed(actions):
    push(actions, {WORKFLOW_FILE: "on: [pull_request]\n"})
    ran(actions, "Linux CI", "success")
    push(actions, {"README.md": "new"})
    ran(actions, "Labeler", "success", event="pull_request_target")
    assert status(actions)["state"] == "blocked"

    git(actions.repo, "rm", "-q", WORKFLOW_FILE)
    push(actions, {"README.md": "newer"})
    ran(actions, "Labeler", "success", event="pull_request_target")
    assert status(actions)["state"] == "green"


def push_to_the_base(world, files=None, *, remove=()):
    clone = world.fresh_clone()
    git(clone, "switch", "-q", "main")
    if remove:
        git(clone, "rm", "-q", *remove)
    commit(clone, {"news.txt": str(len(world.clones)), **(files or {})})
    git(clone, "push", "-q")


def test_a_workflow_that_is_disabled_or_gone_from_the_merge_is_waived_and_shown(world):
    files = {name: f".github/workflows/{name.lower()}.yml" for name in ("Disabled", "Gone", "Filter", "Base")}
    commit(world.repo, {files[name]: "on: [pull_request]\n" for name in ("Disabled", "Gone", "Filter")})
    git(world.repo, "push", "-q")
    world.configure(azure=False, actions=True)
    world.start(expect=1)
    push_to_the_base(world, {files["Base"]: "on: [pull_request]\n"})
    for name in files:
        ran(world, name, "success" if name == "Filter" else "failure", log=STFT_LOG)
    push(world, {"README.md": "new"})
    ran(world, "Docs", "success")
    assert [*states(world.run("report", expect=1)).values()].count("waiting") == 4
    assert "disable" in world.github.issue.body

    world.github.disabled_workflows.add(files["Disabled"])
    filtered = {files["Filter"]: "on: {pull_request: {paths: [a]}}\n"}
    push_to_the_base(world, filtered, remove=(files["Gone"], files["Base"]))
    found = world.run("report", expect=0).json

    evidence = {row["expected"].split()[0]: row["evidence"] for row in found["expected"]}
    assert found["state"] == "green" and "disabled" in evidence["Disabled"] and "passed" in evidence["Filter"]
    assert all("removed" in evidence[name] and "failed" in evidence[name] for name in ("Gone", "Base"))
    assert evidence["Disabled"] in world.github.issue.body


def test_a_workflow_that_skips_itself_is_open_unless_the_config_allows_that(actions):
    ran(actions, "CI", "success")
    ran(actions, "Dependabot", "skipped")
    assert "pipeline" in [item["kind"] for item in status(actions)["open"]]

    actions.configure(azure=False, actions=True, tail='may_skip = "dependabot"\n')
    found = status(actions)
    assert {item["kind"] for item in found["open"]} == {"checklist"}
    assert any("Dependabot" in row["expected"] for row in found["expected"])


def test_a_labeler_alone_is_not_green_while_a_conflict_stops_the_other_workflows(actions):
    push_to_the_base(actions, {REQUIREMENTS: "numpy\nonnx>=1.11.0\n"})
    ran(actions, "Labeler", "success", event="pull_request_target")

    found = status(actions)

    assert found["state"] == "blocked" and "conflicts" in found["reason"]


def test_workflows_get_their_time_after_a_pull_request_that_is_opened_late(world, monkeypatch):
    world.configure(azure=False, actions=True, top="trigger_wait_seconds = 600")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
    world.run("bump", REF, expect=0)
    git(world.repo, "push", "-q", "origin", BRANCH)
    status(world)
    state = world.repo / ".git/integrate/releases/1.12.0/state.json"
    text, edits = re.subn(r'("started_at": ?")\d+', r"\g<1>2020", state.read_text(encoding="utf-8"))
    state.write_text(text, encoding="utf-8")

    assert edits and world.start("--no-wait", expect=0).json["state"] == "running"


def test_a_failed_run_that_leaves_the_list_still_counts(actions):
    failed = ran(actions, "Linux CI", "failure", log=STFT_LOG)
    ran(actions, "Docs", "success")
    status(actions)
    actions.github.delete_workflow_run(failed)

    outcome = actions.run("status", expect=1)
    assert (states(outcome), len(outcome.json["groups"])) == ({"Docs": "passed", "Linux CI": "failed"}, 1)

    ran(actions, "Linux CI", "skipped")
    assert status(actions)["state"] == "failed"


@pytest.mark.parametrize("in_place", [False, True])
def test_a_second_run_that_skips_the_failed_job_is_no_pass(actions, in_place):
    first = ran(actions, "CI", "failure", log=STFT_LOG, jobs={"lint": "success", "test (linux)": "failure"})
    status(actions)
    jobs = {"lint": "success", "test": "skipped"}
    if in_place:
        actions.github.on_rerun = lambda run: actions.github.finish_workflow_run(run, jobs=jobs)
        actions.run("requeue")
    else:
        ran(actions, "CI", "success", jobs=jobs)

    found = status(actions)

    assert [(group["verdict"], group["still_failing"]) for group in found["groups"]] == [("unknown", True)]
    assert not lacking(found["pipelines"][0]["note"], "left out test (linux)", f"run {first.id}")
    assert found["state"] == status(actions, repo=actions.fresh_clone())["state"] == "failed"


def test_a_job_that_failed_must_run_on_a_later_commit_and_others_may_be_skipped(actions):
    ran(actions, "CI", "failure", log=STFT_LOG, jobs={"test": "failure", "deploy": "skipped"})
    for number in range(2):
        push(actions, {"README.md": str(number)})
        ran(actions, "CI", "success", jobs={"lint": "success", "test": "skipped", "deploy": "skipped"})
    found = in_every_clone(actions)
    assert (found["state"], len(found["changes"]["not_known_yet"])) == ("failed", 1)
    assert "rename" in actions.run("report").stderr and "rename" in actions.github.issue.body

    ran(actions, "CI", "success", jobs={"lint": "success", "test": "success", "deploy": "skipped"})
    found = status(actions)
    assert found["state"] == "green" and "deploy" in found["pipelines"][0]["note"]


def test_a_base_run_that_skipped_the_failed_job_does_not_make_the_failure_new(actions):
    jobs = {"lint": "success", "build": "skipped"}
    actions.github.add_workflow_run("CI", "0" * 40, "main", "success", event="push", jobs=jobs)
    ran(actions, "CI", "failure", log=STFT_LOG)

    assert [group["verdict"] for group in status(actions)["groups"]] == ["unknown"]


def test_a_pass_whose_jobs_cannot_be_read_is_not_green_yet(actions):
    ran(actions, "CI", "success")
    faults = actions.github.faults
    actions.github.faults = lambda request: Fault(Reply(status=502)) if request.kind == "list_jobs" else None
    assert status(actions)["state"] == "running"

    actions.github.faults = faults
    assert status(actions)["state"] == "green"


def _bump_and_push(world):
    world.azure.add("Linux", stages=STAGES, skips=("Publish",))
    world.configure("Linux")
    world.run("bump", REF, expect=0)
    git(world.repo, "push", "-q", "origin", BRANCH)


@pytest.fixture
def pushed(world):
    """Pushed and not queued. Its pipeline publishes only from main."""
    world.reach(_bump_and_push)
    return world


def test_a_colleagues_build_with_stages_left_out_is_no_pass_and_ours_is_in_every_clone(pushed):
    pushed.azure.ran("Linux", BRANCH, pushed.pushed, deselected=("Build", "Test"))

    linux = row(pushed.start(expect=0), "Linux")
    again = pushed.start(repo=pushed.fresh_clone(), expect=0)

    assert (linux["state"], linux["attempts"], len(pushed.azure.builds)) == ("passed", 1, 2)
    assert "not counting run 5001" in linux["note"] and row(again, "Linux") == linux


def test_an_untagged_build_of_an_earlier_release_is_not_queued_again_where_it_is_known(pushed):
    pushed.start(expect=0)
    [build] = pushed.azure.builds
    build.tags = []
    state = pushed.repo / ".git/integrate/releases/1.12.0/state.json"
    text, edits = re.subn(r'("settings_digest": ?)"\w+"', r'\1""', state.read_text(encoding="utf-8"))
    state.write_text(text, encoding="utf-8")
    assert edits and pushed.start(expect=0).json["state"] == "green"

    build.tags = ["integrate-pinned-to-5000"]
    pushed.start(repo=pushed.fresh_clone(), expect=0)
    assert pushed.azure.builds == [build]


def test_builds_that_cannot_be_told_from_a_colleagues_are_not_queued_without_end(pushed):
    for _ in range(3):
        pushed.azure.ran("Linux", BRANCH, pushed.pushed)

    assert (pushed.start(expect=1).json["state"], len(pushed.azure.builds)) == ("blocked", 3)
    assert pushed.run("requeue", "--watch", expect=0).json["state"] == "green"


def test_our_own_build_is_no_pass_if_nothing_ran(pushed):
    pushed.azure.definition("Linux").skips = STAGES

    assert (pushed.start(expect=1).json["state"], len(pushed.azure.builds)) == ("failed", 1)


def test_a_build_that_skips_the_job_that_failed_at_an_earlier_commit_is_no_pass(pushed):
    pushed.azure.script("Linux", fails(STFT_LOG).beside(fails(STFT_LOG)), passes().beside(is_skipped()))
    pushed.start(expect=1)
    commit(pushed.repo, {"a.cc": ""})

    assert "Prepare.Job2" in row(pushed.start(expect=1), "Linux")["note"]
    assert status(pushed, repo=pushed.fresh_clone())["state"] == "failed"
    assert pushed.run("requeue", "--watch", expect=0).json["state"] == "green"
