"""How much there is to read, and how often the issue is edited."""

from pathlib import Path

import pytest

from orchestrator.blocks.terminal import height, render
from orchestrator.cli.views.plan import overview
from orchestrator.cli.views.progress import table, table_within
from orchestrator.pipelines.notes import NoteKind, noted
from orchestrator.steps.work import Task, Todo
from orchestrator.triage.description import Fact, each_step_once
from tests.integration.world import BRANCH, CONFLICTING_PATCH, PATCH, REF
from tests.report.samples import row
from tests.support.cli import integrate
from tests.support.repos import commit, git

TWENTY = [f"Python CUDA packaging pipeline {number}" for number in range(20)]


@pytest.fixture(autouse=True)
def _wide(monkeypatch):
    monkeypatch.setenv("COLUMNS", "110")


def test_a_round_of_twenty_passes_takes_80_lines_and_one_edit(world):
    world.configure(TWENTY[0], *zip(TWENTY[1:5], TWENTY, strict=False), *TWENTY[5:])
    world.azure.polls_to_finish = 2

    first = integrate(*world.arguments(REF, "--yes"), expect=0)

    assert len(first.text.splitlines()) <= 80
    assert "20 passed" in first.stdout and "20 pipelines passed" in world.github.issue.body
    assert len(world.github.calls("update_issue")) == 1
    assert len(world.github.calls("update_pull")) == 2  # the link to the issue, and the result
    agreed = " ".join(first.stdout.split())
    assert all(words in agreed for words in ("Push it", "production service", *TWENTY))

    commit(world.repo, {"fix.cc": ""})
    again = integrate(*world.arguments(REF, "--yes", "--no-wait"), expect=0).text
    assert "Push it" in again
    assert "production service" not in again and "Could not check" not in again


def test_a_fresh_clone_is_warned_only_until_the_branch_is_queued_and_a_new_pipeline_is_named(world):
    def plan(repo=None):
        said = integrate(*world.arguments(REF, "--yes", "--no-wait", repo=repo), expect=0).stdout
        return " ".join(said.partition("Keep one tracking issue")[0].split()), "Before you queue" in said

    world.configure("Linux")
    integrate(*world.arguments("bump", REF), expect=0)
    git(world.repo, "push", "-q", "origin", BRANCH)
    assert plan()[1]
    assert not plan(world.fresh_clone())[1]
    assert "Linux" not in plan()[0]
    world.configure("Linux", "Windows")
    assert "Windows" in plan()[0]


def test_the_pipelines_are_named_by_the_plan_that_first_queues_them(world):
    world.configure("Linux", github=False)
    commit(world.repo, {PATCH: CONFLICTING_PATCH})

    def plan(expect):
        return world.start("--no-wait", expect=expect).stderr.partition("Pushing")[0]

    assert "Before you queue" not in plan(expect=1)
    commit(world.repo, {PATCH: None})
    unblocked = plan(expect=0)
    assert "Linux" in unblocked and "Before you queue" in unblocked


def test_the_plan_is_one_screen_and_all_shows_the_rest(world):
    world.configure(*TWENTY)

    short = integrate(*world.arguments(REF, "--dry-run"), expect=0).stdout
    whole = integrate(*world.arguments(REF, "--dry-run", "--all"), expect=0).stdout

    assert len(short.splitlines()) <= 60
    assert ("SequenceMap-17" in whole, "Changed files" in whole, "Changed files" in short) == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize("room", [14, 20, 30])
def test_the_overview_fits_its_room_whatever_the_release_brings(room):
    words = "word " * 30
    tasks = [Task("kind", "title", f"Problem {number} {words}", f"Step {words}") for number in range(40)]

    blocks = overview([words] * 12, tasks, [Todo(id="one", title="Deploy")], room)

    assert height(blocks) <= room
    assert blocks[1].blocks[0].items[0].startswith("Problem 0")


@pytest.mark.parametrize(("kind", "rows_shown"), [(NoteKind.FOR_PIPELINE, 9), (NoteKind.TEXT, 5)])
def test_the_live_table_fits_the_window_and_keeps_the_failure(kind, rows_shown):
    rows = [row(name, "waiting", notes=noted(kind, "long " * 14)) for name in TWENTY]

    shown = table_within(10, [*rows, row("Last", "failed")])

    assert height([shown]) <= 10
    assert (shown.rows[0][0], len(shown.rows)) == ("Last", rows_shown)


@pytest.mark.parametrize("url", ["", "file:///etc/hosts", "https://ci.example/\x1b]0;title\x07"])
def test_only_a_plain_web_address_is_linked(url):
    _, linked, other = render([table([row("Linux"), row("Windows", url=url)])])

    assert (linked.link, other.link) == (("Linux", "https://ci.example/Linux"), None)


def test_a_next_step_that_causes_share_is_said_once():
    causes = each_step_once({Fact.NEXT_STEP: step} for step in ("Fix.", "Wait.", "Wait."))

    assert [facts[Fact.NEXT_STEP] for facts in causes] == ["Fix.", "Wait.", "As for cause 2."]


def test_a_blocked_run_does_not_repeat_that_nothing_ran(world):
    world.configure("Linux", github=False)
    commit(world.repo, {PATCH: CONFLICTING_PATCH})

    said = " ".join(integrate(*world.arguments(REF, "--yes"), expect=1).stdout.split())

    assert "not tested" in said and "work tree above" in said
    assert "not passed" not in said and "Not known yet" not in said


def test_a_reminder_of_an_older_release_holds_no_merge_and_is_handed_on(world):
    skips = "onnxruntime/test/onnx/TestCase.cc"
    commit(world.repo, {skips: '{"a", "Skipped until onnx 1.11"},\n'})
    git(world.repo, "push", "-q")
    world.configure("Linux", github=False)

    done = world.start(expect=0).json

    assert [it["is_overdue"] for it in done["bump"]["reminders"]] == [True]
    assert not [it for it in done["checklist"] if it["id"].startswith("reminders")]
    git(world.repo, "push", "-q", "origin", f"{BRANCH}:main")
    follow_up = Path(world.run("finish", expect=0).json["follow_up"])
    assert f"{skips}:1" in follow_up.read_text(encoding="utf-8")
