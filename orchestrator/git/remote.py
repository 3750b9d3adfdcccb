"""Fetching and pushing branches. Nothing here can force a push."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from orchestrator.errors import (
    CredentialError,
    IntegrateError,
    OutageError,
    ServiceError,
    UsageError,
    did_you_mean,
)
from orchestrator.git.commands import FIX_AND_RERUN, TRANSFER_SECONDS, GitError, GitResult
from orchestrator.git.repository import Repository
from orchestrator.words import clip

SSH_HOST = r"(?:[\w.-]+@[\w.-]+|\w[\w.-]+):"
"""As in `git@github.com:`, or an alias from ssh's config. One letter alone is a drive."""

_HOSTED = re.compile(rf"(?:(?:https?|ssh|git)://[^/]+/|{SSH_HOST}/?)([\w-]+/[\w.-]+?)(?:\.git)?/*")
_LISTING_SECONDS = 120
_REFUSED_LOGIN = re.compile(
    r"authentication failed|could not read (username|password)|permission (to \S+ )?denied|error: 40[13]",
    re.I,
)
_DISK_FAULT = re.compile(
    r"^(?!remote:).*(?:no space left|disk quota|not enough space|out of diskspace|file too large"
    r"|read-only file|insufficient permission|unable to create .*permission denied|died of signal 25).*",
    re.I | re.M,
)


class RemoteMovedError(ServiceError):
    """Someone pushed to the branch first."""


