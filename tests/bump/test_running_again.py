import pytest

from orchestrator.branch import IntegrationBranch
from orchestrator.bump.summary import summarise
from orchestrator.project import open_project
from tests.bump.world import CAP, CGMANIFEST, PATCH, REQUIREMENTS, numbered, schema_header, todo_ids
from tests.support.cli import integrate
from tests.support.repos import SUBMODULE, commit, git


def summary_in(repo, onnx):
    project = open_project(repo, upstream=str(onnx))
    branch = project.branch("1.16.0")
    return summarise(project, branch, branch.tip())


def test_a_second_run_adds_nothing(world):
    world.release()
    first = world.bump()

    second = world.bump()

    assert (second["changed"], second["commit"], second["todo"]) == ([], first["commit"], first["todo"])
    message = git(world.repo, "log", "-1", "--format=%B")
    assert message.startswith("Update ONNX to 1.16.0\n") and f"- {REQUIREMENTS}" in message
    assert git(world.repo, "log", "-1", "--format=%(trailers:key=Onnx-Commit,valueonly)") == world.pinned


def test_a_branch_that_moved_adds_one_commit_after_a_persons(world):
    world.release("1.16.0rc1", tag=False)
    world.bump()
    theirs = commit(world.repo, {"kernel.cc": "new"}, "Add a kernel")
    commit(world.onnx, {"fix": "1"}, "Fix the checker, closes #12")
    newest = world.release("1.16.0rc2", tag=False)

    result = world.bump()

    assert (world.pinned, git(world.repo, "rev-parse", "HEAD^")) == (newest, theirs)
    subjects = ["Fix the checker, closes #12", "Release 1.16.0rc2"]
    assert [picked["subject"] for picked in result["picked_up"]] == subjects
    assert "closes PR 12" in git(world.repo, "log", "-1", "--format=%B")
    summary = summary_in(world.repo, world.onnx)
    assert (summary.old.version, summary.new.version) == ("1.15.0", "1.16.0rc2")
    assert [picked.subject for picked in summary.picked_up] == subjects
    assert "kernel.cc" not in summary.changed


def test_a_pin_and_a_cap_that_a_person_set_back_stay_and_are_reported(world):
    world.release(files={"onnx/defs/schema.h": schema_header(21)})
    world.bump()
    held = {REQUIREMENTS: "onnx==1.15.0\n", CAP: "constexpr int64_t kMaxSupportedOpset = 20;\n"}
    commit(world.repo, held, "Hold these back")

    assert world.bump()["changed"] == []
    for fix in ("1", "2"):
        git(world.onnx, "branch", "-f", "rel-1.16.0", commit(world.onnx, {"fix": fix}))
        result = world.bump()

        assert result["changed"] == [CGMANIFEST, SUBMODULE]
        assert todo_ids(result) == ["pins-set-by-hand"]
        assert f"{CAP}:1, {REQUIREMENTS}:1" in result["todo"][0]["detail"]


def test_a_pin_that_a_person_moved_to_the_candidate_follows_to_the_release(world):
    world.release("1.16.0rc1", tag=False)
    world.bump()
    commit(world.repo, {REQUIREMENTS: "onnx==1.16.0rc1\n"})
    world.release()

    assert todo_ids(world.bump()) == []
    assert world.read(REQUIREMENTS) == "onnx==1.16.0\n"


def test_a_candidate_that_is_tagged_as_it_stands_becomes_the_release(world):
    other = "tools/ci_build/requirements.txt"
    commit(world.repo, {other: "onnx==1.15.0\n"})
    world.release("1.16.0", tag=False)
    world.bump()
    commit(world.repo, {REQUIREMENTS: "onnx==1.16.0rc2\n"}, "Try the candidate's wheel")
    git(world.onnx, "tag", "v1.16.0")

    result = world.bump()

    assert world.read(REQUIREMENTS) == world.read(other) == "onnx==1.16.0\n"
    assert result["todo"] == [] and "Out of step" not in str(result["notes"])
    assert git(world.repo, "log", "-1", "--format=%s") == "Pin ONNX 1.16.0 as a release"


def test_a_pin_set_back_inside_the_tools_own_commit_is_not_moved_in_silence(world):
    world.release()
    world.bump()
    (world.repo / REQUIREMENTS).write_text("onnx==1.15.0\n", encoding="utf-8")
    git(world.repo, "commit", "-qa", "--amend", "--no-edit")

    assert f"and moved: {REQUIREMENTS}." in world.bump()["notes"][-1]


