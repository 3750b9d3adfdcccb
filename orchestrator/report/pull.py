"""The integration's one draft pull request, and its description. People's text around that stays."""

from collections.abc import Iterator, Sequence

from orchestrator.blocks import markdown
from orchestrator.blocks.model import Block, Bullets, Section
from orchestrator.blocks.text import code, link, names, phrase, prose
from orchestrator.pipelines.model import RunState
from orchestrator.report.body import Body
from orchestrator.report.model import BranchCommit, Report
from orchestrator.services.github.client import GitHubClient
from orchestrator.services.github.issues import BODY_LIMIT
from orchestrator.services.github.model import Pull
from orchestrator.services.github.pulls import comes_from
from orchestrator.services.retry import RefusedError, read, write_once
from orchestrator.words import shortened

_MOST_LINES = 40
# A 422 tells its reason only in its text.
_REFUSED_OPTIONS = {
    "draft": "draft pull requests are not supported",
    "maintainer_can_modify": "fork_collab",  # the token cannot write to the fork
}


def find_pull(client: GitHubClient, head: str, known: int | None = None) -> Pull | None:
    """The open one, else the last that was closed."""
    pull = client.pulls.get(known) if known else None
    if pull and not comes_from(pull, head):
        pull = None
    if pull and pull.state == "open":
        return pull
    pulls = client.pulls.with_head(head)
    return next((found for found in pulls if found.state == "open"), pulls[-1] if pulls else pull)


def _find_open(client: GitHubClient, head: str) -> Pull | None:
    return next((pull for pull in client.pulls.with_head(head) if pull.state == "open"), None)


def open_pull(client: GitHubClient, report: Report, head: str, base: str, **options: bool) -> Pull:
    """`head` is `owner:branch`. It gives up the draft, or the maintainers' edits, where GitHub refuses."""
    options = {"draft": True, **options}
    title = report.title if options["draft"] else f"[Draft] {report.title}"
    body = described("", report).text
    try:
        return write_once(
            lambda: client.pulls.create(title=title, body=body, head=head, base=base, **options),
            lambda: _find_open(client, head),
        )
    except RefusedError as error:
        if error.status != 422:
            raise
        if pull := _find_open(client, head):  # a colleague was quicker
            return pull
        for option, refusal in _REFUSED_OPTIONS.items():
            if options.get(option, True) and refusal in error.cause.lower():
                return open_pull(client, report, head, base, **{**options, option: False})
        raise


def update_description(client: GitHubClient, pull: Pull, report: Report) -> Pull:
    """GitHub has no conditional write, so every try reads just before it writes."""

    def attempt() -> Pull:
        now = client.pulls.get(pull.number) or pull
        text = described(now.body, report).text
        if (
            now.state != "open"
            or is_current(now.body, report)
            or len(text.encode(errors="replace")) > BODY_LIMIT
        ):
            return now
        client.pulls.edit(pull.number, text)
        return now.model_copy(update={"body": text})

    return pull if pull.state != "open" or is_current(pull.body, report) else read(attempt)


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
    yield _commits(
        "Commits written by `integrate`", [commit for commit in report.commits if commit.is_mechanical]
    )
    yield _commits("Commits by people", [commit for commit in report.commits if not commit.is_mechanical])
    yield Section("Tested", [*_tested(report)])
    yield phrase(
        "Commit to {} as usual: `integrate` only appends to it, and tests each new commit. "
        "The tracking issue says what fails and what is left to do.",
        code(report.branch),
    )


def _commits(title: str, commits: Sequence[BranchCommit]) -> Section:
    lines = [
        phrase("{} {}", code(commit.id[:10]), code(commit.subject, 100))
        if commit.is_mechanical
        else phrase("{} {} ({})", code(commit.id[:10]), code(commit.subject, 100), code(commit.author, 60))
        for commit in commits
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
            phrase("{}: {}", link(code(row.name, 100), row.url), prose(row.outcome))
            for row in report.pipelines
        ]
        if failed := [check.name for check in report.checks if check.state is RunState.FAILED]:
            yield phrase("Checks that failed: {}.", names(failed, 5))
        yield Section("Pipelines", [Bullets(shortened(rows, _MOST_LINES))], len(rows), folded=True)
