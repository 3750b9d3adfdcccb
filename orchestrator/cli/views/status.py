"""Where an integration stands, for the terminal and as JSON."""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

from orchestrator.blocks.model import GAP, Block, Bullets, Line, Paragraph, Section, Tone
from orchestrator.blocks.text import phrase
from orchestrator.blocks.view import Priority, View
from orchestrator.cli.runner import Result
from orchestrator.cli.session import Session
from orchestrator.cli.views import progress
from orchestrator.cli.views.next_step import next_step
from orchestrator.integration.finish import Finished
from orchestrator.integration.poll import Status
from orchestrator.preflight.summary import preflight_in
from orchestrator.refresh.model import BaseStatus
from orchestrator.report.answer import answer_of
from orchestrator.report.boxes import is_done
from orchestrator.report.model import Report
from orchestrator.report.owners import by_owner, unknown_names
from orchestrator.report.page import Page
from orchestrator.report.readiness import OpenItem, expectations, in_short
from orchestrator.report.sections.failures import accepted_section, facts_in_report
from orchestrator.steps.protocol import all_steps
from orchestrator.steps.summary import Summary, work_of
from orchestrator.steps.work import OnnxBug
from orchestrator.triage.description import Fact, describe, each_step_once
from orchestrator.words import counted, listing, shortened

_LIMITS = {Priority.CAUSES_IN_FULL: 10, Priority.CAUSES: 16}
_MOST_CHECKS = 10
_SHORT_TABLE = 8
_FACTS = (Fact.CAUTION, Fact.OWNER, Fact.NEXT_STEP, Fact.TESTS, Fact.PIPELINES)
_TONES: dict[str, Tone] = {"green": "good", "failed": "bad"}


def status_result(session: Session, status: Status, *, brief: bool = False) -> Result:
    if status.outage:
        raise status.outage
    blocks = status_blocks(status, everything=session.everything, brief=brief)
    if refusal := status.integration.refused.error:
        return Result(blocks=blocks, errors=[refusal])
    return Result(
        json=lambda: status_json(status),
        blocks=blocks,
        next_step=next_step(session, status, has_shown_conflicts=brief),
        needs_a_person=status.needs_a_person and not status.report.merge.is_done,
    )


def status_blocks(status: Status, *, everything: bool = False, brief: bool = False) -> Iterator[Block]:
    """`brief` is for the end of a whole job, which has shown its plan already."""
    report, view = status.report, View({} if everything else _LIMITS)
    yield GAP
    yield Line(
        f"{report.branch} at {report.commit[:10]}: {_verdict(status)}", _TONES.get(report.state, "strong")
    )
    yield report.reason
    rows = report.pipelines
    if brief and len(rows) > _SHORT_TABLE:
        rows = tuple(row for row in rows if not row.is_routine or (row.remark and row.state.is_finished))
    if rows:
        yield from (GAP, progress.table(rows))
    yield from _failures(Page(report, status.ticks, view))
    preflight = preflight_in(report.summaries)
    if preflight and (preflight.failed or preflight.undecided):
        yield Section(preflight.title, [*preflight.overview()])
    if report.pipelines or report.work.every(OnnxBug):
        answer = answer_of(report, status.ticks)
        if not brief or answer.verdict != "not known yet" or answer.unsettled:
            yield from answer.in_full(view)
        elif report.state != "blocked":  # or it would only repeat why nothing ran
            yield from (GAP, answer.headline)
    if view.left_out:
        yield f"Not shown: {view.omissions}, which the report lists."
    yield GAP
    yield from _readiness(status)
    later = sum(op.can_follow for op in report.work.ops)
    if later and not (brief and status.open_items):
        yield f"The report also lists {counted(later, 'op')} with open work, which can follow the merge."
    yield from _owners(status)
    if report.pull_url:
        yield Line(f"Pull request: {report.pull_url}")
    yield Line(f"Report: {status.location}")


def _verdict(status: Status) -> str:
    report = status.report
    if report.tally or report.state == "running":
        return f"{report.state} ({report.tally or 'waiting for workflows'})"
    return report.state if status.needs_a_person else "not tested"


