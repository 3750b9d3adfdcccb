"""Whatever people do in a conflict's work tree, neither the patch nor their work is lost."""

import codecs
import os
import shutil
from pathlib import Path

import pytest

from orchestrator.bump.patches.work_trees import Record, Unfinished, WorkTree, list_work_trees
from tests.bump.sample_project import COPY, PATCH, numbered
from tests.support.disks import delete_files
from tests.support.repos import commit, git

BUILD, CHECKER = "CMakeLists.txt", "onnx/checker.cc"
RESOLVED = numbered("build", at5="both")


def open_conflict(project, files):
    project.add_patch(files)
    project.release(files={BUILD: numbered("build", at5="theirs")})
    return Path(project.bump(expect=1)["patches"][0]["work_tree"])


@pytest.fixture(scope="module")
def _conflict(project_template, tmp_path_factory):
    """The build file is in conflict, and the checker merged. onnx has one more commit."""
    project = project_template.copy_to(tmp_path_factory.mktemp("conflict") / "copy")
    tree = open_conflict(
        project, {BUILD: numbered("build", at5="ours"), CHECKER: numbered("check", at9="ours")}
    )
    return tree, commit(project.onnx, {BUILD: "later\n", CHECKER: "later\n"})


@pytest.fixture
def do(_conflict, tmp_path):
    """Carries out git commands, `save FILE` and `delete FILE` in a copy of the work tree, and reads it."""
    original, later = _conflict
    folder = shutil.copytree(original, tmp_path / "conflicts" / "tree")

    def carry_out(*steps):
        for step in steps:
            verb, *words = step.replace("LATER", later).split()
            if verb == "save":
                (folder / words[0]).write_bytes(f"{RESOLVED}{' '.join(words[1:])}".encode())
            elif verb == "delete":
                (folder / words[0]).unlink()
            else:
                git(folder, verb, *words)
        return list_work_trees(folder.parent)[0]

    return carry_out


RESOLVE = (f"save {BUILD}", f"add {BUILD}")
TAKE_ONNX = (f"checkout --ours {BUILD}", f"add {BUILD}")


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        (["reset --hard"], "is_empty"),
        ([*RESOLVE, "stash"], "is_empty"),
        ([*RESOLVE, "commit -m Resolve", "reset --hard HEAD^"], "is_empty"),
        ([*RESOLVE, "switch -c mine", "commit -m Resolve", "switch --detach HEAD^"], "is_empty"),
        (["checkout HEAD -- ."], "is_empty"),
        (["checkout -f HEAD^"], "left_commit"),
        (["checkout -f LATER"], "left_commit"),
        (["reset --hard LATER", f"save {BUILD}", "commit -am Resolve"], "left_commit"),
        (["reset --hard", f"save {BUILD}"], "undone"),
        (["reset --hard", f"save {BUILD}", "commit -am Resolve"], "undone"),
        ([*RESOLVE, f"stash push -- {CHECKER}"], "undone"),
        ([*RESOLVE, f"stash push -- {BUILD}"], "undone"),
        ([*RESOLVE, f"restore --source=HEAD {BUILD}"], "undone"),
        ([f"delete {BUILD}"], "missing"),
        ([*RESOLVE, f"delete {CHECKER}"], "missing"),
    ],
)
def test_the_conflict_stays_open_without_evidence_of_a_resolution(do, steps, reason):
    assert getattr(do(*steps).unfinished, reason)


@pytest.mark.parametrize(
    ("steps", "files"),
    [
        ([f"save {BUILD}"], {BUILD, CHECKER}),
        ([*RESOLVE, "stash", "stash pop"], {BUILD, CHECKER}),
        ([*RESOLVE, "switch -c mine", "commit -m Resolve"], {BUILD, CHECKER}),
        ([*RESOLVE, "commit -m Resolve", "checkout LATER", "checkout -"], {BUILD, CHECKER}),
        ([f"rm -f {BUILD}"], {BUILD, CHECKER}),
        (TAKE_ONNX, {CHECKER}),
        ([*TAKE_ONNX, "commit -m Resolve"], {CHECKER}),
        ([*RESOLVE, f"checkout HEAD {CHECKER}", f"config --add integrate.drop {CHECKER}"], {BUILD}),
        (
            [*RESOLVE, "update-index --assume-unchanged VERSION_NUMBER", "save VERSION_NUMBER"],
            {BUILD, CHECKER, "VERSION_NUMBER"},
        ),
    ],
)
def test_a_resolution_is_accepted(do, steps, files):
    tree = do(*steps)

    assert (tree.unfinished, set(tree.files)) == (Unfinished(), files)


@pytest.mark.parametrize(
    ("steps", "work"),
    [
        ([], None),
        (["switch -c mine", "commit -m Resolve"], None),
        (["stash", "stash apply"], "a stash"),
        (["commit -m First", "reset --soft HEAD^"], "the commit"),
        (["switch -c idea", "commit -m Idea", "switch --detach HEAD^", "checkout idea -- ."], "the commit"),
        ([f"save {BUILD} again"], "a staged version"),
        ([f"save {BUILD}.orig"], f"{BUILD}.orig"),
        (["save notes.txt", "config core.excludesFile notes.txt"], "notes.txt"),
    ],
)
def test_work_beside_the_resolution_is_found(do, steps, work):
    found = do(*RESOLVE, *steps).other_work()

    assert found.startswith(work) if work else found is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_markers_are_found_in_any_encoding(do, encoding):
    file = do().folder / BUILD
    for newline in ("\n", "\r\n", "\r"):
        file.write_text(f"<<<<<<< new onnx\n{RESOLVED}café\n", encoding, newline=newline)

        assert do().unfinished.marked == (BUILD,)


