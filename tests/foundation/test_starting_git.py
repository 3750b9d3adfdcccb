"""git acts on the repository that is meant or on none, and it ends when the user says so."""

import _thread
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import Future
from pathlib import Path

import pytest

from orchestrator.errors import OutageError
from orchestrator.git import GitError, Repository, process
from orchestrator.upstream.scratch import create_borrowing, scratch
from tests.support.disks import delete_files
from tests.support.repos import commit, git, init


@pytest.fixture(params=["around", f"a{os.pathsep}b"])
def around(request, tmp_path):
    repo = init(tmp_path / request.param)
    commit(repo, {"file": "mine"})
    return repo


OPENERS = {
    "bare": lambda folder: Repository.create(folder, bare=True),
    "work tree": Repository.create,
    "checkout": lambda folder: Repository.containing(init(folder)),
    "borrowing": lambda folder: create_borrowing(folder, Repository(folder.parent), bare=False),
}


@pytest.mark.parametrize("kind", OPENERS)
def test_an_emptied_repository_does_not_fall_back_on_the_one_around_it(around, kind):
    inner = OPENERS[kind](around / "inner")
    delete_files(inner.path)

    with pytest.raises(GitError, match="not a git repository"):
        inner.run("tag", "stray")

    assert git(around, "tag") == ""


def test_a_missing_folder_does_not_fall_back_on_the_current_one(around, monkeypatch):
    monkeypatch.chdir(around)

    with pytest.raises(OSError):
        Repository(around / "gone").run("tag", "stray")

    assert git(around, "tag") == ""


def test_a_scratch_folder_is_in_no_repository(around, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(around))

    with scratch({"HEAD": b"ref: refs/heads/main\n", "objects/x": b"", "refs/x": b""}) as place:
        assert place.git("rev-parse", "--git-dir").status


@pytest.fixture
def silent_server(monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "git")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield server, f"git://127.0.0.1:{server.getsockname()[1]}/onnx"


def assert_hung_up(connection):
    connection.settimeout(60)
    with connection:
        try:
            while connection.recv(4096):
                pass
        except ConnectionResetError:
            pass


@pytest.fixture(params=["as on this system", "as on Windows"])
def waiting(request, monkeypatch):
    if request.param == "as on Windows":
        monkeypatch.setattr(process, "CTRL_C_ENDS_A_WAIT", False)
    monkeypatch.setattr(process, "_TIDY_SECONDS", 0.1)


def is_waiting_for_git():
    stack = traceback.walk_stack(sys._current_frames()[threading.main_thread().ident])
    waits = (Future.result.__code__, subprocess.Popen.communicate.__code__)
    return any(frame.f_code in waits for frame, _ in stack)


def press_ctrl_c():
    if process.CTRL_C_ENDS_A_WAIT:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    else:
        _thread.interrupt_main()  # which ends no wait


def test_ctrl_c_ends_a_git_that_waits_for_a_server(tmp_path, silent_server, waiting):
    repository = Repository(init(tmp_path))
    server, url = silent_server
    connections = []

    def interrupt_once_connected():
        connections.append(server.accept()[0])
        # A real Ctrl-C reaches git too. This one does not, so it must not come while git is being started.
        while not is_waiting_for_git():
            time.sleep(0.01)
        press_ctrl_c()

    threading.Thread(target=interrupt_once_connected, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        repository.attempt("fetch", url)

    assert_hung_up(connections[0])


def test_a_time_limit_ends_git(tmp_path, silent_server, waiting):
    with pytest.raises(OutageError, match="`git ls-remote` did not finish"):
        Repository(init(tmp_path)).attempt("ls-remote", silent_server[1], timeout=0.1)


@pytest.mark.parametrize(("is_attended", "required"), [(True, "None"), (False, "force")])
def test_ssh_may_ask_for_a_passphrase_only_on_a_terminal(tmp_path, monkeypatch, is_attended, required):
    ssh = tmp_path / "ssh.py"
    ssh.write_bytes(b"import os, sys; sys.exit(f\"askpass={os.environ.get('SSH_ASKPASS_REQUIRE')}\")")
    monkeypatch.setattr("orchestrator.git.process.has_terminal", lambda: is_attended)
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "ssh")
    monkeypatch.setenv("GIT_SSH_VARIANT", "simple")
    monkeypatch.setenv("GIT_SSH_COMMAND", f"'{Path(sys.executable).as_posix()}' '{ssh.as_posix()}'")

    result = Repository(init(tmp_path / "repo")).attempt("ls-remote", "git@git.example:onnx")

    assert f"askpass={required}" in result.complaint