def _failures(page: Page) -> Iterator[Block]:
    groups = page.report.unaccepted_groups
    entries = []
    listed = page.view.take(groups, Priority.CAUSES_IN_FULL, "cause")
    all_facts = each_step_once(facts_in_report(page, group) for group in listed)
    for number, (group, facts) in enumerate(zip(listed, all_facts, strict=True), 1):
        message_adds_something = not group.tests and group.message not in group.title
        shown = (*_FACTS, Fact.MESSAGE) if message_adds_something else _FACTS
        entries.append(describe(number, group, facts, shown))
    yield Section(f"{counted(len(groups), 'cause')}:", entries)
    yield accepted_section(page)
    if tally := page.report.changes_tally:
        yield from (GAP, f"Since the previous commit: {tally}.")


def _readiness(status: Status) -> Iterator[Block]:
    if status.report.merge.is_done:
        yield Line("The branch is merged.", "strong")
        return
    if revert := status.report.merge.reverted_by:
        yield f"An earlier merge was reverted by {revert[:10]}."
    yield from base_sentences(status.report.base)
    yield from _checks(status.report)
    if items := status.open_items:
        yield Paragraph(f"Not ready to merge: {in_short(items)}.", "strong")
    else:
        yield Line("Ready to merge.", "good")


def _checks(report: Report) -> Iterator[Block]:
    unpassed = [
        f"{check.name}: {check.outcome} {check.url or ''}" for check in report.checks if check.is_open
    ]
    yield from (Line(" ".join(f"Check {text}".split())) for text in shortened(unpassed, _MOST_CHECKS))
    if report.pull_state == "open" and (unknown := report.pull_checks.unknown):
        yield f"Could not check what others report on the commit. {unknown}"


def _owners(status: Status) -> Iterator[Block]:
    report, integration = status.report, status.integration
    yield Bullets([phrase("{}: {}", owner, things) for owner, things in by_owner(report.owners).items()])
    facts = integration.facts(report.commit)
    rules, pipelines = integration.project.config.owners, [row.name for row in report.pipelines]
    for unknown in unknown_names(rules, pipelines, facts.op_names, facts.providers):
        yield Paragraph(f"Warning: {unknown.warning}", "caution")


def finished_blocks(finished: Finished) -> Iterator[Block]:
    closing = finished.closing
    yield Line(
        f"ONNX {closing.release} is merged into {closing.project}. It took {closing.duration}.", "strong"
    )
    if finished.cancelled:
        yield f"Cancelled {counted(len(finished.cancelled), 'run')}."
    yield Section("Deferred", [Bullets([deferral.sentence() for deferral in closing.deferred])])
    yield GAP
    yield Line(f"Report: {finished.location}")
    if closing.follow_up:
        yield Line(f"The work that is left: {closing.follow_up}")


def base_sentences(base: BaseStatus) -> Iterator[str]:
    if (base.behind or base.conflicts) and (distance := base.distance()):
        conflicts = f", and conflicts with it in {listing(base.conflicts, 3)}" if base.conflicts else ""
        yield f"The branch is {distance} {base.branch}{conflicts}."
    if base.old_pins:
        yield f"{base.branch} has gained a pin of the old onnx in {listing(base.old_pins, 3)}."
    if base.unknown:
        yield f"Could not check whether the branch merges. {base.unknown}"


def status_json(status: Status) -> dict[str, Any]:
    report = status.report
    fields = report.model_dump(mode="json", exclude={"pull_url", "pull_state", "unreadable"})
    for row in fields["pipelines"]:
        row["url"] = row["url"] or None
        del row["findings"]
    return {
        **fields,
        "report": status.location,
        "pull_request": report.pull_url or None,
        "answer": answer_of(report, status.ticks).model_dump(mode="json"),
        "unpushed": status.unpushed,
        "expected": [row.model_dump(exclude={"open"}) for row in expectations(report, status.ticks)],
        **summaries_json(report.summaries, status.open_items, status.ticks),
    }


def summaries_json(
    summaries: Mapping[str, Summary], items: Sequence[OpenItem], ticks: Set[str] = frozenset()
) -> dict[str, Any]:
    steps = {name: summaries[name].as_json() if name in summaries else None for name in all_steps()}
    return {
        "ready": not items,
        "open": [item.model_dump(exclude={"group"}) for item in items],
        "checklist": [
            {**todo.model_dump(), "done": is_done(todo, ticks)} for todo in work_of(summaries).checklist
        ],
        **steps,
    }
