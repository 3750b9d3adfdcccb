"""Where an integration stands, for the terminal and as JSON."""

from collections.abc import Mapping, Sequence, Set
from typing import Any, NoReturn

from orchestrator.blocks.model import Bullets, Section
from orchestrator.cli import output
from orchestrator.cli.views import progress
from orchestrator.cli.views.answer import show_answer
from orchestrator.cli.views.next_step import next_step
from orchestrator.cli.views.text import fields, heading, paragraph, show
from orchestrator.integration.finish import Finished
from orchestrator.integration.poll import Status
from orchestrator.refresh.model import BaseStatus
from orchestrator.registry import STEPS
from orchestrator.report.answer import answer_of
from orchestrator.report.boxes import is_done
from orchestrator.report.model import Report
from orchestrator.report.owners import unknown_names
from orchestrator.report.readiness import OpenItem, in_short
from orchestrator.steps.summary import Summary, work_of
from orchestrator.words import counted, listing

_MOST_GROUPS = 10


def conclude(status: Status, *, as_json: bool) -> NoReturn:
    """Prints the result, and exits with its code."""
    if status.outage:
        raise status.outage
    show_status(status, as_json=as_json)
    output.finish(failed=status.needs_a_person and not status.report.merge.is_done)


def show_status(status: Status, *, as_json: bool) -> None:
    show_state(status)
    if refusal := status.integration.refused.error:
        raise refusal
    output.say_next(next_step(status))
    if as_json:
        output.print_json(status_json(status))


def show_state(status: Status) -> None:
    report = status.report
    tally = report.tally
    style = {"green": "bold green", "failed": "bold red"}.get(report.state, "bold")
    if tally or report.state == "running":
        verdict = f"{report.state} ({tally or 'waiting for workflows'})"
    else:
        verdict = report.state if status.needs_a_person else "not tested"
    heading(f"{report.branch} at {report.commit[:10]}: {verdict}", style)
    if report.reason:
        paragraph(report.reason)
    if report.pipelines:
        output.say()
        output.print_table(progress.table(report.pipelines))
    _failures(report)
    if report.pipelines:
        show_answer(answer_of(report), everything=False, more="the report")
    output.say()
    _readiness(status)
    if work := sum(op.can_follow for op in report.work.ops):
        paragraph(f"The report also lists {counted(work, 'op')} with open work, which can follow the merge.")
    for owner in dict.fromkeys(it.owner for it in report.owners):
        paragraph(listing([it.name for it in report.owners if it.owner == owner]), f"  {owner}: ")
    integration = status.integration
    facts = integration.facts(report.commit)
    for warning in unknown_names(integration.project.config.owners, report, facts.op_names, facts.providers):
        paragraph(f"Warning: {warning}", style="yellow")
    if report.pull_url:
        output.say(f"Pull request: {report.pull_url}")
    output.say(f"Report: {status.location}")


def _readiness(status: Status) -> None:
    if status.report.merge.is_done:
        output.say("The branch is merged.", "bold")
        return
    if revert := status.report.merge.reverted_by:
        paragraph(f"An earlier merge was reverted by {revert[:10]}.")
    show_base(status.report.base)
    if items := status.open_items:
        paragraph(f"Not ready to merge: {in_short(items)}.", style="bold")
    else:
        output.say("Ready to merge.", "bold green")


def show_finished(finished: Finished) -> None:
    closing = finished.closing
    output.say(
        f"ONNX {closing.release} is merged into {closing.project}. It took {closing.duration}.", "bold"
    )
    if finished.cancelled:
        output.say(f"Cancelled {counted(len(finished.cancelled), 'run')}.")
    show([Section("Deferred", [Bullets([it.sentence() for it in closing.deferred])])])
    output.say(f"The report says so: {finished.location}")


def show_base(base: BaseStatus) -> None:
    if distance := base.distance():
        conflicts = f", and conflicts with it in {listing(base.conflicts, 3)}" if base.conflicts else ""
        paragraph(f"The branch is {distance} {base.branch}{conflicts}.")
    if base.old_pins:
        paragraph(f"{base.branch} has gained a pin of the old onnx in {listing(base.old_pins, 3)}.")
    if base.unknown:
        paragraph(f"Whether the branch merges is not known. {base.unknown}")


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
        "answer": answer_of(report).model_dump(mode="json"),
        "unpushed": status.unpushed,
        **summaries_json(report.summaries, status.open_items, status.ticks),
    }


def summaries_json(
    summaries: Mapping[str, Summary], items: Sequence[OpenItem], ticks: Set[str] = frozenset()
) -> dict[str, Any]:
    steps = {name: summaries[name].as_json() if name in summaries else None for name in STEPS}
    return {
        "ready": not items,
        "open": [item.model_dump(exclude={"group"}) for item in items],
        "checklist": [
            {**todo.model_dump(), "done": is_done(todo, ticks)} for todo in work_of(summaries).checklist
        ],
        **steps,
    }


def _failures(report: Report) -> None:
    groups = report.failing_groups
    if groups:
        heading(f"{counted(len(groups), 'cause')}:")
    for number, group in enumerate(groups[:_MOST_GROUPS], 1):
        paragraph(group.title, f"{number:3}. ", "red")
        says = "" if group.tests or group.message in group.title else group.message
        owner = f"{group.owner.title_for(report.project)}. {group.next_step}"
        where = ". ".join(filter(None, (listing(group.pipelines), report.caution_for(group))))
        fields({"tests": listing(group.tests), "says": says, "in": where, "owner": owner}, 5)
    if len(groups) > _MOST_GROUPS:
        output.say(f"     and {len(groups) - _MOST_GROUPS} more in the report")
    if report.changes_tally:
        output.say(f"\nSince the previous commit: {report.changes_tally}.")
