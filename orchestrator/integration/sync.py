"""Keeps the integration branch in step between the checkout and the remote."""

import logging
from collections.abc import Callable
from contextlib import suppress

from orchestrator.branch import IntegrationBranch, require_clean
from orchestrator.branch.removals import Removals
from orchestrator.config import Config
from orchestrator.errors import UsageError
from orchestrator.git.merging import is_cut_off
from orchestrator.git.remote import Remote
from orchestrator.services.github.model import Pull
from orchestrator.shell import command_line

log = logging.getLogger(__name__)


class BranchSync:
    def __init__(
        self, branch: IntegrationBranch, remote: Remote, config: Config, find_pull: Callable[[], Pull | None]
    ) -> None:
        self._branch = branch
        self._remote = remote
        self._base_remote = Remote(branch.repository, branch.base_remote or remote.name)
        self._config = config
        self._find_pull = find_pull
        self._removals = Removals(branch)
        self._followed: str | None = None
        self._has_fetched = self._has_deepened = False
        self.colleague_has_pushed = False
        """Someone else pushed while this process was running."""

    def fetch(self) -> None:
        if not self._config.pushes:
            return
        branch = self._branch
        if not self._has_fetched:
            self._remote.require_one_repository()
            if branch.base is None:
                self._remote.learn_default_branch()
        before = branch.pushed_tip()
        self._fetch_with_base(branch.name)
        tip = branch.pushed_tip()
        self._removals.remember(before, tip)
        self.colleague_has_pushed |= self._has_fetched and tip not in (before, None)
        self._has_fetched = True
        if tip and branch.is_cut_short(tip):
            log.info("Fetching the history of %s, which this shallow clone lacks", branch.name)
            self._remote.unshallow(branch.name)
        self._deepen_base()
        if tip:
            branch.prefetch(tip)

    def fetch_for_refresh(self) -> None:
        """Without a service nothing is fetched unasked, but a refresh asks for the base."""
        if self._config.pushes:
            self.fetch()
        elif self._remote.name in self._branch.repository.remotes():
            self._fetch_with_base()
            self._deepen_base()

    def _fetch_with_base(self, *branches: str) -> None:
        by_remote = {self._remote: [*branches]}
        by_remote.setdefault(self._base_remote, []).extend(filter(None, [self._branch.base]))
        for remote, names in by_remote.items():
            if names:
                remote.fetch(*names)

    def _deepen_base(self) -> None:
        """Once: a remote that is shallow itself has no more to give."""
        branch, repository = self._branch, self._branch.repository
        if self._has_deepened or not repository.shallow_boundary():
            return
        tip, base = branch.pushed_tip() or branch.local_tip(), branch.pushed_base_tip()
        if tip and base and branch.base and is_cut_off(repository, f"{tip}...{base}"):
            log.info("Fetching the history of %s, which this shallow clone lacks", branch.base)
            self._base_remote.unshallow(branch.base)
            self._has_deepened = True

    def refuse_removed_commits(self) -> None:
        if refusal := self._removal():
            raise refusal

    def _removal(self) -> UsageError | None:
        branch = self._branch
        local, pushed = branch.local_tip(), branch.pushed_tip()
        is_due = self._config.pushes and pushed and branch.has_work_beyond(pushed)
        return self._removals.refusal(local) if local and is_due else None

    def refuse_deleted_branch(self, tip: str) -> None:
        """A branch that was given up is not made anew. One whose pull request is open was not given up."""
        name, remote = self._branch.name, self._branch.remote
        if not self._config.pushes or self._branch.pushed_tip():
            return
        pull = self._find_pull()
        if pull and pull.state == "open":
            return
        on_purpose = f"`integrate bump REF` and `{command_line('git', 'push', remote, name)}`"
        if pull and not pull.merged_at:
            raise UsageError(
                f"The pull request {pull.html_url} is closed and {name} is deleted from {remote}, "
                "so the tool does not push it again.",
                f"To leave it so, do nothing. To start again on purpose, run {on_purpose}, "
                "reopen that pull request or open another, and run this command again.",
            )
        if self._removals.brought_back_by(tip):
            raise UsageError(
                f"{name} was {'merged and ' if pull else ''}deleted from {remote}, "
                "so the tool does not push its commits again.",
                f"To accept that, switch to the base branch, pull, "
                f"and run `{command_line('git', 'branch', '-D', name)}`. "
                f"To push them again on purpose, run {on_purpose}.",
            )

    def push(self) -> None:
        """Puts the tip wherever the pipelines will look for it."""
        self.refuse_removed_commits()
        branch, tip = self._branch, self.existing_tip()
        self.refuse_deleted_branch(tip)
        if self._config.runs_locally:
            require_clean(branch.repository)
            branch.check_out(tip)
        if self._config.pushes and tip != branch.pushed_tip():
            log.info("Pushing %s to %s", branch.name, branch.remote)
            self.colleague_has_pushed |= not self._remote.push(tip, branch.name)
            self._removals.remember(tip)

    def follow(self, commit: str) -> None:
        """Local pipelines run in the checkout, so it takes a colleague's commit if that disturbs nothing."""
        if commit != self._followed and (removal := self._removal()):
            log.warning("%s", removal)
        self._followed = commit
        repository = self._branch.repository
        if self._config.runs_locally and repository.current_branch() == self._branch.name:
            head = repository.head()
            if head != commit and repository.is_ancestor(head, commit):
                with suppress(UsageError):
                    self._branch.check_out(commit)

    def existing_tip(self) -> str:
        if tip := self._branch.tip():
            return tip
        raise UsageError(
            f"There is no branch {self._branch.name}.",
            "Start the integration with `integrate REF`. If it was merged, `integrate finish` closes it out.",
        )
