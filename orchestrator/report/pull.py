"""The integration's one draft pull request."""

from orchestrator.blocks.markdown import join
from orchestrator.blocks.text import code, prose
from orchestrator.report.model import Report
from orchestrator.services.github.client import GitHubClient
from orchestrator.services.github.model import Pull
from orchestrator.services.github.pulls import comes_from
from orchestrator.services.retry import RefusedError, write_once


def find_pull(client: GitHubClient, head: str, known: int | None = None) -> Pull | None:
    """The open one, else the last that was closed."""
    pull = client.pulls.get(known) if known else None
    if pull and not comes_from(pull, head):
        pull = None
    if pull and pull.state == "open":
        return pull
    pulls = client.pulls.with_head(head)
    return next((it for it in pulls if it.state == "open"), pulls[-1] if pulls else pull)


def ensure_pull_request(
    client: GitHubClient, report: Report, *, head: str, base: str | None, known: int | None
) -> Pull:
    """`head` is `owner:branch`. One that was closed or merged is not opened again."""
    return find_pull(client, head, known) or _open(client, report, head, base or client.default_branch)


def _open(client: GitHubClient, report: Report, head: str, base: str, *, draft: bool = True) -> Pull:
    title = report.title if draft else f"[Draft] {report.title}"
    try:
        return write_once(
            lambda: client.pulls.create(
                title=title, body=_description(report), head=head, base=base, draft=draft
            ),
            lambda: find_pull(client, head),
        )
    except RefusedError as error:
        if error.status != 422:
            raise
        if pull := find_pull(client, head):  # a colleague was quicker
            return pull
        if draft and "draft pull requests are not supported" in error.cause.lower():
            return _open(client, report, head, base, draft=False)
        raise


def _description(report: Report) -> str:
    """Says only what stays true while the branch moves, so that it is people's from then on."""
    return join(
        [
            f"Brings ONNX {prose(report.release)} into {prose(report.project)}, "
            f"in place of {prose(report.bump.old.version)}.",
            f"Commit to {code(report.branch)} as usual: `integrate` only appends to it, "
            "and tests each new commit. The tracking issue says what fails and what is left to do.",
        ]
    )
