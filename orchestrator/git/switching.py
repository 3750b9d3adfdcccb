"""Checks out another commit, wholly or not at all."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from orchestrator.files import patiently
from orchestrator.git.commands import FIX_AND_RERUN, GitError
from orchestrator.git.process import uninterrupted
from orchestrator.git.repository import Repository
from orchestrator.words import listing

log = logging.getLogger(__name__)


def switch(repository: Repository, commit: str, branch: str | None = None) -> None:
    """From a clean checkout. `branch` is made or moved there, and without one HEAD is detached."""
    with switched(repository, commit, branch):
        pass


@contextmanager
def switched(repository: Repository, commit: str, branch: str | None = None) -> Iterator[None]:
    """`switch`, which is also taken back if the block fails. Ctrl-C waits for the end of the block."""
    with uninterrupted():
        move = _Move.starting_now(repository, commit, branch)
        try:
            move.carry_out()
            yield
        except BaseException:
            move.take_back()
            raise


@dataclass(frozen=True)
class _Move:
    repository: Repository
    target: str
    branch: str | None
    old_commit: str
    old_branch: str | None
    old_tip: str | None
    """Where `branch` stood."""
    added: frozenset[str]
    """The target's new files, except those that the checkout already had as untracked files."""

    @classmethod
    def starting_now(cls, repository: Repository, target: str, branch: str | None) -> "_Move":
        head, current = repository.head(), repository.current_branch()
        tip = repository.commit_of(f"refs/heads/{branch}") if branch else None
        new_files = _differing(repository, "--diff-filter=A", head, target)
        added = frozenset(path for path in new_files if not os.path.lexists(repository.path / path))
        return cls(repository, target, branch, head, current, tip, added)

    def carry_out(self) -> None:
        repository = self.repository
        where = ("--no-track", "--force-create", self.branch) if self.branch else ("--detach",)
        result = repository.attempt(
            "switch", "--quiet", "--no-recurse-submodules", "--no-overwrite-ignore", *where, self.target
        )
        if not result.status and not result.complaint:
            return
        # The exit status does not tell: a failing post-checkout hook sets it, and an unwritten file does not.
        if (repository.current_branch(), repository.head()) != (self.branch, self.target):
            raise GitError(f"Cannot check out {self._name}: {result.complaint}", FIX_AND_RERUN)
        if unwritten := self._unwritten():
            self._write_again(unwritten)

    @property
    def _name(self) -> str:
        return self.branch or self.target[:10]

    def _unwritten(self) -> list[str]:
        """The files that git failed to write or delete. A file that a hook has edited does not count."""
        old, new = self.old_commit, self.target
        deleted = _differing(self.repository, "--diff-filter=D", old, new)
        left_over = {path for path in deleted if self._is_start_of(old, path)}
        stale = {
            path
            for path in (_differing(self.repository, old, new) - deleted) & _differing(self.repository, new)
            if self._may_be_replaced(path)
        }
        return sorted(left_over | stale)

    def _write_again(self, paths: list[str]) -> None:
        """A virus scanner or an editor may have held them for longer than git waits."""
        cause = ""
        try:
            for path in paths:
                _delete(self.repository.path / path)
        except OSError as error:
            cause = f" ({error.strerror})"
        else:
            self._check_out_files(paths)
            paths = self._unwritten()
        if paths:
            raise GitError(
                f"Cannot check out {self._name}, because git cannot replace {listing(paths, 5)}{cause}.",
                "Close any program that has it open, check permissions and free space, and run again.",
            )

    def take_back(self) -> None:
        """git writes the files, then the index, then the refs, and stops wherever it fails."""
        repository = self.repository
        for path in self.added:  # first, since it frees space
            if self._is_start_of(self.target, path):
                _delete(repository.path / path)
        self._restore_refs()
        if repository.attempt("diff-index", "--cached", "--quiet", "--ignore-submodules=none", "HEAD").status:
            repository.attempt("reset", "--quiet", "--no-recurse-submodules")
        self._check_out_files(self._not_taken_back())
        if left := self._not_taken_back():
            log.warning(
                "%s could not be put back. Do not commit that. Once the cause is gone, run: "
                "git restore --staged --worktree FILE",
                listing(left, 5),
            )

    def _not_taken_back(self) -> list[str]:
        changed = _differing(self.repository, "HEAD", self.target) & _differing(self.repository, "HEAD")
        return sorted(filter(self._may_be_replaced, changed))

    def _restore_refs(self) -> None:
        repository = self.repository
        if self.old_branch:
            repository.attempt("symbolic-ref", "HEAD", f"refs/heads/{self.old_branch}")
        else:
            repository.attempt("update-ref", "--no-deref", "HEAD", self.old_commit)
        if self.branch and self.old_tip:
            repository.attempt("update-ref", f"refs/heads/{self.branch}", self.old_tip, self.target)
        elif self.branch:
            repository.attempt("update-ref", "-d", f"refs/heads/{self.branch}", self.target)

    def _check_out_files(self, paths: list[str]) -> None:
        """From the index. On a full disk the files may fit where a second copy of the index does not."""
        names = b"".join(os.fsencode(path) + b"\0" for path in paths)
        command = ("checkout-index", "--force", "--quiet", "-z")
        if self.repository.attempt(*command, "--index", "--stdin", stdin=names).status:
            self.repository.attempt(*command, "--stdin", stdin=names)

    def _may_be_replaced(self, path: str) -> bool:
        """False for a file that matches neither commit: somebody has saved it meanwhile."""
        if not os.path.lexists(self.repository.path / path):
            return True
        return self._is_start_of(self.old_commit, path) or self._is_start_of(self.target, path)

    def _is_start_of(self, commit: str, path: str) -> bool:
        """Whether the file has the commit's content, or the start of it, as after a full disk."""
        file = self.repository.path / path
        if file.is_symlink():
            content = os.fsencode(file.readlink())
        elif file.is_file():
            content = file.read_bytes()
        else:
            return False
        # A file keeps the line ends that it had, whatever a checkout would give it today.
        versions = (
            self.repository.attempt("cat-file", form, f"{commit}:{path}") for form in ("--filters", "blob")
        )
        return any(not version.status and version.output.startswith(content) for version in versions)


def _differing(repository: Repository, *arguments: str) -> set[str]:
    """The files that differ between two commits, or between one and the work tree."""
    options = ("-z", "--name-only", "--no-renames", "--no-relative", "--ignore-submodules")
    return {*repository.run("diff", *options, *arguments, "--").split("\0")[:-1]}


def _delete(file: Path) -> None:
    patiently(lambda: file.unlink(missing_ok=True))
