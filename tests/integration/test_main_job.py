"""`integrate REF` from the ref to the tracking issue."""

import re
from pathlib import Path

from tests.fakes.azure import fails, keeps_running
from tests.integration.world import (
    BRANCH,
    COMPILE_LOG,
    NEW_OPS,
    REF,
    REQUIREMENTS,
    STFT_LOG,
    lacking,
    row,
    states,
)
from tests.support.cli import integrate
from tests.support.repos import SUBMODULE, commit, git

POLLS_TO_FINISH = 1
SIXTEEN = [f"Packaging {number}" for number in range(16)]


def test_a_release_goes_from_its_ref_to_green(world):
    world.configure(*SIXTEEN)
    world.azure.script("Packaging 3", fails(STFT_LOG))
    world.azure.script("Packaging 9", fails(COMPILE_LOG))

    first = world.start(expect=1)

    assert git(world.origin, "rev-parse", f"{BRANCH}:{SUBMODULE}") == git(world.onnx, "rev-parse", REF)
    assert "onnx==1.12.0" in git(world.origin, "show", f"{BRANCH}:{REQUIREMENTS}")
    world.assert_one_of_everything(SIXTEEN)
    assert world.github.pulls[0].draft
    assert (first.json["release"], first.json["branch"], first.json["commit"]) == (
        "1.12.0",
        BRANCH,
        world.pushed,
    )
    assert first.json["state"] == "failed"
    assert first.json["report"].endswith(f"/issues/{world.github.issue.number}")
    assert {group["category"] for group in first.json["groups"]} == {"numeric-mismatch", "build-error"}
    for words in (*NEW_OPS, "Packaging 3", "Packaging 9", "SignalOpsTest.STFTFloat", "build machines"):
        assert words in world.github.issue.body
    assert row(first, "Packaging 3")["url"] in world.github.issue.body

    writes = len(world.azure.writes), len(world.github.writes)
    assert world.start(expect=1).json == first.json
    assert (len(world.azure.writes), len(world.github.writes)) == writes

    world.run("requeue", expect=0)
    assert sorted(build.name for build in world.azure.builds if build.attempts > 1) == [
        "Packaging 3",
        "Packaging 9",
    ]
    last = world.run("status", "--watch", expect=0)
    assert last.json["state"] == "green"
    assert [row(last, name)["attempts"] for name in SIXTEEN[2:5]] == [1, 2, 1]
    assert row(last, "Packaging 3")["earlier"][0]["state"] == "failed"
    assert {group["verdict"] for group in last.json["groups"]} == {"flaky"}
    world.assert_one_of_everything(SIXTEEN)
    assert len(world.github.issue.comments) == 2


def test_a_dry_run_shows_the_plan_and_touches_nothing(world, monkeypatch):
    world.configure("Linux", "Windows")
    monkeypatch.delenv("GITHUB_TOKEN")
    files = sorted((world.repo / ".git").rglob("*"))

    outcome = world.run(REF, "--dry-run", expect=0)

    assert not lacking(outcome.stderr, "2 pipelines", "Linux, Windows")
    assert {op["name"] for op in outcome.json["ops"]["ops"]} == set(NEW_OPS)
    assert sorted((world.repo / ".git").rglob("*")) == files
    assert not world.pushed and not world.azure.requests and not world.github.requests


def test_with_no_config_the_report_is_a_file_and_nothing_is_called_green(world):
    outcome = world.run(REF, expect=0)

    report = Path(outcome.json["report"]).read_text(encoding="utf-8")
    assert all(op in report for op in NEW_OPS)
    assert outcome.json["state"] == "blocked"
    assert "integrate init" in outcome.stderr
    assert git(world.repo, "branch", "--show-current") == BRANCH
    assert git(world.repo, "status", "--porcelain") == ""
    assert not world.pushed


def test_without_a_github_table_it_pushes_and_queues_and_writes_a_file(world):
    outcome = world.first_run("Linux", github=False)

    assert [build.commit for build in world.azure.builds] == [world.pushed]
    assert "Linux" in Path(outcome.json["report"]).read_text(encoding="utf-8")
    assert not world.github.requests


def test_the_steps_one_by_one_equal_the_whole_job(world):
    world.configure("Linux")
    world.run("bump", REF, expect=0)

    for words in (["status"], ["status", "--watch"]):
        assert states(world.run(*words, expect=0)) == {"Linux": "waiting"}
    assert not world.pushed and not world.azure.builds

    assert world.run("queue", expect=0).json["state"] == "running"
    assert world.run("status", "--watch", expect=0).json["state"] == "green"
    assert world.run("report", expect=0).json["report"].startswith("https://")
    world.assert_one_of_everything(["Linux"])


