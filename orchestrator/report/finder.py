"""Finds where a release's report is kept. It only reads."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice
from urllib.parse import quote, unquote

from orchestrator.errors import UsageError
from orchestrator.report.markers import find_marker, marker
from orchestrator.report.model import title_of
from orchestrator.report.trust import ACTIONS_BOT, Trust
from orchestrator.services.github.client import GitHubClient
from orchestrator.services.github.model import Comment, Issue, Post, Pull
from orchestrator.services.retry import RefusedError

log = logging.getLogger(__name__)

OLDER_ITEMS = 1000
"""How far the list of issues is read past the pull request."""
PAGES = 3
"""How far each other list is read."""
_LONGEST_CHAIN = 5


@dataclass(frozen=True)
class Home:
    """The post that holds the report: an issue's body, or a comment in an adopted issue."""

    issue: Issue
    comment: Comment | None = None
    """None in an adopted issue until the first report."""
    adopted: bool = False

    @property
    def text(self) -> str:
        return self._post.body if self._post else ""

    @property
    def author(self) -> str:
        return self._post.user.login if self._post else ""

    @property
    def _post(self) -> Post | None:
        return self.comment if self.adopted else self.issue

    @property
    def comment_id(self) -> int | None:
        return self.comment.id if self.comment else None

    @property
    def url(self) -> str:
        return self.issue.html_url + (f"#issuecomment-{self.comment.id}" if self.comment else "")


def link_to(home: Home, release: str) -> str:
    """It names the report's author, whose rights GitHub may not show. A trusted link vouches for them."""
    adopted = "yes" if home.adopted else ""
    return marker("link", release, issue=home.issue.number, adopted=adopted, by=quote(home.author))


def in_order(homes: Iterable[Home]) -> list[Home]:
    """The one to keep comes first, and every clone picks the same: adopted, else open, else oldest."""
    distinct = {(home.issue.number, home.comment_id): home for home in homes}.values()
    return sorted(
        distinct, key=lambda home: (0, 0) if home.adopted else (1 + home.issue.is_closed, home.issue.number)
    )


class Finder:
    def __init__(self, client: GitHubClient, release: str, trust: Trust) -> None:
        self._client = client
        self._issues = client.issues
        self._release = release
        self._trust = trust

    def named(self, number: int) -> list[Home]:
        """The issue that a person named. One with the report in its body is kept that way."""
        issue = self._issues.get(number)
        if issue is None or issue.is_pull:
            what = f"#{number} is a pull request" if issue else f"There is no issue #{number}"
            raise UsageError(f"{what} in {self._client.config.repository}.", "Check the number of the issue.")
        if self._has_report(issue) and self._trust.covers(issue):
            return [Home(issue)]
        return self.comments_in(issue)

    def remembered(self, number: int, url: str, author: str, *, adopted: bool) -> list[Home]:
        """The report where an earlier run saw it."""
        issue = self._issues.get(number)
        # The number may be from another repository, if the config has changed.
        if issue is None or not (url.partition("#")[0] == issue.html_url or self._has_report(issue)):
            return []
        if author:
            self._trust.vouch_for(author)
        return self.comments_in(issue) if adopted else self._at(issue, _LONGEST_CHAIN)

    def linked_from(self, post: Post, hops: int = _LONGEST_CHAIN) -> list[Home]:
        """Follows the link in the pull request, or in an issue that the report has left."""
        link = find_marker(post.body, "link", self._release)
        number = link.fields.get("issue", "") if link else ""
        if not (link and hops and number.isdecimal() and len(number) < 12 and self._trust.covers(post)):
            return []
        issue = self._issues.get(int(number))
        if issue is None or issue.is_pull:
            return []
        if author := link.fields.get("by"):
            self._trust.vouch_for(unquote(author))
        return self.comments_in(issue) if "adopted" in link.fields else self._at(issue, hops - 1)

    def comments_in(self, issue: Issue) -> list[Home]:
        comments = self._issues.comments(issue.number)
        ours = [comment for comment in comments if self._has_report(comment) and self._trust.covers(comment)]
        return [Home(issue, comment, adopted=True) for comment in ours] or [Home(issue, adopted=True)]

    def newest(self) -> list[Home]:
        return self._among(next(self._issues.pages()))

    def adopted_since(self, begun_at: datetime) -> list[Home]:
        """Until a pull request links to it, only the repository's list of comments leads to such a report."""
        try:
            comments = [*chain.from_iterable(islice(self._issues.comments_since(begun_at), PAGES))]
        except RefusedError as error:
            log.debug("Going on without the repository's comments: %s", error.cause)
            return []
        numbers = {
            comment.issue_number
            for comment in comments
            if self._has_report(comment) and self._trust.covers(comment)
        }
        issues = filter(None, map(self._issues.get, filter(None, numbers)))
        return [home for issue in issues if not issue.is_pull for home in self.comments_in(issue)]

    def search(self, pull: Pull | None, begun_at: datetime | None, *, to_the_end: bool) -> list[Home]:
        """Reads the list back to the pull request and to the branch's first commit, and further.

        With neither, `to_the_end` reads all of it before giving up.
        """

        def is_older(issue: Issue) -> bool:
            if pull and issue.number >= pull.number:
                return False
            return begun_at is None or issue.created_at is None or issue.created_at < begun_at

        pages = self._issues.pages()
        spare = OLDER_ITEMS
        for page in pages:
            if found := self._among(page):
                return found
            spare -= sum(map(is_older, page))
            if spare <= 0:
                break
        else:
            return []
        rest: Iterable[list[Issue]] = _announced(pages) if to_the_end and not (pull or begun_at) else ()
        return next(filter(None, map(self._among, chain(self._likely_pages(), rest))), [])

    def _likely_pages(self) -> Iterator[list[Issue]]:
        """For an issue that is older than this pull request, as when a colleague works from another fork."""
        yield self._issues.search(title_of(self._release))
        yield from islice(self._issues.pages(sort="updated"), PAGES)
        for creator in filter(None, (self._client.login, ACTIONS_BOT)):
            try:
                yield from islice(self._issues.pages(creator=creator), PAGES)
            except RefusedError as error:  # a server without Actions has no such user
                log.debug("Going on without the issues of %s: %s", creator, error.cause)

    def _among(self, issues: Iterable[Issue]) -> list[Home]:
        homes = []
        for issue in issues:
            if issue.is_pull or not self._has_report(issue):
                homes += self.linked_from(issue)
            elif self._trust.covers(issue):
                homes.append(Home(issue))
        return homes

    def _at(self, issue: Issue, hops: int) -> list[Home]:
        if not self._trust.covers(issue):
            return []
        return ([] if self._has_report(issue) else self.linked_from(issue, hops)) or [Home(issue)]

    def _has_report(self, post: Post) -> bool:
        return find_marker(post.body, "report", self._release) is not None


def _announced(pages: Iterator[list[Issue]]) -> Iterator[list[Issue]]:
    log.info("There is no pull request to go by, so all issues are read, once")
    yield from pages
