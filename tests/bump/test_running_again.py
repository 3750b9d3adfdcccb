import pytest

from orchestrator.branch import IntegrationBranch
from orchestrator.branch.amending import without_digest
from orchestrator.bump.summary import summarise
from orchestrator.project import open_project
from orchestrator.steps.work import Work
from tests.bump.sample_project import CAP, CGMANIFEST, PATCH, REQUIREMENTS, numbered, schema_header, todo_ids
from tests.support.cli import integrate
from tests.support.repos import SUBMODULE, commit, git


def summary_in(repo, onnx):
    opened = open_project(repo, upstream=str(onnx))
    opened.repository.stay_steady()  # as in a command
    branch = opened.branch("1.16.0")
    return summarise(opened, opened.state_of(branch))


def test_a_second_run_adds_nothing(project):
    project.release()
    first = project.bump()

    second = project.bump()

    assert (second["changed"], second["commit"], second["todo"]) == ([], first["commit"], first["todo"])
    message = git(project.repo, "log", "-1", "--format=%B")
    assert message.startswith("Update ONNX to 1.16.0\n") and f"- {REQUIREMENTS}" in message
    assert git(project.repo, "log", "-1", "--format=%(trailers:key=Onnx-Commit,valueonly)") == project.pinned


def test_a_branch_that_moved_adds_one_commit_after_a_persons(project):
    project.release("1.16.0rc1", tag=False)
    project.bump()
    theirs = commit(project.repo, {"kernel.cc": "new"}, "Add a kernel")
    fix = "[CI] Fix it, closes #12, fixes https://github.com/a/b/issues/3 [skip ci] ***NO_CI***"
    commit(project.onnx, {"fix": "1"}, fix)
    newest = project.release("1.16.0rc2", tag=False)

    result = project.bump()

    assert (project.pinned, git(project.repo, "rev-parse", "HEAD^")) == (newest, theirs)
    subjects = [fix, "Release 1.16.0rc2"]
    assert [picked["subject"] for picked in result["picked_up"]] == subjects
    quoted = "[CI] Fix it, closes PR 12, fixes a/b/issues/3 (skip ci) (NO_CI)"
    assert quoted in git(project.repo, "log", "-1", "--format=%B")
    summary = summary_in(project.repo, project.onnx)
    assert (summary.old.version, summary.new.version) == ("1.15.0", "1.16.0rc2")
    assert [picked.subject for picked in summary.picked_up] == subjects
    assert "kernel.cc" not in summary.changed


def test_a_pin_and_a_cap_that_a_person_set_back_stay_and_are_reported(project):
    project.release(files={"onnx/defs/schema.h": schema_header(21)})
    project.bump()
    held = {REQUIREMENTS: "onnx==1.15.0\n", CAP: "constexpr int64_t kMaxSupportedOpset = 20;\n"}
    commit(project.repo, held, "Hold these back")

    assert project.bump()["changed"] == []
    for fix in ("1", "2"):
        git(project.onnx, "branch", "-f", "rel-1.16.0", commit(project.onnx, {"fix": fix}))
        result = project.bump()

        assert result["changed"] == [CGMANIFEST, SUBMODULE]
        assert todo_ids(result) == ["pins-set-by-hand"]
        assert f"{CAP}:1, {REQUIREMENTS}:1" in result["todo"][0]["detail"]


@pytest.mark.parametrize("is_tagged", [True, False])
def test_an_amended_bump_holds_only_the_pins_that_the_tool_had_moved(project, is_tagged):
    project.release("1.16.0" if is_tagged else "1.16.0rc1", tag=is_tagged)
    project.bump()
    commit(project.repo, {REQUIREMENTS: "onnx==1.15.0\n", "notes.txt": "mine"})
    git(project.repo, "reset", "-q", "--soft", "HEAD^")
    git(project.repo, "commit", "-q", "--amend", "--no-edit")
    if not is_tagged:  # the pin was only waiting
        project.release()

    assert todo_ids(project.bump()) == (["pins-set-by-hand"] if is_tagged else [])
    assert project.read(REQUIREMENTS) == ("onnx==1.15.0\n" if is_tagged else "onnx==1.16.0\n")


def test_a_pin_that_a_person_moved_to_the_candidate_follows_to_the_release(project):
    project.release("1.16.0rc1", tag=False)
    project.bump()
    commit(project.repo, {REQUIREMENTS: "onnx==1.16.0rc1\n"})
    project.release()

    assert todo_ids(project.bump()) == []
    assert project.read(REQUIREMENTS) == "onnx==1.16.0\n"


