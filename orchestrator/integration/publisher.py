"""Where the report lives: always a file, and with `[github]` the tracking issue beside the draft PR."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from orchestrator.branch.merged import PullRequest
from orchestrator.files import FileAccessError
from orchestrator.integration.pull_checks import read_checks
from orchestrator.integration.state import State
from orchestrator.preflight.results import Check
from orchestrator.report import file
from orchestrator.report.boxes import requeue_id, ticked_rows
from orchestrator.report.checks import PullChecks
from orchestrator.report.closing import Closing
from orchestrator.report.follow_up import FollowUp
from orchestrator.report.issue import TrackingIssue
from orchestrator.report.model import Report
from orchestrator.report.pull import find_pull, open_pull
from orchestrator.services.github.client import GitHubClient
from orchestrator.services.github.model import Pull

log = logging.getLogger(__name__)


class Publisher:
    def __init__(
        self,
        path: Path,
        github: GitHubClient | None,
        head: str,
        base: str | None,
        adopt: int | None,
        begun_at: Callable[[], datetime | None],
    ) -> None:
        """`head` is the pull request's, `owner:branch`. `begun_at` is None until the branch is pushed."""
        self._begun_at = begun_at
        self._pull: Pull | None = None
        self._path = path
        self._github = github
        self._head = head
        self._base = base
        self._adopt = adopt
        self._issue: TrackingIssue | None = None
        self._handled: set[str] = set()
        self._published: Report | None = None
        self._in_file: Report | None = None
        self._file_ticks: frozenset[str] = frozenset()
        self.file_error: FileAccessError | None = None
        """Why the file is out of date. Another program may hold it, and the job goes on without it."""

    def location(self, state: State) -> str:
        return state.issue.url if self._github and state.issue else str(self._path)

    def open_pull_request(
        self, state: State, report: Callable[[], Report], needs_another: Callable[[], bool]
    ) -> None:
        """One that was closed is not opened again. After one that was merged, the branch may need another."""
        if self._github is None or (self._pull and state.pull_request and not needs_another()):
            return
        known = state.pull_request.number if state.pull_request else None
        pull = self.read_pull_request(state)
        if pull is None or needs_another():
            current = report()
            if current.merge.reverted_by:
                self.publish(state, current)  # the last pull request's issue may still say that it is merged
            pull = open_pull(self._github, current, self._head, self._base or self._github.default_branch)
            self._keep(state, pull)
        if pull.state != "open":
            log.warning("The pull request %s is %s, and stays so.", pull.html_url, pull.outcome)
        elif pull.number != known:
            log.info("Pull request: %s", pull.html_url)

    def read_pull_request(self, state: State) -> Pull | None:
        known = state.pull_request.number if state.pull_request else None
        self._pull = None  # after an outage, an earlier poll's reading must not pass for this one's
        pull = find_pull(self._github, self._head, known) if self._github else None
        if pull:
            self._keep(state, pull)
        return pull

    def _keep(self, state: State, pull: Pull) -> None:
        last = state.pull_request
        if last and last.state == "merged" and last.number != pull.number:
            self._issue = None  # the new pull request may have an issue of its own
        state.pull_request = as_pull_request(pull)
        self._pull = pull

    def read_checks(self, commit: str) -> PullChecks:
        """Of the pull request as it was last read."""
        if self._github is None or self._pull is None or self._pull.state != "open":
            return PullChecks()
        pull = self._pull
        if not pull.mergeable_state:
            pull = self._github.pulls.get(pull.number) or pull
        return read_checks(self._github, pull, commit)

    def find_pull(self) -> Pull | None:
        return find_pull(self._github, self._head) if self._github else None

    def look_up(self, state: State, release: str) -> None:
        """Reads the pull request and the issue, also a colleague's, and writes nothing."""
        self.read_pull_request(state)
        if self._github and (state.pull_request or state.issue or self._begun_at()):
            state.issue = self._tracking_issue(self._github, state, release).find() or state.issue

    def ticks(self, release: str) -> frozenset[str]:
        """The issue's as they were last read, or without GitHub the file's."""
        if self._github is None:
            return self._read_file_ticks(release)
        return self._issue.ticks if self._issue else frozenset()

    def keep_ticks(self, state: State) -> None:
        """If the issue could not be read, those that were seen last stay."""
        if self._issue and self._issue.location:
            state.ticks = tuple(sorted(self._issue.ticks))

    def _read_file_ticks(self, release: str) -> frozenset[str]:
        """While the file cannot be read, those that were read last."""
        with suppress(FileAccessError):
            self._file_ticks = file.read_ticks(release, self._path)
        return self._file_ticks

    def read_ticks(self, state: State, release: str) -> frozenset[str]:
        """For a plan. It remembers nothing, since the run may go on to open another pull request."""
        if self._github is None:
            return file.read_ticks(release, self._path)
        return self._read_issue(self._github, state, release).ticks

    def read_preflight(self, state: State, release: str, *, afresh: bool) -> list[Check]:
        """The results in the issue. Without `afresh` it reads only a report that is already found."""
        if self._github and afresh:
            return self._read_issue(self._github, state, release).preflight
        if self._issue is None:
            return []
        self._issue.reread()
        return self._issue.preflight

    def _read_issue(self, github: GitHubClient, state: State, release: str) -> TrackingIssue:
        issue = self._new_issue(github, state, release)
        if state.issue or self._begun_at() or self.find_pull():
            issue.find()
        return issue

    def check_adopted(self, release: str) -> None:
        """A wrong issue number is found before anything is pushed."""
        if self._github and self._adopt:
            TrackingIssue(self._github, release, adopt=self._adopt, head=self._head).find()

    def ticked(self, state: State, report: Report) -> list[str]:
        """The pipelines whose re-queue box a person has ticked."""
        names = [row.name for row in ticked_rows(report, self._read_file_ticks(report.release))]
        if self._github:
            names += self._tracking_issue(self._github, state, report.release).requested_requeues(report)
        # A refusal to queue makes no new attempt, so the same tick would be found at every poll.
        boxes = {requeue_id(report, row): row.name for row in report.pipelines if row.name in names}
        new = [name for box, name in boxes.items() if box not in self._handled]
        self._handled |= boxes.keys()
        return new

    def write_file(self, report: Report) -> None:
        if report != self._in_file:
            with self._writing_file("the next poll or `integrate report`"):
                file.write_report(report, self._path)
                self._in_file = report

    @contextmanager
    def _writing_file(self, later: str) -> Iterator[None]:
        try:
            yield
        except FileAccessError as error:
            if self.file_error is None:
                log.warning("%s It is out of date until %s can write it.", error, later)
            self.file_error = error
        else:
            self.file_error = None

    def publish(self, state: State, report: Report) -> None:
        try:
            self._publish_issue(state, report)
        finally:  # last, since it may wait for a reader
            self.write_file(report)

    def _publish_issue(self, state: State, report: Report) -> None:
        if self._github is None:
            return
        if report == self._published and not (self._issue and self._issue.description_lags):
            return
        issue = self._tracking_issue(self._github, state, report.release)
        try:
            issue.publish(report)
        finally:  # a comment that fails must not hide where the report is
            if issue.location and issue.location != state.issue:
                log.info("Tracking issue: %s", issue.location.url)
                state.issue = issue.location
        self._published = report

    def hand_on(self, state: State, follow_up: FollowUp) -> Closing:
        """Puts the work that is left into an issue or a file. Returns the closing that says where."""
        closing = follow_up.closing
        if self._github is None:
            path = file.hand_on(follow_up, self._path)
            return closing.model_copy(update={"follow_up": str(path)}) if path else closing
        if issue := self._tracking_issue(self._github, state, closing.release).hand_on(follow_up):
            return closing.model_copy(update={"follow_up": issue.html_url, "follow_up_number": issue.number})
        return closing

    def close_out(self, state: State, closing: Closing) -> None:
        try:
            if self._github:
                state.issue = self._tracking_issue(self._github, state, closing.release).close_out(closing)
        finally:
            self.file_error = None  # another command makes up for this write, so it is told again
            with self._writing_file("`integrate finish`"):
                file.close_out(closing, self._path)

    def require_written(self) -> None:
        """For a command that is there to write the report: without an issue, the file is all there is."""
        if self.file_error and self._github is None:
            raise self.file_error

    def _tracking_issue(self, github: GitHubClient, state: State, release: str) -> TrackingIssue:
        self._issue = self._issue or self._new_issue(github, state, release)
        return self._issue

    def _new_issue(self, github: GitHubClient, state: State, release: str) -> TrackingIssue:
        return TrackingIssue(
            github, release, adopt=self._adopt, known=state.issue, head=self._head, begun_at=self._begun_at
        )


def as_pull_request(pull: Pull) -> PullRequest:
    return PullRequest(
        number=pull.number,
        url=pull.html_url,
        state=pull.outcome,
        head=pull.head.sha,
        opened_at=datetime.fromisoformat(pull.created_at) if pull.created_at else None,
        updated_at=pull.updated_at,
    )