def test_status_writes_to_no_service(world):
    world.configure("Linux", ("Tests", "Linux"))
    world.azure.definition("Tests").trigger = False
    world.azure.script("Linux", keeps_running())
    world.start("--no-wait", expect=0)
    world.azure.finish("Linux")
    writes = len(world.azure.writes), len(world.github.writes)

    assert states(world.run("status", expect=0)) == {"Linux": "passed", "Tests": "waiting"}
    assert (len(world.azure.writes), len(world.github.writes)) == writes


def test_single_steps_remember_the_options_and_find_the_release(world):
    world.first_run("Linux")
    git(world.repo, "switch", "-q", "main")

    assert "--release with one of: 1.12.0" in integrate("status", "--repo", world.repo, expect=2).stderr
    for release in (REF, "v1.12.0", "1.12.0", BRANCH):
        outcome = integrate("status", "--repo", world.repo, "--release", release, "--json", expect=0)
        assert states(outcome) == {"Linux": "passed"}
    colleague = world.run("status", "--release", REF, repo=world.fresh_clone(), expect=0)
    assert colleague.json["report"] == outcome.json["report"]


def test_off_a_terminal_progress_is_plain_lines(world):
    world.configure("Linux [bold]x64")
    world.azure.polls_to_finish = 4

    outcome = integrate(*world.arguments(REF, "--yes"), expect=0)

    assert re.findall(r"^Pipelines: 1 (\w+)$", outcome.stderr, re.MULTILINE) == ["running"]
    assert "Linux [bold]x64" in outcome.stdout
    assert "\x1b" not in outcome.text
    assert outcome.stdout.splitlines()[-1].startswith("Next: ")


def test_on_a_terminal_the_table_is_live(world, monkeypatch):
    world.configure("Linux [bold]x64")
    world.azure.polls_to_finish = 3
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1")

    outcome = integrate(*world.arguments(REF, "--yes"), expect=0)

    assert "Linux [bold]x64" in outcome.stderr
    assert "1 running. Ctrl-C stops watching" in outcome.stderr
    link = re.compile(rf"\x1b\]8;[^;]*;http[^\x1b]+buildId={world.azure.builds[0].id}\x1b\\Linux")
    assert link.search(outcome.stderr) and link.search(outcome.stdout)
    assert not re.search(r"\x1b\[(\d+;)*3\dm", outcome.text)


def test_kernels_are_a_commit_of_their_own_unless_switched_off(world):
    other = world.fresh_clone()

    outcome = world.run("rel-1.14.0", expect=0)
    without = world.run("rel-1.14.0", "--no-kernels", repo=other, expect=0)

    assert [(op["name"], op["version"]) for op in outcome.json["kernels"]["registered"]] == [("Identity", 19)]
    assert git(world.repo, "rev-list", "--count", "main..") == "2"
    assert world.run("rel-1.14.0", expect=0).json["commit"] == outcome.json["commit"]
    assert without.json["kernels"]["registered"] == []
    assert git(other, "rev-list", "--count", "main..") == "1"


def test_once_merged_there_is_nothing_to_do(world):
    world.first_run("Linux")
    git(world.repo, "push", "-q", "origin", f"{BRANCH}:main", f":{BRANCH}")

    outcome = world.start(repo=world.fresh_clone(), expect=0)

    assert "pins onnx 1.12.0" in outcome.stderr
    assert not world.pushed
    assert len(world.azure.builds) == 1


def test_the_plan_names_commits_that_would_be_pushed_along(world):
    world.configure("Linux")
    commit(world.repo, {"notes.txt": "private"})

    said = " ".join(world.run(REF, "--dry-run", expect=0).stderr.split())

    assert not lacking(said, "along 1 commit", "origin/main")


def test_an_existing_issue_is_adopted_with_one_comment(world):
    world.configure("Linux")
    theirs = world.github.add_issue("Please validate 1.12.0", "From ONNX's release manager")

    world.start("--issue", theirs.number, expect=0)
    world.start(repo=world.fresh_clone(), expect=0)

    assert world.github.issues == [theirs]
    assert theirs.body == "From ONNX's release manager"
    assert (
        sum("MelWeightMatrix" in comment.body and "Linux" in comment.body for comment in theirs.comments) == 1
    )