@dataclass(frozen=True)
class Remote:
    repository: Repository
    name: str

    @cached_property
    def url(self) -> str:
        urls = self._urls("push")
        if not urls:
            hint = did_you_mean(self.name, self.repository.remotes(), 1)
            raise UsageError(
                f"This checkout has no remote named '{self.name}'.",
                hint or "Add it, or set `remote` in the config.",
            )
        return urls[0]

    @cached_property
    def hosted_name(self) -> str | None:
        """`owner/name` of the repository that pushes go to, on GitHub or a GitHub Enterprise host."""
        setting = self.repository.setting
        written = setting(f"remote.{self.name}.pushurl") or setting(f"remote.{self.name}.url")
        found = filter(None, map(_HOSTED.fullmatch, [*self._urls("push")[:1], written or ""]))
        return next((match[1] for match in found), None)

    def fetches_from(self, hosted_name: str) -> bool:
        urls = [*self._urls("fetch"), self.repository.setting(f"remote.{self.name}.url") or ""]
        return hosted_name.casefold() in map(self._identity, filter(None, urls))

    def _urls(self, use: Literal["fetch", "push"]) -> list[str]:
        return self.repository.remote_urls(self.name, use)

    def require_one_repository(self) -> None:
        """A branch that is pushed to one repository and looked for in another would seem deleted."""
        fetched, pushed = self._urls("fetch"), self._urls("push")
        names = [self._identity(url) for url in (*fetched, *pushed)]
        if names and all(names) and names[0] not in names[1:]:
            has_own = self.repository.setting(f"remote.{self.name}.pushurl")
            cause = f"remote.{self.name}.pushurl" if has_own else "a pushInsteadOf setting"
            raise UsageError(
                f"{self.name} fetches from {fetched[0]}, but {cause} sends pushes to {pushed[0]}.",
                "Set `remote` in the config to a remote that fetches from and pushes to the repository "
                "which the pipelines build. `git remote add NAME URL` makes one.",
            )

    def _identity(self, url: str) -> str | None:
        """The same for all URLs of one repository. None where that cannot be told."""
        if hosted := _HOSTED.fullmatch(url):
            return hosted[1].casefold()
        path = url.removeprefix("file://")
        if re.match(SSH_HOST, path):
            return None
        return os.path.realpath(self.repository.path / path).removesuffix(".git").rstrip("/\\")

    def default_branch(self) -> str | None:
        listing = self._run("ls-remote", "--symref", self.name, "HEAD", seconds=_LISTING_SECONDS).text
        found = re.match(r"ref: refs/heads/(\S+)", listing)
        return found[1] if found else None

    def learn_default_branch(self) -> None:
        """Records the remote's default branch, which the clones of CI jobs do not know."""
        if name := self.default_branch():
            self.fetch(name)  # git does not list a symbolic ref whose target is missing
            self.repository.run("symbolic-ref", self._tracking("HEAD"), self._tracking(name))

    def fetch(self, *branches: str) -> None:
        """Brings their remote-tracking branches up to date, with one listing and at most one transfer."""
        refs = {f"refs/heads/{branch}": branch for branch in branches}
        listing = self._run("ls-remote", self.name, *refs, seconds=_LISTING_SECONDS).text
        tips = {ref: commit for commit, _, ref in (line.partition("\t") for line in listing.splitlines())}
        moved = []
        for ref, branch in refs.items():
            if tips.get(ref) == self.repository.refs().commits.get(self._tracking(branch)):
                continue
            if ref in tips:
                moved.append(branch)
            else:
                self.repository.run("update-ref", "-d", self._tracking(branch))
        if moved:
            self._fetch(moved)

    def unshallow(self, *branches: str) -> None:
        self._fetch(branches, "--unshallow")

    def _fetch(self, branches: Sequence[str], *options: str) -> None:
        refspecs = (f"+refs/heads/{branch}:{self._tracking(branch)}" for branch in branches)
        self._run(
            "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", *options,
            self.name, *refspecs, seconds=TRANSFER_SECONDS,
        )  # fmt: skip

    def push(self, commit: str, branch: str) -> bool:
        """False if the branch stood at that commit already."""
        was_there = re.search(r"^=\t", self._push(commit, branch), re.MULTILINE)
        # A single-branch clone does not track the branch by itself.
        self.repository.run("update-ref", self._tracking(branch), commit)
        if not self.repository.setting(f"branch.{branch}.remote"):
            self.repository.write_setting(f"branch.{branch}.merge", f"refs/heads/{branch}")
            self.repository.write_setting(f"branch.{branch}.remote", self.name)
        return not was_there

    def check_push(self, commit: str, branch: str, *, with_hook: bool = False) -> None:
        """Goes as far as the server's check of write access, and sends nothing."""
        self.require_one_repository()
        self._push(commit, branch, "--dry-run", *([] if with_hook else ["--no-verify"]))

    def _push(self, commit: str, branch: str, *options: str) -> str:
        result = self.repository.attempt(
            "push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no", *options,
            self.name, f"{commit}:refs/heads/{branch}", timeout=TRANSFER_SECONDS,
        )  # fmt: skip
        if not result.status:
            return result.text
        message = f"{result.complaint}\n{result.text}"
        if "--no-verify" not in options and (hook := self._refusing_hook(result)):
            said = " ".join(re.sub(r"(?m)^error: failed to push some refs.*", "", message).split())
            raise GitError(
                f"The pre-push hook {hook} refused {branch}: {clip(said, 1000) or 'it gave no reason.'}",
                "Do what the hook asks, then run again. The tool never skips a hook.",
            )
        if re.search(r"\[rejected\]|cannot lock ref|failed to update ref|reference already exists", message):
            raise RemoteMovedError(f"Someone pushed to {branch} meanwhile.", "Run the same command again.")
        if "[remote rejected]" in message and not _REFUSED_LOGIN.search(message):
            raise ServiceError(
                f"{self.name} refused the push of {branch}: {' '.join(message.split())}", FIX_AND_RERUN
            )
        raise transfer_failure(result, self.url)

    def _refusing_hook(self, result: GitResult) -> str | None:
        """git does not say that the hook refused. The sign is that it connected, but reported on no ref."""
        hook = self.repository.run("rev-parse", "--path-format=absolute", "--git-path", "hooks/pre-push")
        was_tried = re.search(r"^!\t|^Done$", result.text, re.M) or "remote end hung up" in result.complaint
        return hook if result.status == 1 and not was_tried and os.access(hook, os.X_OK) else None

    def _tracking(self, branch: str) -> str:
        return f"refs/remotes/{self.name}/{branch}"

    def _run(self, *arguments: str, seconds: float) -> GitResult:
        result = self.repository.attempt(*arguments, timeout=seconds)
        if result.status:
            raise transfer_failure(result, self.url)
        return result


def transfer_failure(result: GitResult, url: str, workaround: str = "") -> IntegrateError:
    """Why a fetch or push failed. git has one exit status for all causes, so only its words can tell."""
    message = " ".join(result.complaint.splitlines()[:3])
    if fault := _DISK_FAULT.search(result.complaint):
        return GitError(
            f"git could not store what it fetched from {url}: {fault[0]}",
            "Check the free space and the permissions on this machine, then run again.",
        )
    if _REFUSED_LOGIN.search(message):
        return CredentialError(
            f"git has no access to {url}: {message}",
            "Set up git's login for it with the right to push: `gh auth setup-git`, or a key in ssh-agent.",
        )
    if "cannot lock ref" in message:  # temporary, if another git holds the lock
        return OutageError(f"git could not store what it fetched from {url}: {message}", FIX_AND_RERUN)
    return OutageError(
        f"git could not reach {url}: {message}", f"Check the network and run again.{workaround}"
    )
