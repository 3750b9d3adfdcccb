"""The integration's one draft pull request."""

from orchestrator.report.description import described, is_current
from orchestrator.report.model import Report
from orchestrator.services.github.client import GitHubClient
from orchestrator.services.github.issues import BODY_LIMIT
from orchestrator.services.github.model import Pull
from orchestrator.services.github.pulls import comes_from
from orchestrator.services.retry import RefusedError, read, write_once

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
    return next((it for it in pulls if it.state == "open"), pulls[-1] if pulls else pull)


def _find_open(client: GitHubClient, head: str) -> Pull | None:
    return next((it for it in client.pulls.with_head(head) if it.state == "open"), None)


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
