"""`integrate refresh` on a branch that holds a bump."""

import pytest

from orchestrator.bump.pinned import Pinned
from orchestrator.bump.summary import summarise
from orchestrator.project import open_project
from tests.bump.sample_project import CAP, COPY, DEPS, PATCH, REQUIREMENTS, numbered
from tests.refresh.helpers import change, on_main, refresh, tree_of_a_fresh_start
from tests.support.repos import SUBMODULE, commit, git

NEXT_TO_THE_PIN = {DEPS: ("c" * 40, "e" * 40)}
NEW_PIN = "tools/ci_build/github/windows/python/requirements.txt"
CHECKER = "onnx/checker.cc"


def pinned_on(sample):
    project = open_project(sample.repo, upstream=str(sample.onnx))
    branch = project.current_integration()
    return Pinned(project, project.state_of(branch))


def test_conflicts_in_pins_and_caps_end_as_in_a_fresh_bump(project):
    bumped = project.head
    files = {**NEXT_TO_THE_PIN, CAP: ("int64_t", "int"), NEW_PIN: "onnx==1.15.0\n", "notes.txt": "two\n"}
    main = on_main(project, files)

    planned = refresh(project, "--dry-run")
    assert (planned["commit"], project.head) == (None, bumped)
    result = refresh(project)

    assert (result["settled"], result["updated"], result["conflicts"]) == ([DEPS, CAP], [NEW_PIN], [])
    assert {**planned, "commit": project.head} == result
    assert git(project.repo, "log", "-1", "--format=%P").split() == [bumped, main]
    assert git(project.repo, "status", "--porcelain") == ""
    assert "integrate" not in git(project.repo, "ls-remote", "origin")
    pinned = pinned_on(project)
    summary = summarise(pinned.project, pinned.state)
    assert (pinned.state.fork.commit, pinned.held, summary.outdated_pins) == (main, set(), ())
    assert NEW_PIN in summary.changed
    assert "notes.txt" not in summary.changed
    assert refresh(project)["commit"] is None
    assert git(project.repo, "rev-parse", "HEAD^{tree}") == tree_of_a_fresh_start(
        project, ("bump", "rel-1.16.0")
    )


def test_a_persons_edits_are_kept_through_two_refreshes(project):
    change(project, {DEPS: ("#Name", "#Mine"), REQUIREMENTS: ("1.16.0", "1.15.0")})
    on_main(project, NEXT_TO_THE_PIN)
    refresh(project)
    on_main(project, {DEPS: ("e" * 40, "f" * 40), REQUIREMENTS: ("numpy", "scipy\npytest\nnumpy")})

    assert refresh(project)["settled"] == [DEPS]

    assert all(text in project.read(DEPS) for text in ("#Mine", "v1.16.0.zip", "f" * 40))
    assert "scipy\npytest\nnumpy\nonnx==1.15.0" in project.read(REQUIREMENTS)
    assert [identity[0] for identity in pinned_on(project).held] == [REQUIREMENTS]


def test_a_persons_conflict_moves_nothing_and_can_be_merged_by_hand(project):
    mine = change(project, {"notes.txt": "mine\n"})
    main = on_main(project, {**NEXT_TO_THE_PIN, "notes.txt": "theirs\n"})

    outcome = project.run("refresh", "--json", expect=1)
    assert (outcome.json["commit"], outcome.json["conflicts"], project.head) == (None, ["notes.txt"], mine)
    assert "--by-hand" in outcome.stderr
    assert git(project.repo, "status", "--porcelain") == ""

    refresh(project, "--by-hand", expect=1)
    git(project.repo, "merge", "--abort")
    assert git(project.repo, "status", "--porcelain") == ""
    refresh(project, "--by-hand", expect=1)
    assert git(project.repo, "status", "--porcelain").splitlines() == [f"M  {DEPS}", "UU notes.txt"]
    assert "<<<<<<<" in project.read("notes.txt")
    commit(project.repo, {"notes.txt": "both\n"})
    assert git(project.repo, "log", "-1", "--format=%P").split() == [mine, main]
    assert all(text in project.read(DEPS) for text in ("v1.16.0.zip", "e" * 40))


def test_a_persons_edit_in_a_file_of_the_tools_is_not_overruled(project):
    change(project, {DEPS: ("d" * 40, "1" * 40)})
    on_main(project, NEXT_TO_THE_PIN)

    assert refresh(project, expect=1)["conflicts"] == [DEPS]


def test_a_pin_that_came_with_a_persons_merge_is_not_held(project):
    main = on_main(project, {DEPS: ("#Name", "#Theirs")})
    git(project.repo, "merge", "--no-commit", "--strategy=ours", "main")
    git(project.repo, "checkout", "main", "--", DEPS)
    commit(project.repo, {})

    assert pinned_on(project).state.fork.commit == main
    assert project.bump()["changed"] == [DEPS]