def test_a_candidate_tagged_without_new_commits_becomes_the_release(project):
    other = "tools/ci_build/requirements.txt"
    commit(project.repo, {other: "onnx==1.15.0\n"})
    project.release("1.16.0", tag=False)
    project.bump()
    commit(project.repo, {REQUIREMENTS: "onnx==1.16.0rc2\n"}, "Try the candidate's wheel")
    git(project.onnx, "tag", "v1.16.0")

    result = project.bump()

    assert project.read(REQUIREMENTS) == project.read(other) == "onnx==1.16.0\n"
    assert result["todo"] == [] and "Out of step" not in str(result["notes"])
    assert git(project.repo, "log", "-1", "--format=%s") == "Pin ONNX 1.16.0 as a release"


def test_a_pin_reverted_by_amending_an_earlier_releases_bump_is_moved_with_a_note(project):
    project.release()
    project.bump()
    (project.repo / REQUIREMENTS).write_text("onnx==1.15.0\n", encoding="utf-8")
    message = without_digest(git(project.repo, "log", "-1", "--format=%B"))
    git(project.repo, "commit", "-qa", "--amend", "-m", message)

    assert f"and moved: {REQUIREMENTS}." in project.bump()["notes"][-1]


def test_a_clone_that_lacks_the_tag_does_not_turn_the_release_into_a_candidate(project):
    project.release()
    project.bump()
    git(project.onnx, "tag", "-d", "v1.16.0")

    assert "Fetch the tags" in project.bump(expect=2)["error"]["next_step"]


def test_a_downgrade_within_a_release_needs_a_flag(project):
    first = project.release("1.16.0rc1", tag=False)
    git(project.onnx, "branch", "-f", "rel-1.16.0", commit(project.onnx, {"fix": "1"}))
    project.bump()
    before = project.head

    assert "--allow-downgrade" in project.bump(first, expect=2)["error"]["next_step"]
    assert project.head == before
    project.bump(first, "--allow-downgrade")
    assert project.pinned == first


def test_a_submodule_that_a_person_moved_is_not_moved_back(project):
    first = project.release("1.16.0rc1", tag=False)
    project.release("1.16.0rc2", tag=False)
    project.bump()
    commit(project.repo, {}, "rc2 is broken", {SUBMODULE: first})

    assert "by hand" in project.bump(expect=2)["error"]["cause"]
    assert project.bump(first)["changed"] == [CGMANIFEST]
    assert project.pinned == first


def test_a_pull_request_can_be_tried(project):
    proposed = commit(project.onnx, {"fix": "1"})
    git(project.onnx, "update-ref", "refs/pull/3855/head", proposed)

    result = project.bump("pull/3855")

    assert (result["branch"], project.pinned) == ("integrate/onnx-pull-3855", proposed)
    assert "trial-commit" in todo_ids(result)


def test_the_release_branch_gets_no_commits_from_a_trial_branch(project):
    fixed = {"CMakeLists.txt": numbered("build", at5="fix")}
    patch = project.add_patch(fixed, [PATCH])
    git(project.repo, "clone", "-q", str(project.onnx), str(project.repo / SUBMODULE))
    before, released = project.head, project.release()
    git(project.onnx, "update-ref", "refs/pull/3855/head", commit(project.onnx, fixed))
    assert PATCH in project.bump("pull/3855")["changed"]

    result = project.bump()

    assert (result["from"]["version"], git(project.repo, "rev-parse", "HEAD^")) == ("1.15.0", before)
    assert (project.repo / PATCH).read_bytes() == patch
    assert git(project.repo / SUBMODULE, "rev-parse", "HEAD") == released


def test_a_patch_release_whose_version_file_lags_passes_the_check(project):
    git(project.onnx, "branch", "rel-1.15.1", commit(project.onnx, {"fix": "1"}))

    result = project.bump("rel-1.15.1")

    assert result["to"]["version"] == "1.15.1"
    assert [todo["command"] for todo in result["todo"]] == ["integrate bump v1.15.1"]
    assert project.run("check", "--json").json["problems"] == []


def test_a_fresh_clone_gets_the_same_summary_and_a_fixed_patch_unblocks_it(full_project, tmp_path):
    project = full_project
    project.add_patch({"CMakeLists.txt": numbered("build", at5="ours")}, [PATCH])
    project.release(files={"CMakeLists.txt": numbered("build", at5="theirs")})
    project.bump(expect=1)
    git(project.repo, "push", "-q", "origin", "main", "HEAD")
    git(tmp_path, "clone", "-q", f"{project.repo}.origin.git", "colleague")

    summary = summary_in(project.repo, project.onnx)

    assert summary == summary_in(tmp_path / "colleague", project.onnx)
    assert Work.of([summary.work()]).blocked_reason.startswith(f"{PATCH} does not apply")
    assert (summary.patches[0].conflicts, summary.patches[0].carry_on) == (
        ("CMakeLists.txt",),
        "integrate bump rel-1.16.0",
    )
    assert "local clone" in summary.notes[0]
    assert tmp_path.name not in summary.model_dump_json()

    project.add_patch({"CMakeLists.txt": numbered("build", at5="both")}, [PATCH])
    summary = summary_in(project.repo, project.onnx)
    assert (Work.of([summary.work()]).blocked_reason, summary.patches[0].status) == (None, "rebased")
    assert project.bump()["changed"] == []


