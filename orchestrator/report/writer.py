"""The writes that keep the report on GitHub, each safe against a lost reply and against people's edits."""

import logging
from collections.abc import Callable
from dataclasses import replace

from orchestrator.pipelines.model import RunState
from orchestrator.report.answer import answer_of
from orchestrator.report.body import Body
from orchestrator.report.boxes import todo_ticks
from orchestrator.report.closing import (
    Closing,
    closed_out,
    is_closed_out,
    merged_headline,
    reverted_headline,
    with_headline,
)
from orchestrator.report.finder import Finder, Home, in_order, link_to
from orchestrator.report.markers import digest, find_marker
from orchestrator.report.model import Report
from orchestrator.report.readiness import open_items
from orchestrator.report.render import fit
from orchestrator.report.trust import Trust
from orchestrator.services import retry
from orchestrator.services.github.client import GitHubClient
from orchestrator.services.github.issues import BODY_LIMIT
from orchestrator.services.github.model import Pull

log = logging.getLogger(__name__)


class Writer:
    def __init__(self, client: GitHubClient, release: str, finder: Finder, trust: Trust) -> None:
        self._issues = client.issues
        self._pulls = client.pulls
        self._release = release
        self._finder = finder
        self._trust = trust

    def create_issue(self, report: Report) -> list[Home]:
        """Returns the issue to keep, then those that a colleague or this call opened a moment later."""
        text = self._first_text(report)

        def newest() -> list[Home]:
            return [home for home in self._finder.newest() if not is_closed_out(home.text, self._release)]

        def send() -> list[Home]:
            issue = self._issues.create(report.title, text)
            self._trust.vouch_for(issue.user.login)
            return [Home(issue)]

        made = retry.write_once(send, lambda: newest() or None)
        return in_order(made + newest())

    def create_comment(self, home: Home, report: Report) -> list[Home]:
        text = self._first_text(report)

        def send() -> list[Home]:
            comment = self._issues.comment(home.issue.number, text)
            self._trust.vouch_for(comment.user.login)
            return [replace(home, comment=comment)]

        def listed() -> list[Home]:
            return [
                found
                for found in self._finder.comments_in(home.issue)
                if found.comment and not is_closed_out(found.text, self._release)
            ]

        made = retry.write_once(send, lambda: listed() or None)
        return in_order(listed() + made)

    def reread(self, home: Home) -> Home | None:
        """None if the report is no longer there."""
        if home.adopted:
            comment = self._issues.get_comment(home.issue.number, home.comment.id) if home.comment else None
            fresh = replace(home, comment=comment) if comment else None
        else:
            issue = self._issues.get(home.issue.number)
            fresh = Home(issue) if issue else None
        has_left = fresh and find_marker(fresh.text, "link", self._release) and not self._parse(fresh).block
        return None if has_left else fresh

    def rewrite(self, home: Home, report: Report, more_ticks: frozenset[str]) -> Home:
        def change(body: Body) -> Body | None:
            if is_closed_out(body.block, self._release):
                noted = body
                if report.merge.reverted_by:
                    noted = with_headline(body, reverted_headline(report.merge.reverted_by))
                elif report.merge.is_done:
                    noted = with_headline(body, merged_headline(report.release, report.project))
                return None if noted.says_the_same_as(body) else noted
            ticked = replace(body, ticks=body.ticks | more_ticks)
            gist = gist_of(ticked, report, BODY_LIMIT)
            if gist and gist == body.gist and body.is_intact and ticked.ticks == body.ticks:
                return None
            filled = fit(replace(ticked, gist=gist), report, BODY_LIMIT)
            if filled is None:
                url = home.url
                log.warning("The report has no room in %s. Shorten the text there.", url)
            return None if filled is None or filled.says_the_same_as(body) else filled

        return self._edit(home, change)

    def close_out(self, home: Home, closing: Closing) -> Home:
        """Closes only the tool's own issue, and only once: it stays open if somebody opens it again."""

        def change(body: Body) -> Body | None:
            closed = closed_out(body, closing)
            return None if closed.says_the_same_as(body) else closed

        return self._edit(home, change, close=None if home.adopted else "completed")

    def retire(self, copy: Home, home: Home) -> None:
        """Leaves a link in place of a copy. Only one that nobody wrote in is closed or deleted."""
        body = self._parse(copy)
        if not body.block:
            return
        if copy.comment and copy.issue.number == home.issue.number and body.is_only_block:
            self._issues.delete_comment(copy.comment.id)
            return
        is_duplicate = body.is_only_block and not (copy.adopted or home.adopted)
        words = "Duplicate of" if is_duplicate else "The report has moved to"
        pointer = f"{words} #{home.issue.number} {link_to(home, self._release)}"
        self._edit(
            copy,
            lambda now: now.with_block(pointer) if now.block else None,
            close="not_planned" if is_duplicate else None,
        )

    def link(self, pull: Pull, home: Home) -> Pull:
        """Keeps one line in the pull request that leads people, and other clones, to the report."""
        hidden = link_to(home, self._release)

        def attempt() -> Pull:
            now = self._pulls.get(pull.number) or pull
            if hidden in now.body:
                return now
            line = f"Tracking issue: #{home.issue.number} {hidden}"
            if old := find_marker(now.body, "link", self._release):
                ours = f"Tracking issue: #{old.fields.get('issue')} "
                text = now.body[: old.start].removesuffix(ours) + line + now.body[old.end :]
            else:
                text = f"{now.body}\n\n{line}"
            self._pulls.edit(pull.number, text)
            return now.model_copy(update={"body": text})

        return pull if hidden in pull.body else retry.read(attempt)

    def _edit(self, home: Home, change: Callable[[Body], Body | None], *, close: str | None = None) -> Home:
        """GitHub has no conditional write, so every try reads just before it writes."""
        seen, wanted = home, change(self._parse(home))

        def attempt() -> Home:
            nonlocal seen, wanted
            while wanted is not None:
                if (now := self.reread(seen)) is None:
                    break
                if now.text == seen.text:
                    return self._save(now, wanted.text, close)
                seen, wanted = now, change(self._parse(now))
            return seen

        return retry.read(attempt)

    def _save(self, home: Home, text: str, close: str | None) -> Home:
        if home.comment:
            self._issues.edit_comment(home.comment.id, text)
            return replace(home, comment=home.comment.model_copy(update={"body": text}))
        if close:
            self._issues.close(home.issue.number, text, close)
        else:
            self._issues.edit(home.issue.number, text)
        return Home(home.issue.model_copy(update={"body": text}))

    def _first_text(self, report: Report) -> str:
        empty = Body(self._release)
        body = fit(replace(empty, gist=gist_of(empty, report, BODY_LIMIT)), report, BODY_LIMIT)
        assert body is not None  # the shortest report is far below the limit
        return body.text

    def _parse(self, home: Home) -> Body:
        return Body.parse(home.text, self._release)


def gist_of(body: Body, report: Report, limit: int) -> str:
    """A digest of what the report would say without its progress. Empty if every change is news.

    Each edit of an issue may start the project's workflows, so progress alone is not worth one.
    """
    checks = report.pull_checks.checks
    if not (report.is_under_way or any(check.state.is_active for check in checks)):
        return ""
    if not open_items(report, body.ticks):
        return ""  # whatever ends "Ready to merge" is news, even a check that only starts
    rows = report.pipelines
    ended_badly = [check for check in checks if check.is_open and check.state.is_finished]
    if report.is_under_way:
        rows = tuple(
            row.model_copy(update={"state": RunState.RUNNING}) if row.state.is_active else row
            for row in rows
            if row.tested or not row.is_routine
        )
    pull_checks = report.pull_checks.model_copy(update={"checks": tuple(ended_badly)})
    still = report.model_copy(update={"pipelines": rows, "pull_checks": pull_checks})
    shown = fit(replace(body, ticks=todo_ticks(body.ticks), line_notes={}, gist=""), still, limit)
    has_started = any(row.attempts for row in report.pipelines)
    return digest(shown and shown.block, has_started, answer_of(report, body.ticks).verdict)
