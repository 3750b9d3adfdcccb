"""The text that hands on the work which outlives the merge. It is written once, and then it is people's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.blocks import markdown
from orchestrator.blocks.model import Block, Section
from orchestrator.blocks.text import Text, code, joined, link, names, phrase, prose, series_of
from orchestrator.blocks.view import Limits, Priority, View, most_that_fits
from orchestrator.config import OwnersConfig
from orchestrator.decide.history import Acceptance
from orchestrator.decide.left_over import LeftOver, OpenOp, SkippedOp
from orchestrator.defer.model import DeferSummary
from orchestrator.report.body import Body
from orchestrator.report.boxes import without_ids
from orchestrator.report.closing import Closing, bullets_under, unticked_in
from orchestrator.report.markers import find_markers, marker
from orchestrator.report.owners import owners_of_op, owners_of_pipeline
from orchestrator.report.sections.failures import ACCEPTED_TITLE, accepted_sentence
from orchestrator.services.github.issues import BODY_LIMIT
from orchestrator.steps.work import MANAGER
from orchestrator.words import counted

# In the last report's bullets.
_DEFERRED_OP = re.compile(r"`([\w.-]+-\d+)`")
_FAILED_PIPELINE = re.compile(r" in `([^`]+)`: ")


@dataclass(frozen=True)
class FollowUp:
    closing: Closing
    left: LeftOver
    owners: OwnersConfig

    @property
    def title(self) -> str:
        return f"Work left after the merge of ONNX {self.closing.release}"

    def is_in(self, text: str) -> bool:
        """A release that follows its merged candidate gets one of its own."""
        markers = find_markers(text, "follow_up", self.closing.release)
        return any(found.fields.get("onnx") == self.left.onnx_commit for found in markers)

    def text(self, last_report: Body) -> str:
        """Empty if nothing is left."""
        if not markdown.render(self._sections(last_report, View())):
            return ""

        def rendered(limits: Limits) -> str:
            view = View(limits)
            blocks: list[Block] = [self._opening(), *self._sections(last_report, view)]
            if view.left_out:
                blocks.append(
                    f"Left out to fit GitHub's size limit: {view.omissions}. `integrate ops` lists the ops."
                )
            hidden = marker("follow_up", self.closing.release, onnx=self.left.onnx_commit)
            return markdown.join([markdown.render(blocks), hidden])

        return rendered(most_that_fits(lambda limits: len(rendered(limits).encode()) <= BODY_LIMIT))

    def _opening(self) -> Text:
        closing = self.closing
        merged = link("merged", closing.pull_url)
        return phrase(
            "ONNX {} is {} into {}. This is what it left.", closing.release, merged, closing.project
        )

    def _sections(self, last_report: Body, view: View) -> Iterator[Section]:
        def section(title: str, boxes: Sequence[str], priority: Priority = Priority.WORK) -> Section:
            return Section(title, [joined("\n", view.take(boxes, priority, "item"))])

        said = self._deferred_only_in(last_report)
        known = {op.label for op in self.left.ops}
        ops = [*self.left.ops, *(OpenOp(label=label) for label in said if label not in known)]
        regressions, deferred, others = [], [], []
        for op in ops:
            box = self._op(op, said.get(op.label, ""))
            if op.is_regression:
                regressions.append(box)
            elif op.deferral or op.label in said:
                deferred.append(box)
            else:
                others.append(box)
        yield section("Regressions", regressions, Priority.BOXES)
        yield section("Deferred ops", deferred)
        yield section("Other ops and providers", others, Priority.CAUSES)
        yield section("Skipped tests", [self._skipped(op) for op in self.left.skipped])
        recorded = [self._accepted(acceptance) for acceptance in self.left.accepted]
        carried = [self._accepted_in(line) for line in bullets_under(ACCEPTED_TITLE, last_report)]
        yield section(ACCEPTED_TITLE, recorded or carried)
        reminders = [_box(reminder.sentence(), (), self.closing.project) for reminder in self.left.reminders]
        yield section("Reminders of older releases", reminders, Priority.BACKGROUND)
        yield section("Never ticked", [_carried(line) for line in unticked_in(last_report)])

    def _deferred_only_in(self, last_report: Body) -> dict[str, str]:
        """Its bullets by label. A squash may have dropped the commits that say these things."""
        recorded = {deferral.label for deferral in self.closing.deferred}
        said = {}
        for line in bullets_under(DeferSummary.title, last_report):
            if (found := _DEFERRED_OP.search(line)) and found[1] not in recorded:
                said[found[1]] = line
        return said

    def _op(self, op: OpenOp, last_said: str) -> Text:
        owners = owners_of_op(self.owners, op.label, op.providers)
        if last_said:
            return _carried(last_said, owners, self.closing.project)
        parts = [
            phrase("{} on {}:", code(op.label), series_of(op.providers))
            if op.providers
            else phrase("{}:", code(op.label))
        ]
        parts.append(prose(op.advice))
        if op.deferral:
            parts.append(phrase("Deferred: {}", op.deferral.why))
            if stopped := op.deferral.also_stops:
                parts.append(phrase("It also stops {}.", names(stopped, 8)))
        return _box(joined(" ", parts), owners, self.closing.project)

    def _skipped(self, op: SkippedOp) -> Text:
        reasons = series_of([*dict.fromkeys(op.reasons)], 2)
        text = phrase("{}, {}: {}", code(op.label), counted(len(op.reasons), "test"), reasons)
        return _box(text, owners_of_op(self.owners, op.label, ()), self.closing.project)

    def _accepted(self, acceptance: Acceptance) -> Text:
        owners = owners_of_pipeline(self.owners, acceptance.pipeline)
        return _box(accepted_sentence(acceptance), owners, acceptance.by)

    def _accepted_in(self, line: str) -> Text:
        found = _FAILED_PIPELINE.search(line)
        return _carried(line, owners_of_pipeline(self.owners, found[1]) if found else ())


def _box(text: Text, owners: Sequence[str], otherwise: str) -> Text:
    """Only the config's owners are mentioned."""
    who = ", ".join(dict.fromkeys(owners)) or prose(otherwise)
    return Text(f"- [ ] {text} · **Owner:** {who}", text.plain)


def _carried(line: str, owners: Sequence[str] = (), otherwise: str = MANAGER) -> Text:
    text = without_ids(line).removeprefix("- ").removeprefix("[ ] ")
    return _box(Text(text, text), owners, otherwise)
