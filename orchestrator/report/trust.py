"""Whose markers count. Anyone can paste one into an issue or a comment."""

import logging

from orchestrator.services.github.client import GitHubClient
from orchestrator.services.github.model import Post, Pull

log = logging.getLogger(__name__)

ACTIONS_BOT = "github-actions[bot]"
"""The one app whose token works only in its own repository. Anybody's app can post in a public one."""
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


class Trust:
    def __init__(self, client: GitHubClient) -> None:
        self._client = client
        self._vouched = {ACTIONS_BOT}
        self._rights: dict[str, bool | None] = {}
        self._reported: set[str] = set()

    def vouch_for(self, login: str) -> None:
        """For somebody known to work on the integration, with or without rights in the repository."""
        self._vouched.add(login.casefold())

    def consider_author_of(self, pull: Pull) -> None:
        """The integration's pull request is a teammate's, unless GitHub says that it is not.

        Anyone can open one between two branches of a public repository.
        """
        author = pull.user
        owns_branch = pull.head.label.casefold().startswith(f"{author.login.casefold()}:")
        if owns_branch or author.is_app or not pull.author_association or self._has_rights(pull) is not False:
            self.vouch_for(author.login)

    def covers(self, post: Post) -> bool:
        answer = self._has_rights(post)
        if answer is None and post.user.login not in self._reported:
            self._reported.add(post.user.login)
            log.warning(
                "Ignoring a marker that %s posted, since their rights cannot be checked. "
                "If it is in the tracking issue, name it with --issue.",
                post.user.login,
            )
        return bool(answer)

    def _has_rights(self, post: Post) -> bool | None:
        """None where GitHub does not tell."""
        login = post.user.login.casefold()
        if post.author_association in _INSIDERS or login in self._vouched:
            return True
        if not login:  # a deleted account
            return False
        if post.user.is_app:
            return None
        # GitHub shows a member whose membership is private as an outsider.
        if login not in self._rights:
            is_own = login == (self._client.login or "").casefold()
            self._rights[login] = is_own or self._client.is_collaborator(post.user.login)
        return self._rights[login]
