"""The one tracking issue of a release."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from orchestrator.branch import PREFIX
from orchestrator.errors import OutageError
from orchestrator.preflight.results import Check, from_record
from orchestrator.report.body import Body
from orchestrator.report.boxes import ticked_rows
from orchestrator.report.closing import Closing, belongs_to_another_pull, is_closed_out
from orchestrator.report.finder import Finder, Home, in_order
from orchestrator.report.follow_up import FollowUp
from orchestrator.report.follow_up_issue import open_follow_up
from orchestrator.report.model import Assignment, Report
from orchestrator.report.page import Page
from orchestrator.report.pull import find_pull, update_description
from orchestrator.report.status import announce, notify_owners, result_of
from orchestrator.report.trust import Trust
from orchestrator.report.writer import Writer
from orchestrator.services.github.client import GitHubClient
from orchestrator.services.github.model import Issue, Pull
from orchestrator.services.retry import RefusedError
from orchestrator.values import Value

log = logging.getLogger(__name__)


class Location(Value):
    """Where the report is."""

    issue: int
    comment: int | None = None
    url: str = ""
    adopted: bool = False
    """The issue is somebody else's, and the report is a comment there."""
    author: str = ""
    """Who posted the report."""


def _location_of(home: Home) -> Location:
    return Location(
        issue=home.issue.number,
        comment=home.comment_id,
        url=home.url,
        adopted=home.adopted,
        author=home.author,
    )