def test_a_clone_that_lacks_the_tag_does_not_turn_the_release_into_a_candidate(world):
    world.release()
    world.bump()
    git(world.onnx, "tag", "-d", "v1.16.0")

    assert "Fetch the tags" in world.bump(expect=2)["error"]["next_step"]


def test_going_back_within_a_release_takes_a_flag(world):
    first = world.release("1.16.0rc1", tag=False)
    git(world.onnx, "branch", "-f", "rel-1.16.0", commit(world.onnx, {"fix": "1"}))
    world.bump()
    before = world.head

    assert "--allow-downgrade" in world.bump(first, expect=2)["error"]["next_step"]
    assert world.head == before
    world.bump(first, "--allow-downgrade")
    assert world.pinned == first


def test_a_submodule_that_a_person_moved_is_not_moved_back(world):
    first = world.release("1.16.0rc1", tag=False)
    world.release("1.16.0rc2", tag=False)
    world.bump()
    commit(world.repo, {}, "rc2 is broken", {SUBMODULE: first})

    assert "by hand" in world.bump(expect=2)["error"]["cause"]
    assert world.bump(first)["changed"] == [CGMANIFEST]
    assert world.pinned == first


def test_a_pull_request_can_be_tried(world):
    proposed = commit(world.onnx, {"fix": "1"})
    git(world.onnx, "update-ref", "refs/pull/3855/head", proposed)

    result = world.bump("pull/3855")

    assert (result["branch"], world.pinned) == ("integrate/onnx-pull-3855", proposed)
    assert "trial-commit" in todo_ids(result)


def test_the_release_takes_nothing_along_from_a_pull_request_that_was_tried(world):
    fixed = {"CMakeLists.txt": numbered("build", at5="fix")}
    patch = world.add_patch(fixed, [PATCH])
    git(world.repo, "clone", "-q", str(world.onnx), str(world.repo / SUBMODULE))
    before, released = world.head, world.release()
    git(world.onnx, "update-ref", "refs/pull/3855/head", commit(world.onnx, fixed))
    assert PATCH in world.bump("pull/3855")["changed"]

    result = world.bump()

    assert (result["from"]["version"], git(world.repo, "rev-parse", "HEAD^")) == ("1.15.0", before)
    assert (world.repo / PATCH).read_bytes() == patch
    assert git(world.repo / SUBMODULE, "rev-parse", "HEAD") == released


def test_a_patch_release_whose_version_file_lags_passes_the_check(world):
    git(world.onnx, "branch", "rel-1.15.1", commit(world.onnx, {"fix": "1"}))

    result = world.bump("rel-1.15.1")

    assert result["to"]["version"] == "1.15.1"
    assert [todo["command"] for todo in result["todo"]] == ["integrate bump v1.15.1"]
    assert world.run("check", "--json").json["problems"] == []


def test_a_fresh_clone_gets_the_same_summary_and_a_mended_patch_unblocks_it(full_world, tmp_path):
    world = full_world
    world.add_patch({"CMakeLists.txt": numbered("build", at5="ours")}, [PATCH])
    world.release(files={"CMakeLists.txt": numbered("build", at5="theirs")})
    world.bump(expect=1)
    git(world.repo, "push", "-q", "origin", "main", "HEAD")
    git(tmp_path, "clone", "-q", f"{world.repo}.origin.git", "colleague")

    summary = summary_in(world.repo, world.onnx)

    assert summary == summary_in(tmp_path / "colleague", world.onnx)
    assert summary.blocked_reason == f"{PATCH} does not apply to onnx 1.16.0."
    assert (summary.patches[0].conflicts, summary.patches[0].carry_on) == (
        ("CMakeLists.txt",),
        "integrate bump rel-1.16.0",
    )
    assert "computed from a local clone" in summary.notes[0]
    assert tmp_path.name not in summary.model_dump_json()

    world.add_patch({"CMakeLists.txt": numbered("build", at5="both")}, [PATCH])
    summary = summary_in(world.repo, world.onnx)
    assert (summary.blocked_reason, summary.patches[0].status) == (None, "rebased")
    assert world.bump()["changed"] == []


def test_a_dry_run_prints_the_diff_and_writes_nothing(full_world):
    world = full_world
    world.add_patch({"CMakeLists.txt": numbered("build", at5="ours")})
    new = world.release(files={"CMakeLists.txt": numbered("build", at5="theirs")})
    before = world.everything()

    printed = world.run("bump", "rel-1.16.0", "--dry-run", expect=1).stdout

    assert f"+Subproject commit {new}" in printed and "\n+onnx==1.16.0; python_version" in printed
    assert world.everything() == before


