"""Issues and their comments. Reads are retried; each write is one try."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain

from orchestrator.services import retry
from orchestrator.services.github.endpoint import Endpoint
from orchestrator.services.github.model import Comment, Issue
from orchestrator.services.github.transport import Transport

log = logging.getLogger(__name__)

BODY_LIMIT = 65_536
"""GitHub counts characters in a way that it does not define. UTF-8 bytes are never fewer."""
TITLE_LIMIT = 256


def fit_title(title: str) -> str:
    return " ".join(title.split()).encode()[:TITLE_LIMIT].decode(errors="ignore")


class Issues:
    def __init__(self, transport: Transport, repository: str, web_url: str) -> None:
        self._repository = repository
        self._web_url = web_url
        self._api = Endpoint(transport, f"/repos/{repository}/issues", "issues")
        self._search = Endpoint(transport, "/search/issues", "issues")

    def check_readable(self) -> None:
        retry.read(lambda: self._api.get("", per_page=1))

    def get(self, number: int) -> Issue | None:
        """None also for one that moved to another repository, where its number means something else."""
        issue = self._api.find(Issue, f"/{number}")
        return self._with_url(issue) if issue and issue.number == number else None

    def pages(self, *, sort: str = "created", creator: str | None = None) -> Iterator[list[Issue]]:
        """Issues and pull requests, open or closed, newest first. By `created`, none slips between pages."""
        query = {"creator": creator} if creator else {}
        pages = self._api.pages(Issue, "", None, state="all", sort=sort, direction="desc", **query)
        first = next(pages)
        numbers = [issue.number for issue in first]
        if sort == "created" and numbers[1:] and numbers == sorted(numbers):  # the direction was ignored
            first = [*first, *chain.from_iterable(pages)][::-1]
        return ([*map(self._with_url, page)] for page in chain([first], pages))

    def search(self, phrase: str) -> list[Issue]:
        """Hints only: the index lags, omits issues and matches loosely."""
        query = f'repo:{self._repository} is:issue in:title "{phrase.replace(chr(34), " ")}"'
        try:
            return [*map(self._with_url, self._search.get("", q=query, per_page=100).many(Issue, "items"))]
        except (retry.RefusedError, retry.UnavailableError) as error:
            log.debug("Going on without search: %s", error.cause)
            return []

    def create(self, title: str, body: str) -> Issue:
        return self._with_url(self._api.write("POST", "", title=fit_title(title), body=body).one(Issue))

    def edit(self, number: int, body: str) -> None:
        self._api.write("PATCH", f"/{number}", body=body)

    def close(self, number: int, body: str, reason: str) -> None:
        # The reason "duplicate" is unknown to older GitHub Enterprise servers.
        self._api.write("PATCH", f"/{number}", body=body, state="closed", state_reason=reason)

    def comments(self, number: int) -> list[Comment]:
        """Oldest first."""
        return sorted(self._api.all(Comment, f"/{number}/comments"), key=lambda comment: comment.id)

    def comments_since(self, moment: datetime) -> Iterator[list[Comment]]:
        """Pages of the comments on any issue that were written or edited since then, oldest first."""
        since = moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return self._api.pages(Comment, "/comments", None, since=since, sort="created", direction="asc")

    def get_comment(self, number: int, comment_id: int) -> Comment | None:
        """A comment is taken for deleted only when the issue's list lacks it too."""
        with suppress(retry.RefusedError):
            return retry.read(lambda: self._api.get(f"/comments/{comment_id}").one(Comment))
        listed = retry.unless_gone(lambda: self.comments(number)) or []
        return next((comment for comment in listed if comment.id == comment_id), None)

    def comment(self, number: int, body: str) -> Comment:
        return self._api.write("POST", f"/{number}/comments", body=body).one(Comment)

    def edit_comment(self, comment_id: int, body: str) -> None:
        self._api.write("PATCH", f"/comments/{comment_id}", body=body)

    def delete_comment(self, comment_id: int) -> None:
        """Harmless to repeat."""
        retry.unless_gone(lambda: retry.read(lambda: self._api.write("DELETE", f"/comments/{comment_id}")))

    def _with_url(self, issue: Issue) -> Issue:
        return issue.at(f"{self._web_url}/issues/{issue.number}")
