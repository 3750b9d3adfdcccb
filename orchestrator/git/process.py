"""Starts git, waits for it, and decides whether Ctrl-C may stop it."""

import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from time import monotonic

from orchestrator.errors import UsageError
from orchestrator.terminal import has_terminal

log = logging.getLogger(__name__)

# Set inside a git hook or alias, these would point every command at another repository.
_INHERITED_LOCATIONS = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_PREFIX", "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_SHALLOW_FILE",
    "GIT_GRAFT_FILE", "GIT_IMPLICIT_WORK_TREE", "GIT_CONFIG",
)  # fmt: skip
_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LANGUAGE": "C", "LC_ALL": "C"}
_SETTINGS = ("-c", "core.quotePath=false", "-c", "color.ui=never", "-c", "log.showSignature=false")
CTRL_C_ENDS_A_WAIT = sys.platform != "win32"
"""For a pipe. Where it does not, each git takes a thread, which costs a fifth of its time."""
_WAKE_SECONDS = 0.1
_TIDY_SECONDS = 1.0

_is_uninterrupted = ContextVar("is_uninterrupted", default=False)


def forget_inherited_repository() -> None:
    """Also for the builds and generators that the tool starts, which run git themselves."""
    for name in _INHERITED_LOCATIONS:
        os.environ.pop(name, None)


def start(
    folder: Path, arguments: Sequence[str], variables: Mapping[str, str], *, has_input: bool = False
) -> "subprocess.Popen[bytes]":
    """`variables` must say which repository is meant."""
    is_shielded, flags = _is_uninterrupted.get(), 0
    if sys.platform == "win32" and is_shielded:
        flags = subprocess.CREATE_NEW_PROCESS_GROUP
    return subprocess.Popen(
        _command_line(folder, arguments),
        cwd=folder,
        env=_environment(variables),
        stdin=subprocess.PIPE if has_input else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=is_shielded,
        creationflags=flags,
    )


def start_dialogue(
    folder: Path, arguments: Sequence[str], variables: Mapping[str, str]
) -> "subprocess.Popen[bytes]":
    """For a git that answers many questions. Ctrl-C always reaches it, which ends the wait for an answer."""
    return subprocess.Popen(
        _command_line(folder, arguments),
        cwd=folder,
        env=_environment(variables),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def _command_line(folder: Path, arguments: Sequence[str]) -> list[str]:
    log.debug("git %s (in %s)", " ".join(arguments), folder)
    return [_find_git(os.environ.get("PATH", os.defpath)), *_SETTINGS, *arguments]


def _environment(variables: Mapping[str, str]) -> dict[str, str]:
    environment = {**os.environ, **_VARIABLES, **variables}
    if has_terminal():
        return environment
    # With nobody to type a passphrase, ssh must fail, and not wait on a console that nobody sees.
    return {"SSH_ASKPASS": "false", "SSH_ASKPASS_REQUIRE": "force", **environment}


def run_on_the_terminal(folder: Path, arguments: Sequence[str]) -> int:
    """With the user's own streams and locale, for a program that they work in. Returns the exit status."""
    log.debug("git %s (in %s)", " ".join(arguments), folder)
    return subprocess.call([_find_git(os.environ.get("PATH", os.defpath)), *arguments], cwd=folder)


@cache
def _find_git(search_path: str) -> str:
    """Windows would look in the current folder first, where a checkout could have put its own git."""
    name = "git.exe" if sys.platform == "win32" else "git"
    for folder in map(Path, search_path.split(os.pathsep)):
        if folder.is_absolute() and (found := shutil.which(str(folder / name))):
            return found
    raise UsageError("git is not on the PATH.", "Install git 2.38 or later.")


def communicate(
    process: "subprocess.Popen[bytes]", stdin: bytes | None, timeout: float | None
) -> tuple[bytes, bytes]:
    """Its output and its errors. After Ctrl-C or `TimeoutExpired`, git and its children are gone."""
    try:
        if CTRL_C_ENDS_A_WAIT:
            return process.communicate(stdin, timeout)
        return _communicate_in_a_thread(process, stdin, timeout)
    except BaseException:
        try:
            process.wait(_TIDY_SECONDS)  # a git that got the same Ctrl-C removes its lock files by itself
        except subprocess.TimeoutExpired:
            from orchestrator.processes import end_process  # psutil is slow to import

            end_process(process, _TIDY_SECONDS)
        raise


def _communicate_in_a_thread(
    process: "subprocess.Popen[bytes]", stdin: bytes | None, timeout: float | None
) -> tuple[bytes, bytes]:
    """This thread wakes often, so that it sees Ctrl-C."""
    result: Future[tuple[bytes, bytes]] = Future()

    def exchange() -> None:
        try:
            result.set_result(process.communicate(stdin))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=exchange, daemon=True).start()
    started = monotonic()
    while True:
        with suppress(TimeoutError):
            return result.result(_WAKE_SECONDS)
        if timeout is not None and monotonic() - started > timeout:
            raise subprocess.TimeoutExpired(process.args, timeout)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C takes effect after the block, and reaches no git that is started in it."""
    if _is_uninterrupted.get() or threading.current_thread() is not threading.main_thread():
        yield
        return
    presses = []
    handler = signal.signal(signal.SIGINT, lambda *_: presses.append(True))
    outside = _is_uninterrupted.set(True)
    try:
        yield
    finally:
        _is_uninterrupted.reset(outside)
        signal.signal(signal.SIGINT, handler)
    if presses:
        raise KeyboardInterrupt