def test_a_dry_run_prints_the_diff_and_writes_nothing(full_project):
    project = full_project
    project.add_patch({"CMakeLists.txt": numbered("build", at5="ours")})
    new = project.release(files={"CMakeLists.txt": numbered("build", at5="theirs")})
    before = project.everything()

    printed = project.run("bump", "rel-1.16.0", "--dry-run", expect=1).stdout

    assert f"+Subproject commit {new}" in printed and "\n+onnx==1.16.0; python_version" in printed
    assert project.everything() == before


@pytest.mark.parametrize(("error", "code"), [(KeyboardInterrupt, 130), (OSError("disk full"), 2)])
def test_an_interruption_leaves_the_checkout_as_it_was(project, monkeypatch, error, code):
    project.add_patch({"CMakeLists.txt": numbered("build", at5="ours")})
    project.release(files={"CMakeLists.txt": numbered("build", at5="theirs")})
    before = git(project.repo, "for-each-ref")

    def fail(*_):
        raise error

    monkeypatch.setattr(IntegrationBranch, "check_out", fail)
    project.bump(expect=code)

    assert (git(project.repo, "for-each-ref"), git(project.repo, "status", "--porcelain")) == (before, "")
    assert not list(project.repo.glob(".git/integrate/conflicts/*/*"))


def test_a_branch_that_git_cannot_create_leaves_the_checkout_as_it_was(project):
    project.release()
    git(project.repo, "branch", "integrate")

    assert "refs/heads/integrate" in project.bump(expect=2)["error"]["cause"]
    assert git(project.repo, "status", "--porcelain") == ""


def test_ctrl_c_after_the_commit_leaves_the_whole_bump_and_says_so(project, monkeypatch):
    project.add_patch({"CMakeLists.txt": numbered("build", at5="ours")})
    git(project.repo, "clone", "-q", str(project.onnx), str(project.repo / SUBMODULE))
    new = project.release(files={"CMakeLists.txt": numbered("build", at5="theirs")})
    check_out = IntegrationBranch.check_out

    def pressed_meanwhile(*arguments):
        check_out(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(IntegrationBranch, "check_out", pressed_meanwhile)

    assert "too late to stop" in project.run("bump", "rel-1.16.0", expect=130).stderr
    assert project.pinned == git(project.repo / SUBMODULE, "rev-parse", "HEAD") == new
    assert list(project.repo.glob(".git/integrate/conflicts/*/*/CMakeLists.txt"))


def test_bad_input_changes_nothing(project, tmp_path):
    git(project.onnx, "checkout", "-q", "--orphan", "old")
    project.release("1.14.0")
    before = project.everything()

    assert "rel-1.15.0" in project.bump("rel-1.51.0", expect=2)["error"]["next_step"]
    assert "older than" in project.bump("v1.14.0", expect=2)["error"]["cause"]
    assert "Give a REF" in project.run("bump", expect=2).stderr
    assert "nothing to continue" in project.run("bump", "--continue", expect=2).stderr
    assert "no known project" in integrate("bump", "1.15.0", "--repo", project.onnx, expect=2).stderr
    assert project.everything() == before

    (project.repo / REQUIREMENTS).write_text("edited", encoding="utf-8")
    assert REQUIREMENTS in project.bump("v1.15.0", expect=2)["error"]["cause"]


def test_a_clone_that_lacks_a_files_content_is_not_read_as_if_the_file_were_empty(project):
    project.release(files={"onnx/defs/schema.h": schema_header(21)})
    blob = git(project.onnx, "rev-parse", "HEAD:onnx/defs/schema.h")
    stored = project.onnx / ".git/objects" / blob[:2] / blob[2:]
    stored.rename(stored.with_suffix(".gone"))

    assert "lacks the content of onnx/defs/schema.h" in project.bump(expect=2)["error"]["cause"]


def test_nothing_to_do_starts_no_branch(project):
    assert "Nothing to commit" in project.run("bump", "v1.15.0").stdout
    assert git(project.repo, "branch", "--format=%(refname:short)") == "main"


@pytest.mark.parametrize("work", [None, "edit", "commit"])
def test_an_initialised_submodule_follows_unless_it_holds_work(project, work):
    submodule = project.repo / SUBMODULE
    git(project.repo, "clone", "-q", str(project.onnx), str(submodule))
    if work == "edit":
        (submodule / "CMakeLists.txt").write_text("mine", encoding="utf-8")
    stays_at = commit(submodule, {"mine": "1"}) if work == "commit" else project.pinned
    new = project.release()

    outcome = project.run("bump", "rel-1.16.0")

    assert project.pinned == new
    assert git(submodule, "rev-parse", "HEAD") == (stays_at if work else new)
    assert ("git submodule update" in outcome.stderr) == bool(work)
