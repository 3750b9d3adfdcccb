"""What shows that a local run saw its commit, and nothing else."""

import errno
import io
import os
import sys

import pytest

from orchestrator.git import Repository
from orchestrator.pipelines.local import checkout, supervisor
from orchestrator.pipelines.local.folder import Job, RunFolder
from orchestrator.pipelines.notes import NoteKind, noted
from tests.support import repos
from tests.support.repos import git


@pytest.fixture
def repo(tmp_path):
    """With an initialised submodule, and one commit behind it on another branch."""
    root = repos.init(tmp_path / "runtime")
    onnx = repos.init(root / "onnx")
    repos.commit(onnx, {"defs.cc": "old"})
    repos.commit(root, {"a.cc": "a", ".gitignore": "build/\n"}, gitlinks={"onnx": repos.commit(onnx, {})})
    git(root, "branch", "other")
    repos.commit(root, {})
    return root


def at_head(repo):
    return Repository(repo), git(repo, "rev-parse", "HEAD")


def edit_and_restore(file):
    content, before = file.read_bytes(), file.stat()
    file.write_bytes(b"edited")
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns + (sys.platform == "win32") * 1000))


@pytest.mark.parametrize(
    ("action", "said"),
    [
        (lambda repo: edit_and_restore(repo / "a.cc"), "written while it ran: a.cc"),
        (lambda repo: edit_and_restore(repo / "onnx/defs.cc"), "written while it ran: onnx/defs.cc"),
        (lambda repo: (repo / "a.cc").unlink(), "written while it ran: a.cc"),
        (lambda repo: [git(repo, "switch", "-q", name) for name in ("other", "main")], "moved"),
        (lambda repo: git(repo / "onnx", "switch", "-q", "--detach", "HEAD~"), "the submodule onnx is at"),
    ],
    ids=["restored", "restored in a submodule", "deleted", "away and back", "submodule moved"],
)
def test_a_change_during_a_run_is_seen(repo, action, said):
    baseline = checkout.Baseline(*at_head(repo))
    action(repo)
    assert said in baseline.disturbance()


def test_a_file_that_a_command_rewrites_must_end_with_the_commits_content(repo):
    baseline = checkout.Baseline(*at_head(repo), ["**/*.cc"])
    edit_and_restore(repo / "onnx/defs.cc")
    assert baseline.disturbance() is None
    (repo / "onnx/defs.cc").write_bytes(b"stale")
    assert baseline.disturbance() == "tracked files are modified: onnx/defs.cc"


def test_building_and_looking_around_disturb_nothing(repo):
    baseline = checkout.Baseline(*at_head(repo))
    (repo / "build").mkdir()
    os.link(repo / "a.cc", repo / "build/a.cc")
    git(repo, "status")
    git(repo, "switch", "-q", "main")
    assert baseline.disturbance() is None


@pytest.mark.parametrize("flag", ["--no-assume-unchanged", "--assume-unchanged", "--skip-worktree"])
@pytest.mark.parametrize("path", ["a.cc", "onnx/defs.cc"])
def test_an_edit_is_found_also_where_git_status_hides_it(repo, path, flag):
    file = repo / path
    git(file.parent, "update-index", flag, file.name)
    assert checkout.mismatch(*at_head(repo)) is None
    file.write_bytes(b"edited")
    assert checkout.mismatch(*at_head(repo)) == f"tracked files are modified: {path}"


def test_untracked_files_are_named_without_ignored_ones_and_outputs(repo):
    (repo / "build").mkdir()
    for name in ("build/a.o", "unit.xml", "new.h", "onnx/new.h"):
        (repo / name).touch()
    assert checkout.untracked(*at_head(repo), ["*.xml"]) == ["new.h", "onnx/new.h"]


def test_a_full_disk_under_the_log_does_not_hang_the_command(repo, tmp_path):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    command = (sys.executable, "-c", "print('line\\n' * 100_000)")
    place = {"branch": "main", "commit": at_head(repo)[1], "checkout": repo}
    job = Job(name="unit", key="local:unit", command=command, timeout_minutes=1, **place)

    ending = supervisor._run(job, RunFolder(tmp_path), Full())

    assert (ending.state, ending.notes) == (
        "passed",
        noted(NoteKind.LOG_CUT_SHORT, "No space left on device"),
    )
