"""The end of an integration, and the start of the next."""

import shutil
from pathlib import Path

import pytest

from tests.fakes.azure import keeps_running
from tests.integration.world import BRANCH, REF, REQUIREMENTS
from tests.support.repos import commit, git, onnx_release


def merge(world, *, squash):
    """As on GitHub, which then deletes the branch."""
    clone = world.fresh_clone()
    git(clone, "merge", "-q", "--squash" if squash else "--no-ff", f"origin/{BRANCH}")
    if squash:
        git(clone, "commit", "-qm", "Integrate ONNX")
    git(clone, "push", "-q", "origin", "main", f":{BRANCH}")
    world.github.close(world.github.pulls[-1].number, merged=True)


def test_finish_changes_nothing_before_the_merge_and_closes_out_after_it(world, tmp_path):
    world.onnx = shutil.copytree(world.onnx, tmp_path / "onnx")
    world.configure("Linux")
    world.azure.script("Linux", keeps_running(), keeps_running())
    world.start("--no-wait", expect=0)
    world.run("defer", "DFT", "--why", "No one has time.", expect=0)
    world.start("--no-wait", expect=0)
    issue, writes = world.github.issue, len(world.github.writes)
    assert "No one has time." in world.github.pulls[0].body
    assert world.run("finish", expect=1).json == {"release": "1.12.0", "merged": False}
    assert "no branch" in world.run("finish", "--release", "1.14.0", expect=1).stderr
    assert (len(world.github.writes), world.azure.builds[-1].result) == (writes, None)
    world.github.edit_in_browser(issue, lambda text: f"Our notes.\n\n{text}")

    merge(world, squash=False)
    done = world.run("finish", repo=world.fresh_clone(), expect=0).json

    assert [(it["label"], it["why"]) for it in done["deferred"]] == [("DFT-17", "No one has time.")]
    assert done["cancelled"] and world.azure.builds[-1].status in ("cancelling", "completed")
    assert (issue.state, issue.state_reason) == ("closed", "completed")
    assert issue.body.startswith("Our notes.") and "Not ready" not in issue.body
    assert all(
        it in issue.body for it in ("Merged: ONNX 1.12.0", "less than a day", "DFT-17", "- [ ] Deploy")
    )
    body = issue.body
    world.run("report", expect=0)
    assert (issue.body, len(world.github.issues)) == (body, 2)  # with the follow-up

    git(world.onnx, "switch", "-q", "rel-1.12.0")
    git(world.onnx, "switch", "-q", "--detach")
    onnx_release(world.onnx, "1.12.1")
    patch = world.run("v1.12.1", "--yes", "--no-wait", repo=world.fresh_clone(), expect=0).json
    assert [it["label"] for it in patch["defer"]["earlier"]] == ["DFT-17"]
    assert "No one has time." in world.github.issues[-1].body
    assert (len(world.github.issues), len(world.github.pulls), issue.body) == (3, 2, body)


def test_an_unattended_run_closes_out_a_squashed_merge_and_leaves_an_adopted_issue_open(world):
    world.configure("Linux")
    theirs = world.github.add_issue("Please validate 1.12.0", "From ONNX")
    world.start("--issue", theirs.number, expect=0)
    world.run("defer", "DFT", "--why", "No one has time.", expect=0)
    world.start(expect=0)
    merge(world, squash=True)

    world.start("--no-wait", repo=world.fresh_clone(), expect=0)

    assert (theirs.state, theirs.body) == ("open", "From ONNX")
    assert all(it in theirs.comments[0].body for it in ("Merged: ONNX 1.12.0", "No one has time."))


def test_the_release_after_a_merged_candidate_gets_a_pull_request_and_an_issue_of_its_own(world, moving_onnx):
    world.first_run("Linux")
    merge(world, squash=True)
    world.run("finish", expect=0)
    git(moving_onnx, "commit", "-q", "--allow-empty", "-m", "Fix a test")

    world.start(repo=world.fresh_clone(), expect=0)
    world.start(repo=world.fresh_clone(), expect=0)

    assert [pull.state for pull in world.github.pulls] == ["closed", "open"]
    assert [issue.state for issue in world.github.issues] == ["closed", "open", "open"]


def test_without_github_the_merge_is_read_from_git(world):
    report = Path(world.run(REF, expect=0).json["report"])
    world.run("finish", expect=1)
    git(world.repo, "switch", "-q", "main")
    git(world.repo, "merge", "-q", BRANCH)

    follow_up = Path(world.run("finish", expect=0).json["follow_up"])

    assert "Merged: ONNX 1.12.0" in report.read_text(encoding="utf-8")
    assert all(it in follow_up.read_text(encoding="utf-8") for it in ("DFT-17", "Deploy"))


def test_a_watch_that_sees_the_merge_queues_nothing_more_and_closes_out(world):
    world.configure("Linux")
    world.azure.script("Linux", keeps_running())
    world.start("--no-wait", expect=0)
    git(world.repo, "commit", "-q", "--allow-empty", "-m", "A last fix")
    git(world.repo, "push", "-q", "origin", BRANCH)
    clone = world.fresh_clone()
    git(clone, "push", "-q", "origin", f"origin/{BRANCH}:refs/heads/main")
    world.github.close(world.github.pulls[0].number, merged=True)
    comments = len(world.github.issue.comments)

    status = world.run("status", "--watch", expect=0).json

    assert (status["state"], len(world.azure.builds)) == ("blocked", 1)
    issue = world.github.issues[0]
    assert "Merged: ONNX 1.12.0" in issue.body
    assert (issue.state, len(issue.comments)) == ("closed", comments)


def test_a_pull_request_that_was_given_up_is_not_merged_because_a_candidate_was(world, moving_onnx):
    world.first_run("Linux", wait=False)
    merge(world, squash=True)
    git(moving_onnx, "commit", "-q", "--allow-empty", "-m", "Fix a test")
    world.start("--no-wait", repo=world.fresh_clone(), expect=0)
    world.github.close(world.github.pulls[1].number)
    clone = world.fresh_clone()
    git(clone, "push", "-q", "origin", f":{BRANCH}")

    assert world.run("finish", repo=clone, expect=1).json["merged"] is False


def test_a_dry_run_knows_the_issues_ticks(world):
    world.first_run("Linux", wait=False)
    world.github.edit_in_browser(world.github.issue, lambda text: text.replace("- [ ] ", "- [x] "))
    writes = len(world.github.writes)

    outcome = world.run(REF, "--dry-run", repo=world.fresh_clone(), expect=0)

    assert {it["done"] for it in outcome.json["checklist"]} == {True}
    assert "checklist" not in outcome.stderr.lower() and len(world.github.writes) == writes


@pytest.mark.parametrize("has_more", [False, True])
def test_a_merged_branch_can_be_deleted_only_if_the_base_has_all_of_it(world, has_more):
    world.first_run("Linux")
    merge(world, squash=True)
    clone = world.fresh_clone()
    commit(clone, {REQUIREMENTS: "numpy>=2\nonnx==1.12.0\n"})
    git(clone, "push", "-q")
    unpushed = commit(world.repo, {"kernel.cc": "mine"}) if has_more else None

    said = " ".join(world.run(REF, "--dry-run", expect=0).stderr.split())

    assert ("can be deleted" in said) is not has_more
    assert unpushed is None or unpushed[:10] in said
