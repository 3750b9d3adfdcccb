"""One repository on GitHub, as one token sees it."""

from functools import cached_property
from urllib.parse import quote

from orchestrator.config import GitHubConfig
from orchestrator.errors import CredentialError, UsageError
from orchestrator.services import retry
from orchestrator.services.github.checks import Checks
from orchestrator.services.github.credentials import web_url
from orchestrator.services.github.endpoint import Endpoint
from orchestrator.services.github.issues import Issues
from orchestrator.services.github.model import Permission, Repository, User
from orchestrator.services.github.pulls import Pulls
from orchestrator.services.github.transport import Transport
from orchestrator.services.github.workflows import Workflows


class GitHubClient:
    """Safe to use from several threads. Making one sends nothing and needs no token."""

    def __init__(self, config: GitHubConfig) -> None:
        self.config = config
        self._transport = Transport(config.api_url)
        root = f"/repos/{config.repository}"
        self._metadata = Endpoint(self._transport, root, "metadata")
        page = f"{web_url(config.api_url)}/{config.repository}"
        self.issues = Issues(self._transport, config.repository, page)
        self.pulls = Pulls(Endpoint(self._transport, f"{root}/pulls", "pull-requests"), page)
        self.checks = Checks(self._transport, config.repository)
        self.workflows = Workflows(self._transport, config.repository)

    @property
    def owner(self) -> str:
        return self.config.repository.partition("/")[0]

    def check_access(self) -> str:
        """Checks the token as far as reads can, and returns where it came from."""
        source, name = self._transport.token.source, self.config.repository
        repository, scopes = self._repository_and_scopes
        needed = ("repo",) if repository.private or self.config.actions else ("public_repo", "repo")
        if scopes is not None and scopes.isdisjoint(needed):
            raise CredentialError(
                f"The token from {source} lacks the scope '{needed[0]}', which writing to {name} needs.",
                f"Add the scope to the token, or run `gh auth refresh --scopes {needed[0]}`.",
            )
        if repository.archived:
            raise UsageError(
                f"{name} is archived, so it is read-only.", "Correct 'repository' under [github]."
            )
        if not repository.has_issues:
            raise UsageError(
                f"{name} has issues turned off, as forks do at first.",
                "Turn them on in its settings, or name the upstream repository under [github].",
            )
        self.issues.check_readable()
        self.pulls.check_readable()
        if self.config.actions:
            self.workflows.check_readable()
        return source

    @property
    def default_branch(self) -> str:
        return self._repository_and_scopes[0].default_branch

    @property
    def owner_may_write(self) -> bool | None:
        """None if GitHub does not tell, as for an app."""
        may_push = (self._repository_and_scopes[0].permissions or {}).get("push")
        return may_push if may_push or self.login else None

    @property
    def tells_scopes(self) -> bool:
        return self._repository_and_scopes[1] is not None

    @cached_property
    def login(self) -> str | None:
        """Whose token it is. None for that of an app or of Actions, which may not ask."""
        try:
            return retry.read(lambda: Endpoint(self._transport, "", "metadata").get("/user").one(User)).login
        except retry.RefusedError:
            return None

    def is_collaborator(self, login: str) -> bool | None:
        """Whether someone has more than read access. None if this token is not told."""
        try:
            path = f"/collaborators/{quote(login, safe='')}/permission"
            found = retry.read(lambda: self._metadata.get(path).one(Permission))
        except retry.RefusedError:
            return None
        return found.permission not in ("read", "none") or found.role_name == "triage"

    @cached_property
    def _repository_and_scopes(self) -> tuple[Repository, set[str] | None]:
        def read() -> tuple[Repository, set[str] | None]:
            reply = self._metadata.get("")
            header = reply.headers.get("x-oauth-scopes") if self._transport.token.may_have_scopes else None
            return reply.one(Repository), None if header is None else set(header.replace(",", " ").split())

        try:
            return retry.read(read)
        except retry.RefusedError as error:
            if isinstance(error, CredentialError):
                raise
            raise CredentialError(
                f"The token from {self._transport.token.source} cannot see {self.config.repository}. "
                f"{error.cause}",
                "Check 'repository' and 'api_url' under [github]. A private one needs the scope 'repo'.",
            ) from error