def test_the_base_has_taken_a_patch_release(project):
    git(project.onnx, "switch", "-q", "-c", "patches", "v1.15.0")
    patch_release = project.release("1.15.1")
    on_main(project, {REQUIREMENTS: ("1.15.0", "1.15.1")}, {SUBMODULE: patch_release})

    assert refresh(project)["settled"] == [SUBMODULE, REQUIREMENTS]

    pinned = pinned_on(project)
    assert (pinned.state.old.version, pinned.state.pinned.version, pinned.held) == ("1.15.1", "1.16.0", set())
    assert "onnx==1.16.0" in project.read(REQUIREMENTS)


def test_a_newer_onnx_on_the_base_is_never_taken_back(project):
    on_main(project, {}, {SUBMODULE: project.release("1.17.0")})

    result = refresh(project, expect=1)

    assert result["conflicts"] == [SUBMODULE]
    assert "1.17.0" in result["reasons"][SUBMODULE]


def test_a_tag_that_came_after_the_bump_is_left_to_the_next_bump(unbumped):
    unbumped.release(tag=False)
    unbumped.bump()
    git(unbumped.onnx, "tag", "v1.16.0")
    on_main(unbumped, NEXT_TO_THE_PIN)

    assert refresh(unbumped)["updated"] == []
    assert f"{unbumped.pinned}.zip" in unbumped.read(DEPS)


def patch_on_main(project, **lines):
    git(project.repo, "switch", "-q", "main")
    git(project.onnx, "switch", "-q", "--detach", "v1.15.0")
    project.add_patch({CHECKER: numbered("check", **lines)})
    git(project.onnx, "switch", "-q", "main")
    git(project.repo, "push", "-q")
    git(project.repo, "switch", "-q", "-")


@pytest.fixture
def patched(unbumped):
    unbumped.without_archives().add_patch({CHECKER: numbered("check", at10="ours")})
    git(unbumped.repo, "push", "-q")
    return unbumped


def test_a_patch_that_the_tool_rebased_for_a_candidate_is_rebased_again(patched):
    changed = numbered("check", at7="new", at8="new", at12="new")
    patched.release("1.16.0rc1", {CHECKER: changed})
    patched.bump()
    patched.release("1.16.0", {CHECKER: f"first\n{changed}"})
    patched.bump()
    patch_on_main(patched, at10="ours, mended", at30="more")

    assert refresh(patched)["settled"] == [PATCH, COPY]
    expected = numbered("check", at7="new", at8="new", at10="ours, mended", at12="new", at30="more")
    assert patched.patched(CHECKER) == f"first\n{expected}"


def test_a_patch_that_a_person_resolved_is_theirs(patched):
    patched.release(files={CHECKER: numbered("check", at10="onnx")})
    work_tree = patched.repo / patched.bump(expect=1)["patches"][0]["work_tree"]
    (work_tree / CHECKER).write_bytes(numbered("check", at10="both").encode())
    patched.bump()
    on_main(patched, {REQUIREMENTS: ("numpy", "numpy>=2")})
    refresh(patched)
    assert "+both" in patched.read(PATCH)
    patch_on_main(patched, at10="ours, mended")

    assert refresh(patched, expect=1)["conflicts"] == [PATCH, COPY]


def test_a_new_hunk_beside_an_edit_of_onnx_is_settled_and_listed(patched):
    patched.release(files={CHECKER: numbered("check", at31="onnx")})
    patched.bump()
    patch_on_main(patched, at10="ours", at30="more")

    refresh(patched)

    assert patched.patched(CHECKER) == numbered("check", at10="ours", at30="more", at31="onnx")
    assert git(patched.repo, "log", "-1", "--format=%B").count(f"{CHECKER}:30") == 2  # the patch and its copy


def test_a_new_hunk_that_does_not_fit_the_new_onnx_needs_a_person(patched):
    patched.release(files={CHECKER: numbered("check", at30="onnx")})
    patched.bump()
    patch_on_main(patched, at10="ours", at30="more")

    assert "integrate bump rel-1.16.0" in refresh(patched, expect=1)["reasons"][PATCH]


def test_the_merge_is_signed_off_where_the_playbook_asks(project):
    playbook = project.playbook("sign_off = true\n")
    on_main(project, {"notes.txt": "two\n"})

    assert "Would sign off" in project.run("refresh", "--dry-run", *playbook).text
    refresh(project, *playbook)
    assert "Signed-off-by: Release Manager" in git(project.repo, "log", "-1", "--format=%(trailers)")


def test_the_merge_is_the_tools_in_every_clone_until_it_is_amended(project):
    def merges_of_people():
        return pinned_on(project).state.branch.peoples_merges(project.head)

    on_main(project, NEXT_TO_THE_PIN)
    refresh(project)
    git(project.repo, "update-ref", "-d", f"refs/integrate/generated/{project.head}")  # as in another clone
    assert merges_of_people() == []

    (project.repo / "notes.txt").write_bytes(b"mine\n")
    git(project.repo, "commit", "-qa", "--amend", "--no-edit")
    assert merges_of_people() == [project.head]


def test_a_branch_that_is_merged_is_not_refreshed(project):
    branch = git(project.repo, "branch", "--show-current")
    git(project.repo, "switch", "-q", "main")
    git(project.repo, "merge", "-q", "--no-ff", "-m", "Merge", branch)

    assert "already" in refresh(project, "--release", "1.16.0", expect=2)["error"]["cause"]
