from pathlib import Path

import pytest

from tests.bump.sample_project import (
    COPY,
    PATCH,
    PORTFILE,
    listing_only,
    needs_gnu_gzip,
    numbered,
    statuses,
    todo_ids,
)
from tests.support.cli import integrate, words_of
from tests.support.repos import SUBMODULE, commit, git

BUILD, CHECKER = "CMakeLists.txt", "onnx/checker.cc"


def work_tree(result):
    return Path(result["patches"][0]["work_tree"])


def save(file, text):
    file.write_bytes(text.encode())


@pytest.fixture
def conflict(project):
    """onnx and the patch both changed line 5 of the build. The patch's other file merges."""
    project.add_patch({BUILD: numbered("build", at5="ours"), CHECKER: numbered("check", at9="ours")})
    project.release("1.16.0rc1", {BUILD: numbered("build", at5="theirs")}, tag=False)
    return project.bump(expect=1)


def test_a_patch_that_applies_at_an_offset_is_left_alone(project):
    project.add_patch({BUILD: numbered("build", at20="ours")})
    project.release(files={BUILD: "new\nlines\n" + numbered("build")})

    result = project.bump()

    assert statuses(result) == {PATCH: "applies", COPY: "applies"}
    assert PATCH not in result["changed"]


@pytest.mark.parametrize(("paths", "status"), [([PATCH], "applies"), ([PATCH, COPY], "rebased")])
def test_fuzz_is_allowed_for_gnu_patch_but_not_for_git_apply(project, paths, status):
    project.add_patch({BUILD: numbered("build", at20="ours")}, paths)
    project.release(files={BUILD: numbered("build", at17="theirs")})

    assert statuses(project.bump()) == dict.fromkeys(paths, status)
    assert len({project.read(path) for path in paths}) == 1
    project.run("check")


def test_hunks_that_went_upstream_are_dropped(project):
    fixes = {BUILD: numbered("build", at5="fix", at30="ours"), CHECKER: numbered("check", at9="fix")}
    original = project.add_patch({**fixes, "onnx/extra.h": "ours\n"}).decode()
    project.release(files={BUILD: numbered("build", at5="fix"), CHECKER: fixes[CHECKER]})

    result = project.bump()

    assert statuses(result) == {PATCH: "rebased", COPY: "rebased"}
    assert result["patches"][0]["dropped"] == [CHECKER]
    assert project.patched(BUILD) == fixes[BUILD]
    assert "fix" not in project.read(PATCH) and project.read(PATCH) == project.read(COPY)
    assert project.read(PATCH).endswith(original[original.index("diff --git a/onnx/extra.h") :])


def test_a_fix_that_went_upstream_is_no_conflict_though_git_aligns_the_two_copies_differently(project):
    def lines(letters):
        return "".join(f"{letter}\n" for letter in letters)

    commit(
        project.repo,
        {},
        "Start from here",
        {SUBMODULE: project.release("1.15.1", {BUILD: lines("tuvwa}}bz")})},
    )
    project.add_patch({BUILD: lines("tuvwyxy}xz"), CHECKER: numbered("check", at9="ours")}, [PATCH])
    project.release(files={BUILD: lines("xx}tuvwyxy}xz")})

    assert project.bump()["patches"][0]["dropped"] == [BUILD]


def test_a_patch_follows_a_file_that_onnx_moved(project):
    project.add_patch({CHECKER: numbered("check", at9="ours")})
    project.release(files={CHECKER: None, "onnx/common/checker.cc": numbered("check", at30="theirs")})

    project.bump()

    assert project.patched("onnx/common/checker.cc") == numbered("check", at9="ours", at30="theirs")


def test_a_patch_that_went_upstream_whole_leaves_nothing_that_breaks_the_build(project):
    project.add_patch({BUILD: numbered("build", at5="fix")})
    project.release(files={BUILD: numbered("build", at5="fix")})

    result = project.bump()

    assert project.read(PATCH) == "" and f"remove-{PATCH}" in todo_ids(result)
    assert not (project.repo / COPY).exists() and "binskim" not in project.read(PORTFILE)
    project.run("check")


@needs_gnu_gzip
def test_a_port_that_loses_a_patch_gets_its_new_hash_too(full_project):
    full_project.add_patch({BUILD: numbered("build", at5="fix")}, [COPY])
    full_project.release(files={BUILD: numbered("build", at5="fix")})

    full_project.bump()

    assert "binskim" not in full_project.read(PORTFILE)
    full_project.run("check")