class TrackingIssue:
    """Keep one for a whole watch: it remembers what it has found."""

    def __init__(
        self,
        client: GitHubClient,
        release: str,
        *,
        adopt: int | None = None,
        known: Location | None = None,
        head: str | None = None,
        begun_at: Callable[[], datetime | None] = lambda: None,
    ) -> None:
        """`head` is the pull request's `owner:branch`, for a branch that lives in a fork."""
        self._client = client
        self._release = release
        self._adopt = adopt
        self._known = known
        self._begun_at = begun_at
        self._head = head or f"{client.owner}:{PREFIX}{release}"
        self._trust = Trust(client)
        self._finder = Finder(client, release, self._trust)
        self._writer = Writer(client, release, self._finder, self._trust)
        self._pull: Pull | None = None
        self._homes: list[Home] = []
        """The report's home, then any copies of it that are still to be retired."""
        self._linked: tuple[int, Location] | None = None
        self._announced: tuple[int, str] | None = None
        self._notified: set[Assignment] = set()
        self.description_lags = False
        """An outage kept it from being written, so the next `publish` has work even with the same report."""

    @property
    def location(self) -> Location | None:
        """Also after a `publish` that was cut short."""
        return _location_of(self._homes[0]) if self._homes else None

    def find(self) -> Location | None:
        """Only reads."""
        self._homes = self._homes or self._current(self._locate())
        self._ticks()  # refuses a report in a newer format, before the caller has pushed anything
        return self.location

    @property
    def ticks(self) -> frozenset[str]:
        """As they were last read."""
        return self._ticks()

    @property
    def preflight(self) -> list[Check]:
        """The results in the report as it was last read. Only a trusted author's report is ever found."""
        records = (Body.parse(home.text, self._release).preflight for home in self._homes)
        return [check for record in records for check in from_record(record)]

    def reread(self) -> None:
        """Looks for no report that has not been found yet."""
        if self._homes:
            self._refresh()

    def requested_requeues(self, report: Report) -> list[str]:
        """The names of the pipelines whose box is ticked for the attempt that is failing now."""
        if not any(row.can_be_requeued for row in report.pipelines):
            return []
        self._refresh()
        return [row.name for row in ticked_rows(report, self._ticks())]

    def publish(self, report: Report) -> Location:
        """Writes only what differs. Every step can be cut short, and the next call completes it."""
        self._refresh(about_to_create=True)
        if not self._homes:
            self._homes = self._writer.create_issue(report)
        # The link goes first: nothing else leads a colleague to an adopted issue.
        self._link(report)
        if self._homes[0].adopted and self._homes[0].comment is None:
            self._homes[:1] = self._writer.create_comment(self._homes[0], report)
            self._link(report)  # now with the comment's author
        home = self._homes[0] = self._writer.rewrite(self._homes[0], report, self._ticks(skip=1))
        for copy in self._homes[1:]:
            with _optional(f"retire the copy of the report in {copy.url}"):
                self._writer.retire(copy, home)
        del self._homes[1:]
        self._known = _location_of(home)
        if not report.merge.is_done and not is_closed_out(home.text, self._release):
            self._announce(home, report)
            self._notify_owners(home, report)
        self._describe(report)
        return _location_of(home)

    def hand_on(self, follow_up: FollowUp) -> Issue | None:
        """The issue with the work that outlives the merge. None if nothing is left."""
        self._refresh()
        last_report = Body.parse(self._homes[0].text if self._homes else "", self._release)
        return open_follow_up(self._client.issues, self._trust, follow_up, last_report)

    def close_out(self, closing: Closing) -> Location | None:
        """None if there is no report to close."""
        self._refresh()
        if not (self._homes and self._homes[0].text):
            return None
        self._homes[0] = self._writer.close_out(self._homes[0], closing)
        return _location_of(self._homes[0])

    def _refresh(self, *, about_to_create: bool = False) -> None:
        """One read, unless the report has moved or is gone."""
        if self._homes and (home := self._writer.reread(self._homes[0])) is not None:
            self._homes[0] = home
        else:
            self._homes = self._current(self._locate(about_to_create=about_to_create))

    def _current(self, homes: list[Home]) -> list[Home]:
        """Without the closed-out report of an earlier pull request."""
        pull = self._pull
        kept = homes
        if pull:
            kept = [
                home for home in homes if not belongs_to_another_pull(home.text, self._release, pull.number)
            ]
        return kept or [Home(home.issue, adopted=True) for home in homes[:1] if home.adopted]

    def _locate(self, *, about_to_create: bool = False) -> list[Home]:
        finder, pull = self._finder, self._find_pull()
        found = finder.linked_from(pull) if pull else []
        if known := self._known:
            found += finder.remembered(known.issue, known.url, known.author, adopted=known.adopted)
        if self._adopt:
            named = finder.named(self._adopt)
            return named + [home for home in in_order(found) if home.issue.number != self._adopt]
        if not found:
            begun_at = self._begun_at()
            found = finder.search(pull, begun_at, to_the_end=about_to_create)
            return in_order(found or (finder.adopted_since(begun_at) if begun_at else ()))
        # A run that was killed just after it opened a second issue remembers nothing.
        return in_order(found if self._known else found + finder.newest())

    def _find_pull(self) -> Pull | None:
        if self._pull is None and (pull := find_pull(self._client, self._head)):
            self._trust.consider_author_of(pull)
            self._pull = pull
        return self._pull

    def _ticks(self, skip: int = 0) -> frozenset[str]:
        return frozenset().union(*(Body.parse(home.text, self._release).ticks for home in self._homes[skip:]))

    def _link(self, report: Report) -> None:
        if report.pull_url and self._pull and self._pull.html_url != report.pull_url:
            self._pull = None  # another has taken its place
        home, pull = self._homes[0], self._find_pull() if report.pull_url else self._pull
        if pull and self._linked != (pull.number, _location_of(home)):
            advice = f" Colleagues must pass --issue {home.issue.number}." if home.adopted else ""
            with _optional("link the pull request to the tracking issue", advice):
                self._pull = self._writer.link(pull, home)
            self._linked = (pull.number, _location_of(home))

    def _describe(self, report: Report) -> None:
        """Updates the pull request's description. Nothing depends on it, so an outage is only a warning."""
        what, lagged = "update the pull request's description", self.description_lags
        self.description_lags = False
        try:
            if self._pull and report.pull_url:
                with _optional(what):
                    self._pull = update_description(self._client, self._pull, report)
        except OutageError as error:
            self.description_lags = True
            log.log(logging.DEBUG if lagged else logging.WARNING, "Cannot %s. %s", what, error.cause)

    def _announce(self, home: Home, report: Report) -> None:
        if not report.has_ended:
            self._announced = None
            return
        page = Page(report, self.ticks)
        news = (home.issue.number, result_of(page))
        if news == self._announced:
            return
        if self._is_open(home):
            with _optional("post the status comment"):
                announce(self._client.issues, self._trust, home, page)
        self._announced = news

    def _notify_owners(self, home: Home, report: Report) -> None:
        if not self._notified.issuperset(report.owners) and self._is_open(home):
            with _optional("notify the owners"):
                notify_owners(self._client.issues, self._trust, home, report)
        self._notified.update(report.owners)

    def _is_open(self, home: Home) -> bool:
        issue = self._client.issues.get(home.issue.number) if home.adopted else home.issue
        return issue is not None and not issue.is_closed


@contextmanager
def _optional(what: str, advice: str = "") -> Iterator[None]:
    """For a write that the report does not need: a refusal is only a warning."""
    try:
        yield
    except RefusedError as error:
        log.warning("Cannot %s. %s%s", what, error.cause, advice)
