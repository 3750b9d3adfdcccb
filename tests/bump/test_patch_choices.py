"""Conflicts that the tool settles or that one word resolves, on real repositories."""

from pathlib import Path

import pytest

from orchestrator.blocks import markdown
from orchestrator.bump.patches.choices import open_conflicts, plan_choices
from orchestrator.bump.patches.model import Choice
from orchestrator.bump.summary import summarise
from orchestrator.errors import UsageError
from orchestrator.project import open_project
from tests.bump.sample_project import COPY, PATCH, PORTFILE, listing_only, numbered, statuses
from tests.support.repos import SUBMODULE, commit, git

BUILD, CHECKER = "CMakeLists.txt", "onnx/checker.cc"


def opened(project, repo=None):
    found = open_project(repo or project.repo, upstream=str(project.onnx))
    found.repository.stay_steady()  # as in a command
    return found, found.branch("1.16.0")


def summary_of(project, repo=None):
    found, branch = opened(project, repo)
    return summarise(found, found.state_of(branch))


def plan(project, choices, why="It is fixed upstream"):
    conflicts = {conflict.file: conflict for conflict in open_conflicts(*opened(project))}
    return plan_choices(*opened(project), {conflicts[file]: it for file, it in choices.items()}, why)


def apply(planned):
    with planned.committing():
        planned.branch.append(planned.changeset, generated=False)


def last_message(project):
    return git(project.repo, "log", "-1", "--format=%B")


def test_a_settled_region_needs_nobody_and_is_listed_for_review_in_any_clone(project, tmp_path):
    project.add_patch({BUILD: numbered("build", at2="a\nb\nc", at9="ours")})
    project.release(files={BUILD: numbered("build", at10="theirs")})

    result = project.bump()

    settled = [{"path": BUILD, "line": 9, "rule": "keep-both"}]
    assert [(it["settled"], it["by_hand"]) for it in result["patches"]] == [(settled, False)] * 2
    assert project.patched(BUILD) == numbered("build", at2="a\nb\nc", at9="ours", at10="theirs")
    assert f"{BUILD}:9" in last_message(project) and "Onnx-Resolved" not in last_message(project)

    assert project.bump()["patches"][0]["settled"] == settled

    git(project.repo, "push", "-q", "origin", "main", "HEAD")
    git(tmp_path, "clone", "-q", f"{project.repo}.origin.git", "colleague")
    summary = summary_of(project, tmp_path / "colleague")
    assert [(it["settled"], it["by_hand"]) for it in summary.as_json()["patches"]] == [(settled, False)] * 2
    assert f"{BUILD}:9" in markdown.render(summary.for_reviewers())


def test_files_are_decided_one_by_one_and_every_copy_follows(project):
    ours = {BUILD: numbered("build", at5="ours", at20="next"), CHECKER: numbered("check", at9="ours")}
    project.add_patch(ours, [PATCH])
    project.add_patch({**ours, "port.txt": "only here\n"}, [COPY])
    theirs = {BUILD: numbered("build", at5="theirs", at21="door"), CHECKER: numbered("check", at9="theirs")}
    project.release(files=theirs)
    tree = Path(project.bump(expect=1)["patches"][0]["work_tree"])
    assert (tree / BUILD).read_text(encoding="utf-8").count("<<<<<<<") == 1

    conflicts = open_conflicts(*opened(project))
    assert [(it.file, it.patches) for it in conflicts] == [(BUILD, (PATCH, COPY)), (CHECKER, (PATCH, COPY))]
    assert all(word in " ".join(conflicts[0].evidence) for word in ("+ ours", "+ theirs", "Caused by"))

    apply(plan(project, {BUILD: Choice.ONNX}, "Fixed upstream\n\nOnnx-Deferred: Abs-13"))

    trailers = git(project.repo, "log", "-1", "--format=%(trailers)")
    assert f"Onnx-Resolved: {PATCH}" in trailers and f"Onnx-Resolved: {COPY}" in trailers
    assert "Fixed upstream" in last_message(project) and "\nOnnx-Deferred" not in last_message(project)
    halfway = summary_of(project)
    assert halfway.patch_conflicts == conflicts[1:] and not tree.exists()
    assert f"{BUILD}:20" in last_message(project) and halfway.patches[0].settled
    with pytest.raises(UsageError, match="no longer has"):
        plan_choices(*opened(project), {conflicts[0]: Choice.PATCH}, None)

    apply(plan(project, {CHECKER: Choice.PATCH}))

    assert project.patched(BUILD) == numbered("build", at5="theirs", at20="next", at21="door")
    assert project.patched(CHECKER) == ours[CHECKER]
    outcomes = [(it.status, it.by_hand, [*map(str, it.settled)]) for it in summary_of(project).patches]
    assert outcomes == [("rebased", True, [f"{BUILD}:20"])] * 2


