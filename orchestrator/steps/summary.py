"""A step's result. Its fields are the JSON, and its blocks the terminal view and the issue's section."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar, Self

from orchestrator.blocks.model import Block, Bullets
from orchestrator.blocks.text import Text
from orchestrator.blocks.view import Priority, View
from orchestrator.steps.work import Work, WorkItem
from orchestrator.values import Value
from orchestrator.words import clip, shortened


class Summary(Value):
    """It goes into a shared issue, so it holds no time and no path of one machine."""

    title: ClassVar[str]

    warnings: tuple[str, ...] = ()

    def blocks(self, view: View) -> Iterator[Block]:
        raise NotImplementedError

    def in_short(self) -> Iterator[str]:
        """What changes, in a line or two of bounded length. The plan and the issue open with these."""
        yield from ()

    def for_reviewers(self) -> Iterator[Block]:
        """What the pull request's description says of this step."""
        yield from ()

    def work(self) -> Iterator[WorkItem]:
        yield from ()

    def with_other_steps(self, others: Mapping[str, "Summary"]) -> Self:
        """This summary as it stands in the whole job. A step changes only its own."""
        return self

    def link_to_op(self, name: str, view: View) -> Text | None:
        """The op's name with what this step knows of it, for another part of the page."""
        return None

    def describe(self, view: View) -> list[Block]:
        return [Bullets(view.take(self.warnings, Priority.WORK, "warning")), *self.blocks(view)]

    def as_json(self) -> dict[str, Any]:
        renamed = {"old": "from", "new": "to"}
        return {renamed.get(key, key): value for key, value in self.model_dump(mode="json").items()}


def reconciled(summaries: Mapping[str, Summary]) -> dict[str, Summary]:
    """What the plan and the report show: each summary in the light of the others."""
    return {name: summary.with_other_steps(summaries) for name, summary in summaries.items()}


def what_changes(summaries: Mapping[str, Summary]) -> list[str]:
    warnings = [warning for summary in summaries.values() for warning in summary.warnings]
    return [
        *(line for summary in summaries.values() for line in summary.in_short()),
        *(clip(warning, 200) for warning in shortened(warnings, 2, "{} more warnings.")),
    ]


def work_of(summaries: Mapping[str, Summary]) -> Work:
    return _work_of(tuple(_Same(summary, id(summary)) for summary in summaries.values()))


@dataclass(frozen=True)
class _Same:
    """A key for this very summary. Comparing all its fields would take longer than listing its work."""

    summary: Summary = field(compare=False)
    identity: int


@lru_cache(maxsize=4)  # one rendering of the report asks dozens of times
def _work_of(summaries: tuple[_Same, ...]) -> Work:
    return Work.of(same.summary.work() for same in summaries)
