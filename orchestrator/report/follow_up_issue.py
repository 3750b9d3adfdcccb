"""Opens the follow-up issue exactly once, across clones, lost replies and repeated runs."""

from collections.abc import Iterable
from itertools import islice

from orchestrator.report.body import Body
from orchestrator.report.closing import follow_up_number, is_closed_out
from orchestrator.report.finder import OLDER_ITEMS
from orchestrator.report.follow_up import FollowUp
from orchestrator.report.trust import Trust
from orchestrator.services import retry
from orchestrator.services.github.issues import Issues
from orchestrator.services.github.model import Issue

_PAGE_SIZE = 100


def open_follow_up(issues: Issues, trust: Trust, follow_up: FollowUp, last_report: Body) -> Issue | None:
    """Call it before the report is closed out, which then records the answer. None if nothing is left."""
    release = follow_up.closing.release
    if is_closed_out(last_report.block, release):
        number = follow_up_number(last_report.block, release)
        return issues.get(number) if number else None

    def among(listed: Iterable[Issue]) -> list[Issue]:
        return [
            issue
            for issue in listed
            if not issue.is_pull and follow_up.is_in(issue.body) and trust.covers(issue)
        ]

    def newest() -> list[Issue]:
        return among(next(issues.pages()))

    def send() -> list[Issue]:
        issue = issues.create(follow_up.title, text)
        trust.vouch_for(issue.user.login)
        return [issue]

    found = among(_newer_than(follow_up.closing.pull_number, issues)) or among(issues.search(follow_up.title))
    if not found and (text := follow_up.text(last_report)):
        found = retry.write_once(send, lambda: newest() or None)
        found += newest()  # a colleague may have opened one at the same moment
    by_number = {issue.number: issue for issue in found}
    if not by_number:
        return None
    kept, *copies = (by_number[number] for number in sorted(by_number))
    for copy in copies:
        if not copy.is_closed:
            _close_as_duplicate(issues, copy, kept)
    return kept


def _newer_than(pull_number: int | None, issues: Issues) -> list[Issue]:
    """It was opened after the pull request. Without one, the newest pages have to do."""
    listed: list[Issue] = []
    for page in islice(issues.pages(), None if pull_number else OLDER_ITEMS // _PAGE_SIZE):
        listed += page
        if pull_number and any(issue.number < pull_number for issue in page):
            break
    return listed


def _close_as_duplicate(issues: Issues, copy: Issue, kept: Issue) -> None:
    """Its text stays, in case somebody has written in it. The write is harmless to repeat."""
    retry.read(
        lambda: issues.close(copy.number, f"Duplicate of #{kept.number}\n\n{copy.body}", "not_planned")
    )