def test_a_choice_never_passes_over_edits_in_the_work_tree(project):
    project.add_patch({BUILD: numbered("build", at5="ours")})
    project.release(files={BUILD: numbered("build", at5="theirs")})
    bumped = project.bump(expect=1)
    planned = plan(project, {BUILD: Choice.BOTH})
    file = Path(bumped["patches"][0]["work_tree"], BUILD)
    file.write_bytes(b"half done\n")

    for attempt in (lambda: apply(planned), lambda: plan(project, {BUILD: Choice.BOTH})):
        with pytest.raises(UsageError, match="your edits"):
            attempt()

    assert (file.read_bytes(), project.head) == (b"half done\n", bumped["commit"])


def test_a_name_that_onnx_lost_is_warned_of(project):
    old = numbered("build", at5="set(ONNX_SRCS a.cc)", at30="add_library(onnx ${ONNX_SRCS})")
    commit(project.repo, {}, "Start from here", {SUBMODULE: project.release("1.15.1", {BUILD: old})})
    project.add_patch({BUILD: old.replace("a.cc", "minimal.cc")})
    project.release(files={BUILD: numbered("build", at5="add_subdirectory(onnx)  # was ONNX_SRCS")})
    project.bump(expect=1)

    planned = plan(project, {BUILD: Choice.BOTH})
    apply(planned)

    assert "ONNX_SRCS" in planned.warnings[0] and "ONNX_SRCS" in last_message(project)
    summary = summary_of(project)
    assert [it.lost_names for it in summary.patches] == [("ONNX_SRCS",)] * 2
    assert "ONNX_SRCS" in markdown.render(summary.for_reviewers())
    assert "ONNX_SRCS" in project.run("bump", "rel-1.16.0").stdout


def test_lines_that_moved_to_another_file_are_left_to_a_person(project):
    old = numbered("build", at5="/wd4244 # conversion")
    commit(project.repo, {}, "Start from here", {SUBMODULE: project.release("1.15.1", {BUILD: old})})
    project.add_patch({BUILD: old.replace("/wd4244 # conversion\n", "")})
    moved = {
        BUILD: old.replace("/wd4244 # conversion\nbuild 6\n", ""),
        "cmake/Utils.cmake": "(\n  /wd4244)\n",
    }
    project.release(files=moved)

    output = project.run("bump", "rel-1.16.0", expect=1).stdout

    assert "cmake/Utils.cmake:2" in output and "- /wd4244" in output


def test_deleted_and_binary_files_offer_only_the_choices_that_exist(project):
    commit(project.repo, {}, "Start", {SUBMODULE: project.release("1.15.1", {"data": b"a\n" * 9000 + b"\0"})})
    project.add_patch({CHECKER: numbered("check", at9="ours"), "data": b"b\n" + b"a\n" * 8999 + b"\0"})
    project.release(files={CHECKER: None, "data": b"c\n" + b"a\n" * 8999 + b"\0"})
    project.bump(expect=1)

    with pytest.raises(UsageError, match="not possible"):
        plan(project, {"data": Choice.BOTH})
    apply(plan(project, {CHECKER: Choice.ONNX, "data": Choice.ONNX}))

    assert project.read(PATCH) == "" and not (project.repo / COPY).exists()


def test_hunks_that_fit_no_onnx_can_only_be_dropped(project):
    hunks = (
        "@@ -3,1 +2,0 @@\n-long gone\n@@ -5,1 +4,1 @@\n-gone too\n+ours\n@@ -9,1 +8,1 @@\n-build 9\n+fits\n"
    )
    commit(project.repo, {PATCH: f"--- a/{BUILD}\n+++ b/{BUILD}\n{hunks}"})
    project.release()
    undecided = project.bump(expect=1)["patches"][0]["undecided"][0]
    assert (undecided["choices"], len(undecided["regions"])) == (["onnx"], 2)

    apply(plan(project, {BUILD: Choice.ONNX}))

    assert project.patched(BUILD) == numbered("build", at9="fits")


def test_a_patch_that_waited_follows_and_is_not_credited_to_a_person(project):
    first, second = (f"cmake/vcpkg-ports/onnx/{name}.patch" for name in ("one", "two"))
    project.add_patch({BUILD: numbered("build", at5="one")}, [first])
    project.add_patch({BUILD: numbered("build", at20="two")}, [second])
    commit(project.repo, {PORTFILE: listing_only("one.patch", "two.patch")})
    project.release(files={BUILD: numbered("build", at5="theirs", at21="theirs")})
    assert statuses(project.bump(expect=1)) == {first: "conflict", second: "conflict"}

    apply(plan(project, {BUILD: Choice.PATCH}))

    outcomes = [(it.status, it.by_hand, len(it.settled)) for it in summary_of(project).patches]
    assert outcomes == [("rebased", True, 0), ("rebased", False, 1)]
    assert f"{BUILD}:20" in last_message(project)


def test_a_region_that_is_settled_in_a_persons_hunk_is_listed_too(project):
    project.add_patch({BUILD: numbered("build", at2="ours")})
    project.release(tag=False)
    project.bump()
    project.add_patch({BUILD: numbered("build", at2="ours", at20="by hand")})
    project.release(files={BUILD: numbered("build", at21="theirs")})

    project.bump()

    assert f"{BUILD}:20" in last_message(project)
    assert f"{BUILD}:20" in markdown.render(summary_of(project).for_reviewers())