@pytest.mark.parametrize(("error", "code"), [(KeyboardInterrupt, 130), (OSError("disk full"), 2)])
def test_an_interruption_leaves_the_checkout_as_it_was(world, monkeypatch, error, code):
    world.add_patch({"CMakeLists.txt": numbered("build", at5="ours")})
    world.release(files={"CMakeLists.txt": numbered("build", at5="theirs")})
    before = git(world.repo, "for-each-ref")

    def fail(*_):
        raise error

    monkeypatch.setattr(IntegrationBranch, "check_out", fail)
    world.bump(expect=code)

    assert (git(world.repo, "for-each-ref"), git(world.repo, "status", "--porcelain")) == (before, "")
    assert not list(world.repo.glob(".git/integrate/conflicts/*/*"))


def test_a_branch_that_git_cannot_create_leaves_the_checkout_as_it_was(world):
    world.release()
    git(world.repo, "branch", "integrate")

    assert "refs/heads/integrate" in world.bump(expect=2)["error"]["cause"]
    assert git(world.repo, "status", "--porcelain") == ""


def test_ctrl_c_after_the_commit_leaves_the_whole_bump_and_says_so(world, monkeypatch):
    world.add_patch({"CMakeLists.txt": numbered("build", at5="ours")})
    git(world.repo, "clone", "-q", str(world.onnx), str(world.repo / SUBMODULE))
    new = world.release(files={"CMakeLists.txt": numbered("build", at5="theirs")})
    check_out = IntegrationBranch.check_out

    def pressed_meanwhile(*arguments):
        check_out(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(IntegrationBranch, "check_out", pressed_meanwhile)

    assert "too late to stop" in world.run("bump", "rel-1.16.0", expect=130).stderr
    assert world.pinned == git(world.repo / SUBMODULE, "rev-parse", "HEAD") == new
    assert list(world.repo.glob(".git/integrate/conflicts/*/*/CMakeLists.txt"))


def test_bad_input_changes_nothing(world, tmp_path):
    git(world.onnx, "checkout", "-q", "--orphan", "old")
    world.release("1.14.0")
    before = world.everything()

    assert "rel-1.15.0" in world.bump("rel-1.51.0", expect=2)["error"]["next_step"]
    assert "older than" in world.bump("v1.14.0", expect=2)["error"]["cause"]
    assert "Give a REF" in world.run("bump", expect=2).stderr
    assert "nothing to continue" in world.run("bump", "--continue", expect=2).stderr
    assert "no known project" in integrate("bump", "1.15.0", "--repo", world.onnx, expect=2).stderr
    assert world.everything() == before

    (world.repo / REQUIREMENTS).write_text("edited", encoding="utf-8")
    assert REQUIREMENTS in world.bump("v1.15.0", expect=2)["error"]["cause"]


def test_a_clone_that_lacks_a_files_content_is_not_read_as_if_the_file_were_empty(world):
    world.release(files={"onnx/defs/schema.h": schema_header(21)})
    blob = git(world.onnx, "rev-parse", "HEAD:onnx/defs/schema.h")
    stored = world.onnx / ".git/objects" / blob[:2] / blob[2:]
    stored.rename(stored.with_suffix(".gone"))

    assert "lacks the content of onnx/defs/schema.h" in world.bump(expect=2)["error"]["cause"]


def test_nothing_to_do_starts_no_branch(world):
    assert "Nothing to commit" in world.run("bump", "v1.15.0").stdout
    assert git(world.repo, "branch", "--format=%(refname:short)") == "main"


@pytest.mark.parametrize("work", [None, "edit", "commit"])
def test_an_initialised_submodule_follows_unless_it_holds_work(world, work):
    submodule = world.repo / SUBMODULE
    git(world.repo, "clone", "-q", str(world.onnx), str(submodule))
    if work == "edit":
        (submodule / "CMakeLists.txt").write_text("mine", encoding="utf-8")
    stays_at = commit(submodule, {"mine": "1"}) if work == "commit" else world.pinned
    new = world.release()

    outcome = world.run("bump", "rel-1.16.0")

    assert world.pinned == new
    assert git(submodule, "rev-parse", "HEAD") == (stays_at if work else new)
    assert ("git submodule update" in outcome.stderr) == bool(work)