def test_a_downgrade_notes_that_dropped_hunks_are_not_restored(project):
    project.add_patch({BUILD: numbered("build", at5="fix"), CHECKER: numbered("check", at9="ours")}, [PATCH])
    without_the_fix = project.release("1.16.0rc1", tag=False)
    project.release("1.16.0rc2", {BUILD: numbered("build", at5="fix")}, tag=False)
    assert "not put back" not in str(project.bump()["notes"])

    assert f"not put back: compare {PATCH}" in project.bump(without_the_fix, "--allow-downgrade")["notes"][-1]


def test_patches_are_rebased_in_the_order_of_the_port(project):
    first, second = "cmake/vcpkg-ports/onnx/z-first.patch", "cmake/vcpkg-ports/onnx/a-second.patch"
    project.add_patch({BUILD: numbered("build", at5="one")}, [first])
    commit(project.onnx, {BUILD: numbered("build", at5="one")})
    project.add_patch({BUILD: numbered("build", at5="one, then two")}, [second])
    listing = listing_only("z-first.patch", "a-second.patch", "# unused.patch")
    commit(project.repo, {PORTFILE: listing, "cmake/vcpkg-ports/onnx/unused.patch": "not a patch"})
    project.release(files={BUILD: numbered("build", at8="theirs")})

    assert list(statuses(project.bump()).items()) == [(first, "rebased"), (second, "rebased")]
    project.run("check")


def test_a_patch_waits_for_the_conflict_in_the_one_that_it_builds_on(project):
    steps = [
        {"at5": "one", "at30": "draft"},
        {"at5": "one", "at15": "two", "at30": "draft"},
        {"at5": "one", "at15": "two"},
    ]
    names = [f"cmake/vcpkg-ports/onnx/{name}.patch" for name in ("one", "two", "three")]
    for name, edits in zip(names, steps, strict=True):
        project.add_patch({BUILD: numbered("build", **edits)}, [name])
        commit(project.onnx, {BUILD: numbered("build", **edits)})
    commit(project.repo, {PORTFILE: listing_only("one.patch", "two.patch", "three.patch")})
    theirs = {"at5": "theirs", "at15": "theirs", "at27": "theirs"}
    project.release(files={BUILD: numbered("build", **theirs)})

    first = project.bump(expect=1)

    assert statuses(first) == dict.fromkeys(names, "conflict")
    assert [bool(patch["work_tree"]) for patch in first["patches"]] == [True, False, False]

    resolved = {**theirs, "at5": "both", "at30": "draft"}
    save(work_tree(first) / BUILD, numbered("build", **resolved))
    second = project.bump(expect=1)["patches"][1]
    save(Path(second["work_tree"], BUILD), numbered("build", **{**resolved, "at15": "both"}))

    assert list(statuses(project.bump()).values()) == ["applies", "rebased", "rebased"]
    assert " theirs\n build 28\n build 29\n-draft\n+build 30\n" in project.read(names[2])
    project.run("check")


def test_a_conflict_commits_the_rest_and_is_resolved_in_the_work_tree(project, conflict, monkeypatch):
    tree, original = work_tree(conflict), git(project.repo, "show", f"main:{PATCH}")
    assert statuses(conflict) == {PATCH: "conflict", COPY: "conflict"}
    assert project.pinned == conflict["to"]["commit"] and project.read(PATCH).strip() == original
    assert f"UU {BUILD}" in git(tree, "status", "--porcelain")

    again = project.run("bump", "rel-1.16.0", expect=1)
    assert str(tree) in again.stdout and project.head == conflict["commit"]

    # Saved by a Windows editor, and the command is run from where the editing was done.
    save(tree / BUILD, "\ufeff" + numbered("build", at5="both").replace("\n", "\r\n"))
    with monkeypatch.context() as inside:
        inside.chdir(tree)
        words = words_of(conflict["patches"][0]["carry_on"])
        result = integrate(*words, "--json", expect=0).json

    assert result["changed"] == [PATCH, COPY] and project.read(PATCH) == project.read(COPY)
    assert project.patched(BUILD) == numbered("build", at5="both")
    assert project.patched(CHECKER) == numbered("check", at9="ours")
    assert not (tree / BUILD).exists()


