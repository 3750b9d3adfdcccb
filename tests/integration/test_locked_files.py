"""Another program holds the report or the state, as a viewer or a virus scanner does on Windows."""

import errno
import os
from pathlib import Path

import pytest

from orchestrator import files
from orchestrator.integration import watch
from orchestrator.integration.state import State, Store
from orchestrator.pipelines.local.folder import Outcome, RunFolder
from tests.fakes.azure import keeps_running
from tests.foundation.test_busy_files import refuse
from tests.integration.test_finish import merge


@pytest.fixture
def report(world):
    return world.repo / ".git" / "integrate" / "releases" / "1.12.0" / "report.md"


@pytest.fixture
def locked(report, monkeypatch):
    """The methods of Path that fail for the report."""
    methods = set()

    def guard(name):
        real = getattr(Path, name)

        def guarded(*arguments, **options):
            if name in methods and report in arguments:
                raise PermissionError(errno.EACCES, "Access is denied")
            return real(*arguments, **options)

        monkeypatch.setattr(Path, name, guarded)

    guard("open")
    guard("replace")
    monkeypatch.setattr(files, "BUSY_SECONDS", 0.01)
    return methods


@pytest.mark.parametrize("method", ["replace", "open"])
def test_a_watch_goes_on_and_a_later_poll_writes_the_file(world, report, locked, monkeypatch, method):
    world.configure("Linux")
    world.azure.script("Linux", keeps_running())
    world.start("--no-wait", expect=0)
    report.write_text("Our notes.\n", encoding="utf-8")
    issue, polls = world.github.issue, []
    world.github.edit_in_browser(issue, lambda text: text.replace("Linux", "Stale"))
    locked.add(method)

    def between_polls(_):
        polls.append(issue.body)
        if len(polls) == 2:
            locked.clear()
        if len(polls) == 3:
            assert "Linux" in report.read_text(encoding="utf-8")  # though nothing else has changed
            world.azure.finish(world.azure.builds[0])

    monkeypatch.setattr(watch, "sleep", between_polls)
    done = world.start(expect=0)

    assert "Linux" in polls[0]
    assert done.json["state"] == "green"
    assert done.stderr.count("report.md") == 1
    assert report.read_text(encoding="utf-8").startswith("Our notes.")


def test_only_a_command_that_has_nothing_else_to_write_fails(world, report, locked):
    world.configure("Linux", github=False)
    locked.update(["open", "replace"])

    assert world.start(expect=0).json["state"] == "green"
    assert "report.md" in world.run("status", expect=0).stderr
    assert "report.md" in world.run("report", expect=2).json["error"]["cause"]
    locked.clear()
    world.run("report", expect=0)
    assert "Linux" in report.read_text(encoding="utf-8")


def test_the_issue_is_closed_out_and_the_file_later(world, report, locked):
    world.first_run("Linux")
    merge(world, squash=False)
    issue = world.github.issue
    locked.add("replace")

    assert "report.md" in world.run("finish", expect=0).stderr
    assert issue.state == "closed"
    locked.clear()
    world.run("finish", expect=0)
    assert "Merged" in report.read_text(encoding="utf-8")


@pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to replace an open file")
def test_a_report_that_is_really_open(world, report, monkeypatch):
    monkeypatch.setattr(files, "BUSY_SECONDS", 0.2)
    world.configure("Linux")
    files.write_atomically(report, b"")
    with report.open("rb"):
        assert "report.md" in world.start(expect=0).stderr
    assert "Linux" in world.github.issue.body


def test_the_state_outlasts_a_scanner(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BUSY_SECONDS", 60)
    store = Store(tmp_path, "1.12.0")
    store.save(State())
    refuse(monkeypatch, "read_bytes", 2)
    refuse(monkeypatch, "replace", 2)
    store.save(State(started=True))
    refuse(monkeypatch, "read_bytes", 2)
    assert store.load().started


def test_a_local_runs_outcome_outlasts_a_scanner(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BUSY_SECONDS", 60)
    folder = RunFolder(tmp_path)
    folder.save(Outcome(state="passed", finished_at="2026-01-01T00:00:00Z"))
    refuse(monkeypatch, "read_bytes", 2)
    assert folder.outcome().state == "passed"
