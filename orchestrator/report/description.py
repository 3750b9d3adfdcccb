"""The pull request's description: what a reviewer needs. People's text around it stays."""

from collections.abc import Iterator, Sequence

from orchestrator.blocks import markdown
from orchestrator.blocks.model import Block, Bullets, Section
from orchestrator.blocks.text import code, link, names, phrase, prose
from orchestrator.pipelines.model import RunState
from orchestrator.report.body import Body
from orchestrator.report.model import BranchCommit, Report
from orchestrator.words import shortened

_MOST_LINES = 40


def described(text: str, report: Report) -> Body:
    """The text with a current description in it. Its markers must not pass for the report's."""
    return Body.parse(text, f"pull-request-{report.release}").with_report(markdown.render(_blocks(report), 3))


def is_current(text: str, report: Report) -> bool:
    new = described(text, report)
    return new.says_the_same_as(Body.parse(text, new.release))


def _blocks(report: Report) -> Iterator[Block]:
    yield f"Brings ONNX {report.release} into {report.project}, in place of {report.old.version}."
    for summary in report.summaries.values():
        yield Section(summary.title, [*summary.for_reviewers()])
    yield _commits("Commits written by `integrate`", [it for it in report.commits if it.is_mechanical])
    yield _commits("Commits by people", [it for it in report.commits if not it.is_mechanical])
    yield Section("Tested", [*_tested(report)])
    yield phrase(
        "Commit to {} as usual: `integrate` only appends to it, and tests each new commit. "
        "The tracking issue says what fails and what is left to do.",
        code(report.branch),
    )


def _commits(title: str, commits: Sequence[BranchCommit]) -> Section:
    lines = [
        phrase("{} {}", code(it.id[:10]), code(it.subject, 100))
        if it.is_mechanical
        else phrase("{} {} ({})", code(it.id[:10]), code(it.subject, 100), code(it.author, 60))
        for it in commits
    ]
    return Section(title, [Bullets(shortened(lines, _MOST_LINES))])


def _tested(report: Report) -> Iterator[Block]:
    """It says nothing that changes while a round runs, so that it is not edited at every poll."""
    commit = code(report.commit[:10])
    if report.is_under_way:
        yield phrase("The pipelines of {} are under way.", commit)
    elif not any(row.attempts for row in report.pipelines):
        yield phrase("No pipeline has run on {}.", commit)
    else:
        yield phrase("On {}: {}.", commit, report.tally)
        rows = [
            phrase("{}: {}", link(code(it.name, 100), it.url), prose(it.outcome)) for it in report.pipelines
        ]
        if failed := [check.name for check in report.checks if check.state is RunState.FAILED]:
            yield phrase("Checks that failed: {}.", names(failed, 5))
        yield Section("Pipelines", [Bullets(shortened(rows, _MOST_LINES))], len(rows), folded=True)