def test_leftover_markers_and_unexplained_files_are_refused(project, conflict):
    tree = work_tree(conflict)
    save(tree / BUILD, numbered("build", at5="theirs\n=======\nours"))
    assert project.run("bump", "--continue", "--json", expect=1).json["patches"][0]["conflicts"] == [BUILD]

    save(tree / BUILD, numbered("build", at5="both"))
    save(tree / f"{BUILD}.orig", "a merge tool's backup")
    save(tree / "minimal.cmake", "new\n")
    assert "minimal.cmake" in project.run("bump", "--continue", expect=1).stdout
    assert project.head == conflict["commit"]

    git(tree, "add", BUILD, "minimal.cmake")
    git(tree, "commit", "-qm", "Resolve")
    project.run("bump", "--continue")
    assert project.patched("minimal.cmake") == "new\n"


def test_a_reset_work_tree_does_not_empty_the_patch(project, conflict):
    git(work_tree(conflict), "reset", "-q", "--hard")

    assert "To start over" in project.run("bump", "rel-1.16.0", expect=1).stdout
    assert project.head == conflict["commit"]


def test_edits_survive_while_the_release_branch_moves(project, conflict):
    first = work_tree(conflict)
    half_done = (first / BUILD).read_text(encoding="utf-8").replace("build 30", "half done")
    save(first / BUILD, half_done)
    moved = project.release("1.16.0rc2", {BUILD: numbered("build", at5="theirs again")}, tag=False)

    assert work_tree(project.bump(expect=1)) == first and project.pinned == moved
    assert (first / BUILD).read_text(encoding="utf-8") == half_done

    save(first / BUILD, numbered("build", at5="both", at30="done"))
    second = work_tree(project.bump(expect=1))
    assert first.exists() and "both\n>>>>>>>" in (second / BUILD).read_text(encoding="utf-8")

    save(second / BUILD, numbered("build", at5="both again", at30="done"))
    project.release(files={CHECKER: numbered("check", at6="theirs")})
    project.bump()

    assert project.patched(BUILD) == numbered("build", at5="both again", at30="done")
    assert project.patched(CHECKER) == numbered("check", at6="theirs", at9="ours")
    assert not first.exists() and not second.exists()


def test_an_untouched_work_tree_moves_with_the_release_branch(project, conflict):
    project.release("1.16.0rc2", {BUILD: numbered("build", at5="theirs again")}, tag=False)

    fresh = work_tree(project.bump(expect=1))

    assert "theirs again" in (fresh / BUILD).read_text(encoding="utf-8")
    assert not work_tree(conflict).exists()


def test_edits_are_kept_when_a_colleague_fixes_the_patch_first(project, conflict):
    save(work_tree(conflict) / BUILD, "my attempt\n")
    project.add_patch({BUILD: numbered("build", at5="both")})

    outcome = project.run("bump", "rel-1.16.0")

    assert "that folder stays" in outcome.stderr
    assert (work_tree(conflict) / BUILD).read_bytes() == b"my attempt\n"


def test_a_file_that_onnx_deleted_is_a_conflict(project):
    project.add_patch({BUILD: numbered("build", at5="ours"), CHECKER: numbered("check", at9="ours")})
    project.release(files={CHECKER: None})
    tree = work_tree(project.bump(expect=1))
    project.bump(expect=1)

    (tree / CHECKER).unlink()

    assert project.bump()["patches"][0]["dropped"] == [CHECKER]


def test_a_patch_that_never_applied_shows_its_rejected_hunk(project):
    diff = project.add_patch({BUILD: numbered("build", at5="ours", at30="ours too")})
    commit(project.repo, {PATCH: diff.replace(b"-build 5", b"-long gone"), COPY: None})
    project.release()

    shown = (work_tree(project.bump(expect=1)) / BUILD).read_text(encoding="utf-8")

    assert "long gone" in shown and "<<<<<<<" in shown and "ours too" in shown


def test_a_patch_saved_with_crlf_is_fixed(project):
    diff = project.add_patch({BUILD: numbered("build", at5="ours")}, [PATCH])
    commit(project.repo, {PATCH: diff.replace(b"\n", b"\r\n")})
    project.release()

    assert statuses(project.bump()) == {PATCH: "rebased"}
    assert (project.repo / PATCH).read_bytes() == diff


@pytest.mark.parametrize(
    ("content", "flaw"),
    [
        ("just words\n", "holds no unified diff"),
        ("--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@\n-a\n+b\n", "line counts are wrong"),
        ("--- /dev/null\n+++ b/../outside\n@@ -0,0 +1 @@\n+a\n", "no path inside onnx"),
    ],
)
def test_a_patch_that_cannot_be_read_is_a_conflict_that_says_why(project, content, flaw):
    commit(project.repo, {PATCH: content})
    project.release()

    assert flaw in " ".join(project.run("bump", "rel-1.16.0", expect=1).stdout.split())
    assert project.read(PATCH) == content
