"""What users stored with a released format must open whole. The samples beside this file never change."""

import json
import re
import shutil
from pathlib import Path
from unittest.mock import ANY

import pytest
from pydantic import TypeAdapter

from orchestrator.branch.amending import with_digest
from orchestrator.branch.deferrals import read_deferrals
from orchestrator.config import load_config
from orchestrator.git import Repository, Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.integration.state import Store
from orchestrator.pipelines import settings
from orchestrator.pipelines.local.folder import RunFolder
from orchestrator.pipelines.model import Run
from orchestrator.pipelines.notes import NoteKind, Notes, noted, words
from orchestrator.playbook import load_playbook
from orchestrator.report.body import Body
from tests.integration.conftest import shared_onnx, world
from tests.integration.world import BRANCH, REQUIREMENTS
from tests.support.repos import SUBMODULE, commit, git

__all__ = ["shared_onnx", "world"]

V1 = Path(__file__).parent / "v1"


def text(name):
    return (V1 / name).read_text(encoding="utf-8")


def holds(loaded, saved):
    """Later releases may add keys."""
    if isinstance(saved, dict):
        saved = {key: value for key, value in saved.items() if key != "format"}
        if "note" in saved:  # a run or an outcome, whose note and result have moved
            notes = TypeAdapter(Notes).validate_python(loaded["notes"])
            loaded = {
                "tested": None,
                "findings": None,
                **loaded,
                **(loaded["result"] or {}),
                "note": words(notes),
            }
        return all(key in loaded and holds(loaded[key], value) for key, value in saved.items())
    if isinstance(saved, list):
        return len(loaded) == len(saved) and all(map(holds, loaded, saved))
    return loaded == saved


def test_state_and_failures(tmp_path):
    store = Store(tmp_path, "1.12.0")
    (store.folder / "failures").mkdir(parents=True)
    shutil.copy(V1 / "state.json", store.folder)
    shutil.copy(V1 / "failures.json", store.folder / "failures" / "abc.json")

    assert holds(store.load().model_dump(mode="json"), json.loads(text("state.json")))
    assert holds(
        [it.model_dump(mode="json") for it in store.failures("abc")], json.loads(text("failures.json"))
    )


def test_state_with_the_settings_of_runs(tmp_path):
    store = Store(tmp_path, "1.12.0")
    store.folder.mkdir(parents=True)
    shutil.copy(V1 / "run-settings/state.json", store.folder)

    state = store.load()

    assert holds(state.model_dump(mode="json"), json.loads(text("run-settings/state.json")))
    assert settings.digest({"gpu": "true"}) in [run.settings_digest for run in state.ledger.runs()]


def test_state_with_what_a_conformance_run_tested_and_traced(tmp_path):
    store = Store(tmp_path, "1.12.0")
    store.folder.mkdir(parents=True)
    shutil.copy(V1 / "conformance/state.json", store.folder)

    saved = json.loads(text("conformance/state.json"))
    saved["invocation"]["config"] = str(Path(saved["invocation"]["config"]))  # with this system's slashes

    assert holds(store.load().model_dump(mode="json"), saved)


NOTES = {
    "notes": [
        noted(NoteKind.AWAITING_APPROVAL),
        noted(NoteKind.SKIPPED),
        noted(NoteKind.TIMED_OUT),
        noted(NoteKind.NEVER_APPROVED),
        noted(NoteKind.OTHER_CONCLUSION, "stale"),
        noted(NoteKind.NO_RESULT),
        noted(NoteKind.CANCELLING),
        noted(NoteKind.POSTPONED),
        noted(NoteKind.PIPELINE_STOPPED, "paused"),
        noted(NoteKind.NEVER_STARTED),
        noted(NoteKind.PARTLY_SUCCEEDED),
        noted(NoteKind.OTHER_COMMIT, "decade2222", "c0ffee1111"),
        noted(NoteKind.DELETED),
        noted(NoteKind.RETRIED_UNSEEN),
        noted(NoteKind.RETRY_NEVER_STARTED),
        noted(NoteKind.PROCESS_GONE),
        noted(NoteKind.CHECKOUT_CHANGED, "the checkout moved to another commit while it ran"),
    ],
    "local-notes": [
        noted(NoteKind.CHECKOUT_DIFFERS, "tracked files are modified: a.py"),
        *[noted(NoteKind.CHECKOUT_CHANGED, ANY)] * 4,
        noted(NoteKind.NO_JUNIT_FILE),
        noted(NoteKind.JUNIT_FAILED),
        noted(NoteKind.OUTCOME_DAMAGED),
        noted(NoteKind.LOG_CUT_SHORT, "No space left on device"),
        noted(NoteKind.UNTRACKED_FILES, "a; b.py"),
        noted(NoteKind.LOG_CUT_SHORT, "No space left on device") + noted(NoteKind.UNTRACKED_FILES, "b.py"),
    ],
}


