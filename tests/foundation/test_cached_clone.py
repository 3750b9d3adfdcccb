"""A damaged cache is made again, and never costs the repository around it anything."""

import shutil

import pytest

from orchestrator.errors import ExitCode
from orchestrator.git.commands import GitResult
from orchestrator.git.remote import transfer_failure
from orchestrator.upstream.refs import resolve
from orchestrator.upstream.scratch import create_borrowing
from orchestrator.upstream.source import Upstream
from tests.support import repos
from tests.support.cached_onnx import cached
from tests.support.disks import delete_files
from tests.support.git_trace import git_commands

PACKED = {"fetch.unpackLimit": "1"}


@pytest.fixture
def onnx(tmp_path):
    onnx = repos.init(tmp_path / "onnx")
    repos.onnx_release(onnx, "1.12.0", {"README": "onnx"})
    return onnx


def truncate(clone, pattern, size):
    for file in clone.rglob(pattern):
        file.chmod(0o600)
        file.write_bytes(file.read_bytes()[:size])


def make_sha256(clone):
    delete_files(clone)
    repos.git(clone, "init", "-q", "--bare", "--object-format=sha256", ".")


DAMAGE = {
    "emptied": delete_files,
    "no HEAD": lambda clone: delete_files(clone, "HEAD"),
    "no config": lambda clone: delete_files(clone, "config"),
    "no pack": lambda clone: delete_files(clone, "*.pack"),
    "no refs": lambda clone: shutil.rmtree(clone / "refs"),
    "truncated pack": lambda clone: truncate(clone, "*.pack", 100),
    "empty ref": lambda clone: truncate(clone, "main", 0),
    "stale lock": lambda clone: (clone / "refs/heads/main.lock").touch(),
    "sha256": make_sha256,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_made_again_inside_another_repository(onnx, tmp_path, monkeypatch, damage):
    around = repos.init(tmp_path / "home")
    repos.commit(around, {"notes": "mine"})
    repos.git(around, "branch", "my-work")
    repos.git(around, "tag", "my-tag")
    refs = repos.git(around, "for-each-ref")
    first = cached(onnx, around, monkeypatch, PACKED)
    resolve(first, "1.12.0")
    DAMAGE[damage](first.repository.path)
    released = repos.onnx_release(onnx, "1.13.0")

    upstream = cached(onnx, around, monkeypatch, PACKED)

    assert resolve(upstream, "1.13.0").commit == released
    assert upstream.snapshot(released).read("README") == b"onnx"
    assert repos.git(around, "for-each-ref") == refs


def test_a_cache_that_is_emptied_while_the_tool_runs_is_made_again(onnx, tmp_path, monkeypatch):
    upstream = cached(onnx, tmp_path, monkeypatch)
    delete_files(upstream.repository.path)

    assert resolve(upstream, "1.12.0").tag == "v1.12.0"


def test_a_sound_cache_of_an_earlier_release_is_kept_and_serves_offline(onnx, tmp_path, monkeypatch):
    commit = resolve(cached(onnx, tmp_path, monkeypatch), "1.12.0").commit
    delete_files(tmp_path / "cache", "*.sound")

    assert cached(tmp_path / "gone", tmp_path, monkeypatch).snapshot(commit).exists("README")


def test_a_work_tree_that_borrows_its_objects_causes_no_full_check(onnx, tmp_path, monkeypatch):
    upstream = cached(onnx, tmp_path, monkeypatch, PACKED)
    resolve(upstream, "1.12.0")
    borrower = create_borrowing(tmp_path / "conflict", upstream.repository, bare=False)
    borrower.run("hash-object", "-w", "--stdin", stdin=b"onnx")

    with git_commands() as commands:
        resolve(cached(onnx, tmp_path, monkeypatch, PACKED), "1.12.0")

    assert commands and not any(command.startswith("fsck") for command in commands)


def test_the_users_settings_for_new_and_bare_repositories_do_not_matter(onnx, tmp_path, monkeypatch):
    repos.git(tmp_path, "clone", "-q", "--bare", str(onnx), "bare.git")
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")

    through_cache = cached(onnx, tmp_path, monkeypatch, {"safe.bareRepository": "explicit"})

    assert resolve(through_cache, "1.12.0") == resolve(Upstream(str(tmp_path / "bare.git")), "1.12.0")


@pytest.mark.parametrize(
    ("complaint", "code", "advice"),
    [
        (
            "fatal: write error: No space left on device\nfatal: index-pack failed",
            ExitCode.BAD_INPUT,
            "space",
        ),
        ("error: insufficient permission for adding an object", ExitCode.BAD_INPUT, "permissions"),
        ("remote: fatal: No space left on device\nfatal: early EOF", ExitCode.SERVICE_FAILED, "network"),
        ("git@host: Permission denied (publickey).", ExitCode.SERVICE_FAILED, "ssh-agent"),
        ("error: cannot lock ref 'refs/remotes/origin/main'", ExitCode.SERVICE_FAILED, "git error"),
        ("fatal: unable to access 'x': Could not resolve host", ExitCode.SERVICE_FAILED, "network"),
    ],
)
def test_only_a_fault_of_the_network_is_blamed_on_it(complaint, code, advice):
    error = transfer_failure(GitResult(128, b"", complaint), "url")

    assert error.exit_code == code
    assert advice in error.next_step
