"""Keeps the integration branch in step between the checkout and the remote."""

import logging
from contextlib import suppress

from orchestrator.branch import IntegrationBranch, require_clean
from orchestrator.config import Config
from orchestrator.errors import UsageError
from orchestrator.git.remote import Remote

log = logging.getLogger(__name__)


class BranchSync:
    def __init__(self, branch: IntegrationBranch, remote: Remote, config: Config) -> None:
        self._branch = branch
        self._remote = remote
        self._config = config
        self._has_fetched = False
        self.colleague_has_pushed = False
        """Someone else pushed while this process was running."""

    def fetch(self) -> None:
        if not self._config.pushes:
            return
        branch = self._branch
        before, tip = branch.pushed_tip(), self._remote.fetch(branch.name)
        self.colleague_has_pushed |= self._has_fetched and tip not in (before, None)
        self._has_fetched = True
        if before and not tip and branch.base:
            self._remote.fetch(branch.base)  # which tells whether it was merged
        if tip and branch.is_cut_short(tip):
            log.info("Fetching the history of %s, which this shallow clone lacks", branch.name)
            self._remote.unshallow(branch.name)

    def forget_colleague(self) -> None:
        self.colleague_has_pushed = False

    def push(self) -> None:
        """Puts the tip wherever the pipelines will look for it."""
        branch, tip = self._branch, self.existing_tip()
        if self._config.runs_locally:
            require_clean(branch.repository)
            branch.check_out(tip)
        if self._config.pushes and tip != branch.pushed_tip():
            log.info("Pushing %s to %s", branch.name, branch.remote)
            self.colleague_has_pushed |= not self._remote.push(tip, branch.name)

    def follow(self, commit: str) -> None:
        """Local pipelines run in the checkout, so it takes a colleague's commit if that disturbs nothing."""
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
            f"There is no branch {self._branch.name}.", "Start the integration with `integrate REF`."
        )
