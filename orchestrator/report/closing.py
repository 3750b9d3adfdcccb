"""What the report says once the integration is merged. It is not rewritten after that."""

import re
from dataclasses import replace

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
FOLLOW_UP_FILE = "follow-up.md"


class Closing(Value):
    release: str
    project: str
    pull_number: int | None = None
    pull_url: str = ""
    days: int
    deferred: tuple[MergedDeferral, ...] = ()
    follow_up: str | None = None
    """The address of the issue with the work that is left, or the path of the file."""
    follow_up_number: int | None = None

    @property
    def duration(self) -> str:
        return counted(self.days, "day") if self.days else "less than a day"


def is_closed_out(text: str, release: str) -> bool:
    return find_marker(text, "merged", release) is not None


def belongs_to_another_pull(text: str, release: str, number: int) -> bool:
    """As the issue of a merged candidate does, when the same release is integrated again."""
    found = find_marker(text, "merged", release)
    return found is not None and found.fields.get("pull", str(number)) != str(number)


def follow_up_number(text: str, release: str) -> int | None:
    found = find_marker(text, "merged", release)
    number = found.fields.get("follow_up", "") if found else ""
    return int(number) if number.isdecimal() and len(number) < 12 else None


def bullets_under(title: str, body: Body) -> list[str]:
    found = re.search(rf"^## {title}\n\n(?:<details>.*\n\n)?((?:- .*\n)+)", body.block, re.MULTILINE)
    return found[1].splitlines() if found else []


def unticked_in(body: Body) -> list[str]:
    return _OPEN_ITEM.findall(body.without_line_notes)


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
    last = "\n".join(bullets_under(DeferSummary.title, body))
    deferred = markdown.render(
        [Section("Deferred", [Bullets([deferral.sentence() for deferral in closing.deferred])])]
    )
    unticked = "\n".join(unticked_in(body))
    pull = f"See {link('the pull request', closing.pull_url)}." if closing.pull_url else ""
    parts = [
        f"## {headline}",
        f"It took {closing.duration}. {pull}".strip(),
        _where_the_rest_is(closing),
        deferred or (f"## {DeferSummary.title}\n\n{last}" if last else "Nothing was deferred."),
        unticked and f"## Still open on the checklist\n\n{unticked}",
        marker("merged", closing.release, pull=closing.pull_number, follow_up=closing.follow_up_number),
    ]
    return replace(body, gist="").with_report(markdown.join(parts))


def _where_the_rest_is(closing: Closing) -> str:
    if closing.follow_up is None:
        return ""
    place = (
        link("an issue of its own", closing.follow_up) if closing.follow_up_number else code(FOLLOW_UP_FILE)
    )
    return f"The work that is left is in {place}."
