"""Runs git in one repository."""

import io
import logging
import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

from orchestrator.errors import OutageError, UsageError
from orchestrator.git import process
from orchestrator.git.objects import CAT_FILE, GitObject, ObjectReader, Question, read_answers, request_for
from orchestrator.git.trees import Trees

log = logging.getLogger(__name__)

FIX_AND_RERUN = "Fix that git error, then run again."
_BRANCHES = ("refs/heads", "refs/remotes", "refs/integrate")
_ENDS_STEADINESS = ("config", "fetch", "push", "reset", "switch", "symbolic-ref", "update-ref")
_FOLDERS = ("--absolute-git-dir", "--path-format=absolute", "--git-common-dir")
TRANSFER_SECONDS = 30 * 60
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


@dataclass(frozen=True)
class Refs:
    """The branches, the remote-tracking branches and the tool's own refs, at one moment."""

    commits: Mapping[str, str]
    targets: Mapping[str, str]
    """The ref that each symbolic ref points to."""


class Repository:
    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        """`path` is a work tree's root or a bare repository. `read_only` stops a partial clone's fetches."""
        process.forget_inherited_repository()
        self.path = path
        self._answers: dict[tuple[str, ...], GitResult] = {}
        self.trees = Trees(self._require_objects)
        self._reader = ObjectReader(lambda: process.start_dialogue(path, CAT_FILE, self._environment()))
        self._is_read_only = read_only
        self._variables = {"GIT_NO_LAZY_FETCH": "1"} if read_only else {}
        self._runs_users_hooks = False
        self._steady_answers: dict[tuple[str, ...], str] = {}
        self._steady_blocks = 0

    @classmethod
    def containing(cls, folder: Path) -> "Repository":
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

    @classmethod
    def create(cls, path: Path, *, bare: bool = False, env: Mapping[str, str] | None = None) -> "Repository":
        """With the object format of onnx, and with none of the user's hooks."""
        (path if bare else path / ".git").mkdir(parents=True, exist_ok=True)
        options = [
            "--initial-branch=main",
            "--object-format=sha1",
            "--template=",
            *(["--bare"] if bare else []),
        ]
        repository = cls(path)
        repository.run("init", "--quiet", *options, env=env)
        return repository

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
        except TimeoutError:
            raise OutageError(
                f"`git {_command(arguments)}` did not finish in {timeout:g} s.",
                "Check the network, and that ssh is not waiting for a passphrase. Then run again.",
            ) from None

    def recall(self, *arguments: str, about: Iterable[str] = ()) -> GitResult:
        """`attempt`, for a question that is asked often and keeps its answer until the next fetch.

        `about` are the revisions in it. An answer is kept only if they are ids, since a ref can move.
        """
        found = self._answers.get(arguments) or self.attempt(*arguments)
        if not found.status and all(map(_FIXED.fullmatch, about)):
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

    def _start(
        self, arguments: tuple[str, ...], env: Mapping[str, str] | None, *, has_input: bool = False
    ) -> "subprocess.Popen[bytes]":
        command = _command(arguments)
        if command == "fetch":  # which can deepen history, and repack
            self._answers.clear()
            self._reader.end()
        if command in _ENDS_STEADINESS and "--list" not in arguments:
            self.forget_refs()
        return process.start(
            self.path, arguments, {**self._environment(), **(env or {})}, has_input=has_input
        )

    def _environment(self) -> dict[str, str]:
        return {**self._location(), **self._variables}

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

    def shallow_boundary(self) -> set[str]:
        """The commits whose parents this clone lacks."""
        file = self.common_folder / "shallow"
        return set(file.read_text(encoding="ascii").split()) if file.is_file() else set()

    def commit_of(self, revision: str) -> str | None:
        name = f"{revision}^{{commit}}"
        try:
            found = self._ask("info", [name]).get(name)
        except GitError:  # as for a commit that a partial clone could not fetch
            return None
        return found.id if found else None

    def object_at(self, commit: str, path: str) -> str | None:
        """The id of a file, folder or submodule. It is the same wherever the content is the same."""
        entry = self.trees.entry(commit, path)
        return entry.id if entry else None

    def commit_time(self, commit: str) -> datetime:
        return datetime.fromisoformat(self.read("log", "-1", "--format=%cI", commit, "--", about=[commit]))

    def list_commits(self, *arguments: str, paths: Iterable[str] = ()) -> list[str]:
        """`git rev-list` with these options and revisions. With `paths`, the commits that change one."""
        return self.run("rev-list", *arguments, "--", *(f":(top,literal){path}" for path in paths)).split()

    def count_commits(self, tip: str, *, beyond: str) -> int:
        if tip == beyond:
            return 0
        return int(self.read("rev-list", "--count", f"{beyond}..{tip}", "--", about=[tip, beyond]))

    def remotes(self) -> list[str]:
        return self._run_steadily("remote").split()

    def remote_urls(self, name: str, use: Literal["fetch", "push"]) -> list[str]:
        """As git uses them, after `insteadOf` and `pushInsteadOf`."""
        line = rf"^{re.escape(name)}\t(.+) \({use}\)(?: \[.*\])?$"  # a partial clone adds its filter
        return re.findall(line, self._run_steadily("remote", "--verbose"), re.MULTILINE)

    def setting(self, key: str) -> str | None:
        """Write the key's first and last part in lower case, as git lists them."""
        entries = self._run_steadily("config", "-z", "--list").split("\0")
        return dict(entry.partition("\n")[::2] for entry in entries).get(key) or None

    def refs(self) -> Refs:
        form = "--format=%(refname) %(objectname) %(symref) %(HEAD)"
        return _parse_refs(self._run_steadily("for-each-ref", form, *_BRANCHES))

    def _run_steadily(self, *arguments: str) -> str:
        """Asks git each time, except inside a `steady` block."""
        answer = self._steady_answers.get(arguments) if self._steady_blocks else None
        if answer is None:
            answer = self._steady_answers[arguments] = self.run(*arguments)
        return answer

    @contextmanager
    def steady(self) -> Iterator[None]:
        """For one plan or poll: refs and settings are read once, and again after the tool has changed one."""
        self.forget_refs()
        self._steady_blocks += 1
        try:
            yield
        finally:
            self._steady_blocks -= 1

    def stay_steady(self) -> None:
        """`steady` from now on. Each `steady` block still begins with fresh refs."""
        self._steady_blocks += 1

    def forget_refs(self) -> None:
        self._steady_answers.clear()

    def head(self) -> str:
        if commit := self.commit_of("HEAD"):
            return commit
        raise UsageError(f"{self.path} has no commit yet.", "Run this in a checkout of the project.")

    def current_branch(self) -> str | None:
        ref = self.refs().targets.get("HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def is_ancestor(self, older: str, newer: str) -> bool:
        """Also true if both are the same commit."""
        if older == newer:
            return True
        return self.recall("merge-base", "--is-ancestor", older, newer, about=(older, newer)).status == 0

    def merge_base(self, one: str, *others: str) -> str | None:
        """The newest commit that `one` shares with any of the others."""
        if one in others and _FIXED.fullmatch(one):
            return one
        return self.recall("merge-base", one, *others, about=(one, *others)).text or None

    def modified_paths(self) -> list[str]:
        """Tracked files that differ from HEAD. A submodule counts only when its new commit is staged."""
        options = ("--porcelain=v2", "-z", "-uno", "--no-renames", "--ignore-submodules=dirty")
        paths = []
        for entry in self.run("status", *options).split("\0")[:-1]:
            if entry.startswith("#"):
                continue
            _, states, kind, *_, path = entry.split(" ", 10 if entry.startswith("u") else 8)
            is_staged, is_submodule = states[0] != ".", kind.startswith("S")
            if is_staged or not is_submodule:
                paths.append(path)
        return sorted(paths)

    def unwatched_paths(self) -> list[str]:
        """Files whose edits git does not look for: those marked assume-unchanged or skip-worktree."""
        entries = self.run("ls-files", "-z", "-v").split("\0")[:-1]
        marked = [entry[2:] for entry in entries if entry[0] in "hsS"]
        return [path for path in marked if os.path.lexists(self.path / path)]

    def update_index(self, entries: Iterable[str], env: Mapping[str, str] | None = None) -> None:
        """Each entry is a line for `git update-index --index-info`."""
        lines = "".join(f"{entry}\0" for entry in entries).encode("utf-8", "surrogateescape")
        self.run("update-index", "-z", "--index-info", stdin=lines, env=env)

    def read_objects(self, ids: Iterable[str]) -> dict[str, bytes]:
        """Each is an id, or `COMMIT:PATH`. Those that the clone lacks are left out."""
        wanted = list(dict.fromkeys(ids))
        self.prefetch(wanted)
        return {id_: found.content for id_, found in self._ask("contents", wanted).items()}

    def object_sizes(self, ids: Iterable[str]) -> dict[str, int]:
        """In bytes, without reading the content. Objects that the clone lacks are left out."""
        wanted = list(dict.fromkeys(ids))
        self.prefetch(wanted)
        return {id_: found.size for id_, found in self._ask("info", wanted).items()}

    def _require_objects(self, names: Sequence[str]) -> dict[str, GitObject]:
        found = self._ask("contents", names)
        if lacking := next((name for name in names if name not in found), None):
            raise GitError(f"git cannot read {lacking} in {self.path}.", "Fetch it, or clone again.")
        return found

    def _ask(self, question: Question, names: Sequence[str]) -> dict[str, GitObject]:
        names = [name for name in names if "\n" not in name]  # which would begin another question
        if not names:
            return {}
        answers = self._reader.ask(question, names)
        if answers is None:
            output = self.run_bytes(*CAT_FILE, stdin=request_for(question, names))
            answers = read_answers(io.BytesIO(output), question, names)
        return answers

    @cached_property
    def promisor(self) -> str | None:
        """The remote from which a partial clone fetches the content that it lacks."""
        if self._is_read_only or not any(self.common_folder.glob("objects/pack/*.promisor")):
            return None
        settings = self.attempt("config", "--type=bool", "--get-regexp", r"^remote\..*\.promisor$").text
        marked = re.search(r"^remote\.(.+)\.promisor true$", settings, re.MULTILINE)
        return marked[1] if marked else self.setting("extensions.partialclone")

    def prefetch(self, ids: Iterable[str]) -> None:
        """In a partial clone, fetches the missing ones in one go. git would connect once for each."""
        if not self.promisor:
            return
        if wanted := set(filter(_FIXED.fullmatch, ids)):
            present = self._list_objects(sorted(wanted), "--ignore-missing")
            self._fetch_objects(wanted - set(present))

    def prefetch_files(self, commits: Iterable[str]) -> None:
        """`prefetch` for all files in which these commits differ from HEAD."""
        if self.promisor:
            trees = [*(f"{commit}^{{tree}}" for commit in commits), "^HEAD^{tree}"]
            self._fetch_objects({line[1:] for line in self._list_objects(trees) if line.startswith("?")})

    def _list_objects(self, revisions: Sequence[str], *options: str) -> list[str]:
        """Fetches nothing. The id of a missing file in a tree comes after a question mark."""
        command = ("rev-list", "--objects", "--no-object-names", "--missing=print", *options, "--stdin")
        return self.attempt(*command, stdin=_as_lines(revisions)).text.split()

    def _fetch_objects(self, ids: set[str]) -> None:
        """A failure is left to the command that reads the objects, which tries again and reports it."""
        if not ids or not self.promisor:
            return
        result = self.attempt(
            "-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags", "--no-auto-gc",
            "--no-write-fetch-head", "--no-recurse-submodules", "--filter=blob:none", "--stdin",
            "--", self.promisor, stdin=_as_lines(sorted(ids)), timeout=TRANSFER_SECONDS,
        )  # fmt: skip
        if result.status:
            log.debug("Could not fetch %d objects: %s", len(ids), result.complaint)


@lru_cache(maxsize=4)
def _parse_refs(listing: str) -> Refs:
    commits, targets = {}, {}
    for line in filter(None, listing.split("\n")):
        ref, commit, target, mark = line.split(" ", 3)
        commits[ref] = commit
        if target:
            targets[ref] = target
        if mark == "*":
            targets["HEAD"] = ref
    return Refs(commits, targets)


def _paths_in(lines: str, count: int) -> list[Path]:
    paths = [Path(line) for line in lines.split("\n")]
    if len(paths) != count:
        raise UsageError(f"The path that begins with {paths[0]} has a line break.", "Rename that folder.")
    return paths


def _as_lines(words: Iterable[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode("utf-8", "surrogateescape")


def _finish(
    started: "subprocess.Popen[bytes]", stdin: bytes | None = None, timeout: float | None = None
) -> GitResult:
    output, complaint = process.communicate(started, stdin, timeout)
    return GitResult(started.returncode, output, complaint.decode("utf-8", "replace").strip())


def _command(arguments: tuple[str, ...]) -> str:
    """The name of the git command, which may come after options."""
    return next((word for word in arguments if re.fullmatch(r"[a-z][a-z-]*", word)), arguments[0])
