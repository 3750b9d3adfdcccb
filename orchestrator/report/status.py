"""The short comments that tell people of a changed result or of their work, since an edit notifies nobody."""

from collections.abc import Callable
from functools import partial

from orchestrator.blocks.markdown import bullets, join
from orchestrator.blocks.text import code, link, prose
from orchestrator.pipelines.model import RunState
from orchestrator.report.finder import Home
from orchestrator.report.markers import digest, find_marker, marker
from orchestrator.report.model import Report
from orchestrator.report.owners import key_of, notice
from orchestrator.report.page import Page
from orchestrator.report.sections.summary import headline, progress
from orchestrator.report.trust import Trust
from orchestrator.services import retry
from orchestrator.services.github.issues import Issues
from orchestrator.services.github.model import Comment
from orchestrator.words import shortened

_CAUSES = 3
_MOST_NOTICES = 2000
"""In one comment, whose size is limited."""


def result_of(page: Page) -> str:
    """The same failures on a new commit or attempt are no news."""
    report = page.report
    accepted = sorted(acceptance.id for acceptance in report.accepted)
    if not page.open_items:
        return digest("ready", *accepted)
    if report.state == "blocked":
        held = sorted(row.key for row in report.pipelines if row.awaits_approval)
        return digest(report.state, report.work.blocked_reason, *held)
    unpassed = sorted(row.key for row in report.pipelines if row.state is not RunState.PASSED)
    causes = sorted(group.id for group in report.failing_groups)
    # Left out when there are none, so that the digests in earlier releases' comments still match.
    failed_checks = sorted(check.name for check in report.checks if check.state is RunState.FAILED)
    return digest(report.state, unpassed, causes, *failed_checks, *accepted)


def status_text(page: Page, url: str) -> str:
    report = page.report
    groups = report.failing_groups
    causes = [f"{page.owner_name(group.owner)}: {prose(group.title, 120)}" for group in groups]
    return join(
        [
            f"**{headline(page)}** at {code(report.commit[:10])}. {prose(report.reason, 400)}".rstrip(),
            bullets(shortened(causes, _CAUSES)),
            f"{progress(report)} See {link('the report', url)}.".lstrip(),
            marker("status", report.release, result=result_of(page)),
        ]
    )


def announce(issues: Issues, trust: Trust, home: Home, page: Page) -> None:
    """The last status comment is the record of what people were told, so any clone can tell what is news."""
    number, result = home.issue.number, result_of(page)

    def told() -> list[Comment]:
        """The comments at the end of the record that give this result, oldest first."""
        run: list[Comment] = []
        for comment in issues.comments(number):
            status = find_marker(comment.body, "status", page.report.release)
            if status and _is_ours(comment, trust):
                run = [*run, comment] if status.fields.get("result") == result else []
        return run

    _post_once(issues, trust, number, lambda: status_text(page, home.url), told)


def notify_owners(issues: Issues, trust: Trust, home: Home, report: Report) -> None:
    """Each owner is told of each op or pipeline once. The comments are the record of that."""
    number = home.issue.number

    def notices() -> list[tuple[Comment, set[str]]]:
        marked = (
            (comment, find_marker(comment.body, "owners", report.release))
            for comment in issues.comments(number)
        )
        return [
            (comment, {*found.fields.get("told", "").split(",")})
            for comment, found in marked
            if found and _is_ours(comment, trust)
        ]

    told = {key for _, keys in notices() for key in keys}
    if new := [assignment for assignment in report.owners if key_of(assignment) not in told][:_MOST_NOTICES]:
        keys = {*map(key_of, new)}
        text = partial(notice, report.release, new, home.url)
        _post_once(
            issues, trust, number, text, lambda: [comment for comment, named in notices() if named == keys]
        )


def _is_ours(comment: Comment, trust: Trust) -> bool:
    """An app's token cannot learn its own name, and must know its comments from earlier runs."""
    return comment.user.is_app or trust.covers(comment)


def _post_once(
    issues: Issues, trust: Trust, number: int, text: Callable[[], str], told: Callable[[], list[Comment]]
) -> None:
    if not (comments := told()):
        posted = retry.write_once(lambda: issues.comment(number, text()), lambda: next(iter(told()), None))
        trust.vouch_for(posted.user.login)
        comments = told()  # a colleague may have posted at the same moment
    for repeat in comments[1:]:
        issues.delete_comment(repeat.id)
