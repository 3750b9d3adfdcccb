"""What others report on a commit, and what a branch requires of it. It only reads."""

from functools import partial
from http import HTTPStatus
from urllib.parse import quote

from orchestrator.services import retry
from orchestrator.services.github.endpoint import Endpoint
from orchestrator.services.github.model import Branch, CheckRun, CommitStatus, Rule
from orchestrator.services.github.transport import Transport

# How GitHub refuses a feature that the repository's plan lacks.
_NOT_IN_THE_PLAN = "Upgrade to GitHub"


class Checks:
    def __init__(self, transport: Transport, repository: str) -> None:
        root = f"/repos/{repository}"
        self._statuses = Endpoint(transport, f"{root}/commits", "statuses")
        self._runs = Endpoint(transport, f"{root}/commits", "checks")
        self._branches = Endpoint(transport, f"{root}/branches", "contents")
        self._rules = Endpoint(transport, f"{root}/rules/branches", "metadata")

    def unreadable(self, branch: str) -> list[str]:
        """The permissions that the token turns out to lack."""
        ref, lacking = quote(branch), []
        for endpoint, path, query in (
            (self._statuses, f"/{ref}/status", {"per_page": 1}),
            (self._runs, f"/{ref}/check-runs", {"per_page": 1}),
            (self._branches, f"/{ref}", {}),
        ):
            try:
                retry.read(partial(endpoint.get, path, **query))
            except retry.RefusedError as error:
                if error.status == HTTPStatus.FORBIDDEN:
                    lacking.append(f"{endpoint.permission}: read")
        return lacking

    def statuses(self, commit: str) -> list[CommitStatus]:
        """The latest of each name."""
        return self._statuses.all(CommitStatus, f"/{commit}/status", "statuses")

    def runs(self, commit: str) -> list[CheckRun]:
        """The latest of each name in each check suite."""
        return self._runs.all(CheckRun, f"/{commit}/check-runs", "check_runs")

    def branch(self, name: str) -> Branch:
        """It has the protection's required checks, whose own route takes an administrator."""
        return retry.read(lambda: self._branches.get(f"/{quote(name)}").one(Branch))

    def rules(self, branch: str) -> list[Rule]:
        """Those of all active rulesets. An older server, or a plan without rulesets, has none."""
        try:
            return self._rules.all(Rule, f"/{quote(branch)}")
        except retry.RefusedError as error:
            if error.status == HTTPStatus.NOT_FOUND or _NOT_IN_THE_PLAN in error.cause:
                return []
            raise
