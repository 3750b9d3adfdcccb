"""Runs git commands in one repository, and remembers the answers that still hold."""

import io
import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from orchestrator.errors import OutageError, UsageError
from orchestrator.git import process
from orchestrator.git.cat_file import CAT_FILE, GitObject, ObjectReader, Question, read_answers, request_for

FIX_AND_RERUN = "Fix that git error, then run again."
_FOLDERS = ("--absolute-git-dir", "--path-format=absolute", "--git-common-dir")
TRANSFER_SECONDS = 30 * 60
FIXED_REVISION = re.compile(r"[0-9a-f]{40}\^?")
"""A revision that names the same object for ever."""


class GitError(UsageError):
    """git refused a command."""


@dataclass(frozen=True)
class GitResult:
    status: int
    output: bytes
    complaint: str

    @property
    def text(self) -> str:
        return self.output.decode("utf-8", "surrogateescape").removesuffix("\n")


class Git:
    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        """`path` is a work tree's root or a bare repository. `read_only` stops a partial clone's fetches."""
        process.forget_inherited_repository()
        self.path = path
        self._answers: dict[tuple[str, ...], GitResult] = {}
        self._reader = ObjectReader(lambda: process.start_dialogue(path, CAT_FILE, self._environment()))
        self.is_read_only = read_only
        self._runs_users_hooks = False

    @classmethod
    def containing(cls, folder: Path) -> Self:
        """The checkout that holds a folder."""
        advice = "Run this in a checkout of ONNX Runtime or onnx-mlir, or pass --repo DIR."
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder.", advice)
        found = cls(folder).probe("--show-toplevel", *_FOLDERS)
        if found.status or not found.text:
            raise UsageError(f"{folder.resolve()} is not in a git checkout.", advice)
        root, own_folder, common_folder = _paths_in(found.text, 3)
        checkout = cls(root)
        checkout._folders = (own_folder, common_folder)
        checkout._runs_users_hooks = True
        return checkout

    @cached_property
    def _folders(self) -> tuple[Path, Path]:
        own_folder, common_folder = _paths_in(self.run("rev-parse", *_FOLDERS), 2)
        return own_folder, common_folder

    @property
    def git_folder(self) -> Path:
        """The git folder of this work tree, with its index and any merge that is under way."""
        return self._folders[0]

    @property
    def common_folder(self) -> Path:
        """The `.git` folder that linked work trees share."""
        return self._folders[1]

    def probe(self, *options: str) -> GitResult:
        """`git rev-parse` in a folder that a user named. Only here may git search the folders above."""
        if not os.access(self.path, os.R_OK | os.X_OK):
            raise UsageError(f"You may not read {self.path}.", "Ask its owner, or use a clone of your own.")
        started = process.start(self.path, ("-c", "safe.bareRepository=all", "rev-parse", *options), {})
        found = _finish(started)
        if trust := re.search(r"git config --global --add safe\.directory .*", found.complaint):
            raise GitError(
                f"{self.path} belongs to another user, so git refuses to read it.",
                f"Use a clone of your own, or if you trust that user, run: {trust[0]}",
            )
        return found

    def attempt(
        self,
        *arguments: str,
        stdin: bytes | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> GitResult:
        """Runs a command whose exit status is an answer."""
        try:
            return _finish(self._start(arguments, env, has_input=stdin is not None), stdin, timeout)
        except subprocess.TimeoutExpired:
            raise OutageError(
                f"`git {_command(arguments)}` did not finish in {timeout:g} s.",
                "Check the network, and that ssh is not waiting for a passphrase. Then run again.",
            ) from None

    def recall(self, *arguments: str, about: Iterable[str] = ()) -> GitResult:
        """`attempt`, for a question that is asked often and keeps its answer until the next fetch.

        `about` are the revisions in it. An answer is kept only if they are ids, since a ref can move.
        """
        found = self._answers.get(arguments) or self.attempt(*arguments)
        if not found.status and all(map(FIXED_REVISION.fullmatch, about)):
            self._answers[arguments] = found
        return found

    def read(self, *arguments: str, about: Iterable[str]) -> str:
        """Like `run`, but remembers the answer as `recall` does."""
        return self._checked(arguments, self.recall(*arguments, about=about)).text

    def run_bytes(
        self, *arguments: str, stdin: bytes | None = None, env: Mapping[str, str] | None = None
    ) -> bytes:
        return self._checked(arguments, self.attempt(*arguments, stdin=stdin, env=env)).output

    def run(self, *arguments: str, stdin: bytes | None = None, env: Mapping[str, str] | None = None) -> str:
        """The command's output, without its last newline."""
        return self._checked(arguments, self.attempt(*arguments, stdin=stdin, env=env)).text

    def ask(self, question: Question, names: Sequence[str]) -> dict[str, GitObject]:
        """Names that git does not know are left out."""
        names = [name for name in names if "\n" not in name]  # which would begin another question
        if not names:
            return {}
        answers = self._reader.ask(question, names)
        if answers is None:
            output = self.run_bytes(*CAT_FILE, stdin=request_for(question, names))
            answers = read_answers(io.BytesIO(output), question, names)
        return answers

    def _start(
        self, arguments: tuple[str, ...], env: Mapping[str, str] | None, *, has_input: bool = False
    ) -> "subprocess.Popen[bytes]":
        self._forget_before(_command(arguments), arguments)
        return process.start(
            self.path, arguments, {**self._environment(), **(env or {})}, has_input=has_input
        )

    def _forget_before(self, command: str, arguments: Sequence[str]) -> None:
        """Drops the answers that the command can change."""
        if command == "fetch":  # which can deepen history, and repack
            self._answers.clear()
            self._reader.end()

    def _environment(self) -> dict[str, str]:
        if self.is_read_only:
            return {**self._location(), "GIT_NO_LAZY_FETCH": "1"}
        return self._location()

    def _location(self) -> dict[str, str]:
        """Names the repository. Otherwise git would use the one around it when this one is damaged."""
        above = str(self.path.parent)
        # Hooks inherit GIT_DIR, and could then run no git in a subfolder.
        if self._runs_users_hooks and os.pathsep not in above:
            return {"GIT_CEILING_DIRECTORIES": above}
        return {"GIT_DIR": ".git" if os.path.lexists(self.path / ".git") else "."}

    def _checked(self, arguments: tuple[str, ...], result: GitResult) -> GitResult:
        if result.status:
            raise GitError(
                f"`git {_command(arguments)}` failed in {self.path}: {result.complaint}", FIX_AND_RERUN
            )
        return result


def _paths_in(lines: str, count: int) -> list[Path]:
    paths = [Path(line) for line in lines.split("\n")]
    if len(paths) != count:
        raise UsageError(f"The path that begins with {paths[0]} has a line break.", "Rename that folder.")
    return paths


def _finish(
    started: "subprocess.Popen[bytes]", stdin: bytes | None = None, timeout: float | None = None
) -> GitResult:
    output, complaint = process.communicate(started, stdin, timeout)
    return GitResult(started.returncode, output, complaint.decode("utf-8", "replace").strip())


def _command(arguments: tuple[str, ...]) -> str:
    """The name of the git command, which may come after options."""
    return next((word for word in arguments if re.fullmatch(r"[a-z][a-z-]*", word)), arguments[0])
