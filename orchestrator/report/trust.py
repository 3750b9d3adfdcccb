"""Whose markers count. Anyone can paste one into an issue or a comment."""

import logging

from orchestrator.services.github.client import GitHubClient
from orchestrator.services.github.model import Post

log = logging.getLogger(__name__)

_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


class Trust:
    def __init__(self, client: GitHubClient) -> None:
        self._client = client
        self._answers: dict[str, bool] = {}

    def vouch_for(self, post: Post) -> None:
        """For an author known to work on the integration, with or without rights in the repository."""
        self._answers[post.user.login.casefold()] = True

    def covers(self, post: Post) -> bool:
        # An app can post only where an administrator has installed it.
        if post.author_association in _INSIDERS or post.user.login.endswith("[bot]"):
            return True
        login = post.user.login.casefold()
        if login not in self._answers:
            self._answers[login] = self._ask_about(post)
        return self._answers[login]

    def _ask_about(self, post: Post) -> bool:
        """Someone whose membership is private reads as an outsider."""
        login = post.user.login
        if not login:
            return False
        if login.casefold() == (self._client.login or "").casefold():
            return True
        answer = self._client.is_collaborator(login)
        if answer is None:
            log.warning(
                "Ignoring the marker in %s, since this token cannot check the rights of its author. "
                "If it is the tracking issue, name it with --issue.",
                post.html_url,
            )
        return bool(answer)
