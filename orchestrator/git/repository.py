"""Runs git in one repository."""

import logging
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from orchestrator.errors import OutageError, UsageError

log = logging.getLogger(__name__)

# Set inside a git hook or alias, these would point every command at another repository.
_INHERITED_LOCATIONS = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_PREFIX", "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
)  # fmt: skip
FIX_AND_RERUN = "Fix that git error, then run again."
_SETTINGS = ("-c", "core.quotePath=false", "-c", "color.ui=never", "-c", "log.showSignature=false")
_FIXED = re.compile(r"[0-9a-f]{40}\^?")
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


class Repository:
    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        """`path` is a work tree's root or a bare repository. `read_only` stops a partial clone's fetches."""
        for name in _INHERITED_LOCATIONS:
            os.environ.pop(name, None)
        if shutil.which("git") is None:
            raise UsageError("git is not on the PATH.", "Install git 2.38 or later.")
        from git.cmd import Git

        self.path = path
        self._git = Git(path)
        self._answers: dict[tuple[str, ...], GitResult] = {}
        self._git.update_environment(GIT_OPTIONAL_LOCKS="0", GIT_TERMINAL_PROMPT="0")
        if read_only:
            self._git.update_environment(GIT_NO_LAZY_FETCH="1")

    @classmethod
    def containing(cls, folder: Path) -> "Repository":
        """The checkout that holds a folder."""
        advice = "Run this in a checkout of ONNX Runtime or onnx-mlir, or pass --repo DIR."
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder.", advice)
        found = cls(folder).probe("--show-toplevel")
        if found.status or not found.text:
            raise UsageError(f"{folder.resolve()} is not in a git checkout.", advice)
        return cls(Path(found.text))

    @classmethod
    def create(cls, path: Path, *, bare: bool = False) -> "Repository":
        path.mkdir(parents=True, exist_ok=True)
        repository = cls(path)
        repository.run("init", "--quiet", "--initial-branch=main", *(["--bare"] if bare else []))
        return repository

    def probe(self, option: str) -> GitResult:
        """`git rev-parse` in a folder that a user named. One that git may not read is refused as such."""
        if not os.access(self.path, os.R_OK | os.X_OK):
            raise UsageError(f"You may not read {self.path}.", "Ask its owner, or use a clone of your own.")
        found = self.attempt("rev-parse", option)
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
        detached: bool = False,
    ) -> GitResult:
        """Runs a command whose exit status is an answer. Ctrl-C does not reach a `detached` one."""
        handle = self._start(arguments, env, feed=stdin is not None, detached=detached)
        try:
            output, complaint = handle.proc.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            handle.proc.kill()
            raise OutageError(
                f"`git {arguments[0]}` did not finish in {timeout:g} s.", "Check the network and run again."
            ) from None
        return GitResult(handle.proc.returncode, output, complaint.decode("utf-8", "replace").strip())

    def recall(self, *arguments: str, about: Iterable[str] = ()) -> GitResult:
        """`attempt`, for a question that is asked often and keeps its answer until the next fetch.

        `about` are the revisions in it. An answer is kept only if they are ids, since a ref can move.
        """
        found = self._answers.get(arguments) or self.attempt(*arguments)
        if not found.status and all(map(_FIXED.fullmatch, about)):
            self._answers[arguments] = found
        return found

    def read(self, *arguments: str, about: Iterable[str]) -> str:
        """`run`, as `recall` is `attempt`."""
        return self._checked(arguments, self.recall(*arguments, about=about)).text

    def run_bytes(
        self, *arguments: str, stdin: bytes | None = None, env: Mapping[str, str] | None = None
    ) -> bytes:
        return self._checked(arguments, self.attempt(*arguments, stdin=stdin, env=env)).output

    def run(self, *arguments: str, stdin: bytes | None = None, env: Mapping[str, str] | None = None) -> str:
        """The command's output, without its last newline."""
        return self._checked(arguments, self.attempt(*arguments, stdin=stdin, env=env)).text

    @contextmanager
    def stream(self, *arguments: str, env: Mapping[str, str] | None = None) -> Iterator[IO[bytes]]:
        """Output too large to hold, such as an archive."""
        handle = self._start(arguments, env, feed=False)
        try:
            yield handle.proc.stdout
        except BaseException:
            handle.proc.kill()
            raise
        finally:
            _, complaint = handle.proc.communicate()
        self._checked(arguments, GitResult(handle.proc.returncode, b"", complaint.decode("utf-8", "replace")))

    def _start(
        self, arguments: tuple[str, ...], env: Mapping[str, str] | None, *, feed: bool, detached: bool = False
    ) -> Any:
        log.debug("git %s (in %s)", " ".join(arguments), self.path)
        if "fetch" in arguments:  # which can deepen history
            self._answers.clear()
        execute: Any = self._git.execute
        command = ["git", *_SETTINGS, *arguments]
        # On Windows, where a new session means nothing, GitPython gives every git its own process group.
        stdin = subprocess.PIPE if feed else None
        return execute(command, as_process=True, istream=stdin, env=env, start_new_session=detached)

    def _checked(self, arguments: tuple[str, ...], result: GitResult) -> GitResult:
        if result.status:
            command = next((word for word in arguments if re.fullmatch(r"[a-z][a-z-]*", word)), arguments[0])
            cause = f"`git {command}` failed in {self.path}: {result.complaint.strip()}"
            raise GitError(cause, FIX_AND_RERUN)
        return result

    @cached_property
    def common_folder(self) -> Path:
        """The `.git` folder that linked work trees share."""
        return Path(self.run("rev-parse", "--path-format=absolute", "--git-common-dir"))

    def shallow_boundary(self) -> set[str]:
        """The commits whose parents this clone lacks."""
        file = self.common_folder / "shallow"
        return set(file.read_text(encoding="ascii").split()) if file.is_file() else set()

    def commit_of(self, revision: str) -> str | None:
        found = self.recall(
            "rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}", about=[revision]
        )
        return None if found.status else found.text

    def head(self) -> str:
        if commit := self.commit_of("HEAD"):
            return commit
        raise UsageError(f"{self.path} has no commit yet.", "Run this in a checkout of the project.")

    def current_branch(self) -> str | None:
        return self.attempt("symbolic-ref", "--quiet", "HEAD").text.removeprefix("refs/heads/") or None

    def is_ancestor(self, older: str, newer: str) -> bool:
        """Also true for one and the same commit."""
        return self.recall("merge-base", "--is-ancestor", older, newer, about=(older, newer)).status == 0

    def merge_base(self, one: str, other: str) -> str | None:
        return self.recall("merge-base", one, other, about=(one, other)).text or None

    def setting(self, key: str) -> str | None:
        return self.attempt("config", "--get", key).text or None

    def modified_paths(self) -> list[str]:
        """Tracked files that differ from HEAD. A submodule counts only when its new commit is staged."""
        unstaged = self.run("status", "--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules=all")
        staged = self.run(
            "diff-index", "--cached", "--name-only", "-z", "--ignore-submodules=none", "HEAD", "--"
        )
        return sorted({*(entry[3:] for entry in unstaged.split("\0")), *staged.split("\0")} - {""})

    def unwatched_paths(self) -> list[str]:
        """Files whose edits git does not look for: those marked assume-unchanged or skip-worktree."""
        entries = self.run("ls-files", "-z", "-v").split("\0")[:-1]
        return [it[2:] for it in entries if it[0] in "hsS" and os.path.lexists(self.path / it[2:])]

    def undo_switch(self, target: str) -> None:
        """Takes back what a failed switch to `target` wrote, and nothing else.

        git writes the files, then the index, then the ref, and stops wherever it fails.
        """
        if self.modified_paths():
            self.attempt("read-tree", "-m", "-u", "--no-recurse-submodules", target, "HEAD", detached=True)

        def differing(*arguments: str) -> set[str]:
            options = ("-z", "--name-only", "--no-renames", "--no-relative", "--ignore-submodules")
            return {*self.run("diff", *options, *arguments, "--").split("\0")[:-1]}

        # A file that is neither commit's was saved by a person meanwhile.
        written = (differing("HEAD", target) & differing("HEAD")) - differing("--diff-filter=M", target)
        if written:
            paths = "\0".join(written).encode("utf-8", "surrogateescape")
            self.attempt("checkout-index", "--force", "-u", "-z", "--stdin", stdin=paths, detached=True)
            for added in differing("--diff-filter=A", "HEAD", target):
                if self.attempt("hash-object", "--", added).text == self.run(
                    "rev-parse", f"{target}:{added}"
                ):
                    (self.path / added).unlink()

    def update_index(self, entries: Iterable[str], env: Mapping[str, str] | None = None) -> None:
        """Each entry is a line for `git update-index --index-info`."""
        lines = "".join(f"{entry}\0" for entry in entries).encode("utf-8", "surrogateescape")
        self.run("update-index", "-z", "--index-info", stdin=lines, env=env)

    def grep(
        self,
        commit: str,
        globs: Iterable[str],
        *options: str,
        stdin: bytes | None = None,
        env: Mapping[str, str] | None = None,
    ) -> list[str]:
        """The commit's files among `globs` that match. `options` give the patterns."""
        found = self.attempt(
            "grep", "-z", "-l", "--no-color", "--no-recurse-submodules", *options, commit, "--",
            *(f":(top,glob){glob}" for glob in globs), stdin=stdin, env=env,
        )  # fmt: skip
        if found.status > 1:
            raise GitError(f"`git grep` failed in {self.path}: {found.complaint}")
        return [line.partition(":")[2] for line in found.text.split("\0")[:-1]]

    def read_objects(self, ids: Iterable[str]) -> dict[str, bytes]:
        """The content of many objects from one process. Those that the clone lacks are left out."""
        wanted = list(dict.fromkeys(ids))
        if not wanted:
            return {}
        output = self.run_bytes("cat-file", "--batch", stdin="".join(f"{id_}\n" for id_ in wanted).encode())
        contents, position = {}, 0
        for id_ in wanted:
            end = output.index(b"\n", position)
            size, position = output[position:end].rpartition(b" ")[2], end + 1
            if size.isdigit():
                contents[id_] = output[position : position + int(size)]
                position += int(size) + 1
        return contents