def test_markers_are_found_in_utf_16_with_control_codes(do):
    (do().folder / BUILD).write_text("<<<<<<< a\n\x1b[31mx\x1b[0m\n" * 5, "utf-16-le")

    assert do().unfinished.marked == (BUILD,)


def test_a_resolution_saved_as_utf_16_reads_like_any_other(do):
    (do().folder / BUILD).write_text(RESOLVED, "utf-16", newline="\r\n")

    assert do().files[BUILD] == RESOLVED.encode()


def test_a_conflict_that_moves_a_byte_order_mark_is_no_edit(project):
    commit(project.onnx, {BUILD: codecs.BOM_UTF8 + numbered("build").encode()})
    base = git(project.onnx, "rev-parse", "HEAD")
    tree = WorkTree(project.onnx, Record.model_construct(base=base, seeded={}))
    marked = b"<<<<<<< new onnx\n" + (project.onnx / BUILD).read_bytes()
    (project.onnx / BUILD).write_bytes(marked)

    assert tree.files == {BUILD: marked}


def test_a_link_in_onnx_is_no_edit_when_git_looks_at_it_again(project):
    git(project.onnx, "config", "core.symlinks", "false")
    (project.onnx / "AGENTS.md").write_bytes(b"README.md")
    blob = git(project.onnx, "hash-object", "-w", "AGENTS.md")
    git(project.onnx, "update-index", "--add", "--cacheinfo", f"120000,{blob},AGENTS.md")
    git(project.onnx, "commit", "-q", "-m", "Add a link")
    record = Record.model_construct(base=git(project.onnx, "rev-parse", "HEAD"), seeded={})
    os.utime(project.onnx / "AGENTS.md", (0, 0))

    assert not WorkTree(project.onnx, record).is_edited


def test_a_stashed_resolution_leaves_the_patch_and_outlives_the_bump(project):
    tree = open_conflict(project, {BUILD: numbered("build", at5="ours")})
    before = project.head
    (tree / BUILD).write_bytes(RESOLVED.encode())
    git(tree, "add", BUILD)
    git(tree, "stash")

    said = " ".join(project.run("bump", "rel-1.16.0", expect=1).stdout.split())
    assert "drop the whole patch" in said
    assert project.head == before

    git(tree, "stash", "apply")
    assert "holds a stash" in project.run("bump", "rel-1.16.0").stderr
    assert project.patched(BUILD) == RESOLVED
    assert project.bump()["changed"] == []
    assert git(tree, "stash", "list")


@pytest.mark.parametrize("act", ["on the branch", "in the work tree"])
def test_dropping_a_patch_takes_an_explicit_act(project, act):
    tree = open_conflict(project, {BUILD: numbered("build", at5="ours")})
    git(tree, "checkout", "--ours", BUILD)
    git(tree, "add", BUILD)
    assert project.bump(expect=1)["changed"] == []

    if act == "on the branch":
        commit(project.repo, {PATCH: "", COPY: ""})
    else:
        git(tree, "config", "--add", "integrate.drop", BUILD)
    project.bump()

    assert (project.read(PATCH), tree.exists()) == ("", False)


def delete_all_but_git(tree):
    for entry in tree.glob("[!.]*"):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


@pytest.mark.parametrize("empty", [delete_files, delete_all_but_git])
def test_an_emptied_work_tree_is_filled_again(project, empty):
    tree = open_conflict(project, {BUILD: numbered("build", at5="ours")})
    empty(tree)

    assert Path(project.bump(expect=1)["patches"][0]["work_tree"]) == tree

    assert b"<<<<<<<" in (tree / BUILD).read_bytes()
    (tree / BUILD).write_bytes(RESOLVED.encode())
    project.bump()
    assert "both" in project.read(PATCH)


@pytest.mark.parametrize("is_edited", [False, True])
def test_hidden_files_that_are_left_count_only_if_they_are_edited(project, is_edited):
    commit(project.onnx, {".clang-format": "onnx's\n"})
    tree = open_conflict(project, {BUILD: numbered("build", at5="ours")})
    delete_all_but_git(tree)
    if is_edited:
        (tree / ".clang-format").write_bytes(b"mine\n")

    project.bump(expect=1)

    assert (tree / BUILD).exists() is not is_edited
    assert (tree / ".clang-format").read_bytes() == (b"mine\n" if is_edited else b"onnx's\n")


def test_edits_in_a_work_tree_that_lost_its_record_are_set_aside(project):
    tree = open_conflict(project, {BUILD: numbered("build", at5="ours")})
    (tree / BUILD).write_bytes(b"mine")
    delete_files(tree / ".git")

    project.bump(expect=1)

    assert b"<<<<<<<" in (tree / BUILD).read_bytes()
    assert [file.read_bytes() for file in tree.parent.glob(f"*-old-*/{BUILD}")] == [b"mine"]


def test_a_staged_resolution_is_not_emptied_with_the_files(project):
    tree = open_conflict(project, {BUILD: numbered("build", at5="ours")})
    (tree / BUILD).write_bytes(RESOLVED.encode())
    git(tree, "add", BUILD)
    delete_all_but_git(tree)

    project.bump(expect=1)

    assert "both" in git(tree, "show", f":{BUILD}")
