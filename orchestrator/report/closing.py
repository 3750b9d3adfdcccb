"""What the report says once the integration is merged. It is not rewritten after that."""

import re

from orchestrator.blocks import markdown
from orchestrator.blocks.model import Bullets, Section
from orchestrator.blocks.text import code, link, prose
from orchestrator.defer.earlier import MergedDeferral
from orchestrator.defer.model import DeferSummary
from orchestrator.report.body import Body
from orchestrator.report.markers import find_marker, marker
from orchestrator.values import Value
from orchestrator.words import counted

_OPEN_ITEM = re.compile(r"^- \[ \] .*?<!-- todo:\w+ -->", re.MULTILINE)
_HEADLINE = re.compile(r"^## [^\r\n]*", re.MULTILINE)
_DEFERRED = re.compile(rf"^## {DeferSummary.title}\n\n((?:- .*\n)+)", re.MULTILINE)


class Closing(Value):
    release: str
    project: str
    pull_number: int | None = None
    pull_url: str = ""
    days: int
    deferred: tuple[MergedDeferral, ...] = ()

    @property
    def duration(self) -> str:
        return counted(self.days, "day") if self.days else "less than a day"


def is_closed_out(text: str, release: str) -> bool:
    return find_marker(text, "merged", release) is not None


def belongs_to_another_pull(text: str, release: str, number: int) -> bool:
    """As the issue of a merged candidate does, when the same release is integrated again."""
    found = find_marker(text, "merged", release)
    return found is not None and found.fields.get("pull", str(number)) != str(number)


def reverted_headline(commit: str) -> str:
    return f"↩️ The merge was reverted by {code(commit[:10])}: `integrate REF` brings it in again"


def merged_headline(release: str, project: str) -> str:
    return f"🎉 Merged: ONNX {prose(release)} is in {prose(project)}"


def with_headline(body: Body, headline: str) -> Body:
    """A report that was closed out keeps all but its headline, which follows a revert and its undoing."""
    return body.with_block(_HEADLINE.sub(lambda _: f"## {headline}", body.block, count=1))


def closed_out(body: Body, closing: Closing) -> Body:
    """Where git no longer tells what was deferred, the last report does."""
    headline = merged_headline(closing.release, closing.project)
    if is_closed_out(body.block, closing.release):
        return with_headline(body, headline)
    last = _DEFERRED.search(body.block)
    deferred = markdown.render([Section("Deferred", [Bullets([it.sentence() for it in closing.deferred])])])
    unticked = "\n".join(_OPEN_ITEM.findall(body.without_line_notes))
    pull = f"See {link('the pull request', closing.pull_url)}." if closing.pull_url else ""
    parts = [
        f"## {headline}",
        f"It took {closing.duration}. {pull}".strip(),
        deferred or (last[0].strip() if last else "Nothing was deferred."),
        unticked and f"## Still open on the checklist\n\n{unticked}",
        marker("merged", closing.release, pull=closing.pull_number),
    ]
    return body.with_report(markdown.join(parts))
