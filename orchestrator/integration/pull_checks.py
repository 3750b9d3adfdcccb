"""Reads the checks of the pull request. What the token may not read stays unknown."""

from collections.abc import Callable
from typing import TypeVar

from orchestrator.pipelines.actions import is_own_run
from orchestrator.pipelines.model import RunState
from orchestrator.report.checks import PullChecks, Reported, checks_of
from orchestrator.services.github.client import GitHubClient
from orchestrator.services.github.model import CheckRun, Pull, Requirement, Rule, WorkflowRun
from orchestrator.services.retry import RefusedError, unless_gone

_Item = TypeVar("_Item")


def read_checks(github: GitHubClient, pull: Pull, commit: str) -> PullChecks:
    return _Reader(github, pull, commit).read()


class _Reader:
    def __init__(self, github: GitHubClient, pull: Pull, commit: str) -> None:
        self._github = github
        self._pull = pull
        self._commit = commit
        self._base = pull.base.ref or github.default_branch
        self._unknown: list[str] = []

    def read(self) -> PullChecks:
        api, commit = self._github.checks, self._commit
        protection = self._try(self._protection)
        rules = self._try(lambda: api.rules(self._base))
        statuses = self._try(lambda: api.statuses(commit))
        check_runs = [
            run
            for run in self._try(lambda: api.runs(commit))
            if run.status == "completed" or not is_own_run(run.workflow_run_id)
        ]
        workflow_runs = self._workflow_runs(check_runs, rules)
        checks = checks_of(Reported(statuses, check_runs, workflow_runs), protection, rules)

        # Some services report on the merge that GitHub has made for testing.
        merge = self._pull.merge_commit_sha
        # While GitHub works out a new one, it still names that of the commit before.
        is_current = self._pull.head.sha == commit and self._pull.mergeable_state != "unknown"
        if merge and is_current and any(check.state is RunState.WAITING for check in checks):
            statuses += self._try(lambda: unless_gone(lambda: api.statuses(merge)) or [])
            checks = checks_of(Reported(statuses, check_runs, workflow_runs), protection, rules)
        return PullChecks(
            checks=tuple(checks),
            unknown=next(iter(self._unknown), None),
            head=self._pull.head.sha,
            must_catch_up=self._pull.mergeable_state == "behind",
        )

    def _try(self, read: Callable[[], list[_Item]]) -> list[_Item]:
        try:
            return read()
        except RefusedError as error:
            # The cause names the token's source, which differs between clones.
            self._unknown.append(f"GitHub answered {error.status}. {error.next_step}".strip())
            return []

    def _protection(self) -> list[Requirement]:
        branch = self._github.checks.branch(self._base)
        if branch.protection is None:
            if branch.protected:
                self._unknown.append(f"GitHub does not tell this token what {self._base} requires.")
            return []
        return branch.protection.required_status_checks.requirements

    def _workflow_runs(self, check_runs: list[CheckRun], rules: list[Rule]) -> list[WorkflowRun]:
        """They tell a job that ran again from another workflow's job of the same name."""

        def read() -> list[WorkflowRun]:
            return [run for page in self._github.workflows.runs(head_sha=self._commit) for run in page]

        if any(rule.parameters.workflows for rule in rules):
            return self._try(read)
        if any(run.is_a_workflow_job and run.conclusion not in ("", "success") for run in check_runs):
            try:
                return read()
            except RefusedError:  # then every job counts by itself
                return []
        return []