@pytest.mark.parametrize("folder", NOTES)
def test_every_note_in_words_opens_as_its_kind_and_is_saved_as_that(tmp_path, folder):
    store = Store(tmp_path, "1.12.0")
    store.folder.mkdir(parents=True)
    shutil.copy(V1 / folder / "state.json", store.folder)

    state = store.load()
    store.save(state)

    assert [run.notes for run in state.ledger.runs()] == NOTES[folder]
    assert holds(state.model_dump(mode="json"), json.loads(text(f"{folder}/state.json")))
    assert (store.load(), state.format) == (state, 2)
    assert RunFolder(V1 / folder).outcome().notes == NOTES[folder][-1]


def test_a_note_that_no_release_wrote_keeps_its_words():
    run = Run.model_validate(
        {"id": "1", "pipeline_key": "", "commit": "", "state": "failed", "url": "", "note": "{odd}"}
    )
    assert words(run.notes) == "{odd}"


def test_state_with_typed_notes_and_a_result(tmp_path):
    store = Store(tmp_path, "1.12.0")
    store.folder.mkdir(parents=True)
    saved = (V1.parent / "v2" / "state.json").read_text(encoding="utf-8")
    (store.folder / "state.json").write_text(saved, encoding="utf-8")

    assert holds(store.load().model_dump(mode="json"), json.loads(saved))


@pytest.mark.parametrize("folder", [".", "run-settings"])
def test_a_local_run(folder):
    run = RunFolder(V1 / folder)
    assert holds(run.job().model_dump(mode="json"), json.loads(text(f"{folder}/job.json")))
    assert holds(run.outcome().model_dump(mode="json"), json.loads(text(f"{folder}/outcome.json")))


def test_a_local_run_whose_command_is_masked():
    job = RunFolder(V1 / "masked-command").job()
    assert holds(job.model_dump(mode="json"), json.loads(text("masked-command/job.json")))


def test_the_lines_marker_says_where_a_report_without_its_end_marker_ends():
    report = re.sub("<!-- onnx-integrate v1 end .*", "", text("run-settings/issue.txt"))

    body = Body.parse(f"{report}Our notes.", "1.12.0")

    assert (body.before, body.notes, body.after.strip()) == ("", "", "Our notes.")


def test_a_deferral_that_takes_a_regression_along():
    message = (Path(__file__).parent / "v2" / "defer-message.txt").read_text(encoding="utf-8")
    [deferral] = read_deferrals(message)
    assert (deferral.regression, deferral.also_stops) == (True, ("Bernoulli-22",))


def test_the_digest_of_a_commits_changes_is_the_same_as_ever(world):
    before = Snapshot(Repository(world.repo), "HEAD")
    files = {REQUIREMENTS: b"numpy\nonnx==1.12.0\n", "new é.h": b"\xff\r\n"}
    changeset = Changeset(before, "Subject\n\nOnnx-Integrate: bump 1.12.0\n", files, {SUBMODULE: "a" * 40})

    assert with_digest(changeset).message == (V1.parent / "v2/changes-message.txt").read_text(
        encoding="utf-8"
    )


def test_the_config():
    assert [it.is_local for it in load_config(V1 / "pipelines.toml").pipelines] == [False, False, True, True]


@pytest.mark.parametrize("name", ["onnxruntime", "onnx-mlir"])
def test_playbooks(name):
    assert load_playbook(str(V1 / f"{name}.toml")).name == name


def test_a_branch_and_an_issue_are_carried_on(world):
    pinned = git(world.onnx, "rev-parse", "v1.12.0")
    message = re.sub("[0-9a-f]{40}", pinned, text("commit-message.txt"))
    git(world.repo, "switch", "-q", "-c", BRANCH)
    bump = commit(world.repo, {REQUIREMENTS: "numpy\nonnx==1.12.0\n"}, message, {SUBMODULE: pinned})
    issue = world.github.add_issue("Renamed by someone", text("issue.txt"), author="tom")
    world.configure("Linux")

    outcome = world.start(expect=0)

    assert (outcome.json["commit"], outcome.json["ref"]) == (bump, "rel-1.12.0")
    assert world.github.issues == [issue]
    assert issue.body.startswith("Our notes.")
    assert "- [x] Deploy" in issue.body
    assert "Windows" not in issue.body
