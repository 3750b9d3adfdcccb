"""Tells news from mere progress, since each edit of an issue may start the project's workflows."""

from dataclasses import replace

from orchestrator.pipelines.model import RunState
from orchestrator.report.answer import answer_of
from orchestrator.report.body import Body
from orchestrator.report.boxes import todo_ticks
from orchestrator.report.markers import digest
from orchestrator.report.model import Report
from orchestrator.report.readiness import open_items
from orchestrator.report.render import fit


def gist_of(body: Body, report: Report, limit: int) -> str:
    """A digest of what the report would say without its progress. Empty if every change is news."""
    checks = report.pull_checks.checks
    if not (report.is_under_way or any(check.state.is_active for check in checks)):
        return ""
    if not open_items(report, body.ticks):
        return ""  # whatever ends "Ready to merge" is news, even a check that only starts
    rows = report.pipelines
    ended_badly = [check for check in checks if check.is_open and check.state.is_finished]
    if report.is_under_way:
        rows = tuple(
            row.model_copy(update={"state": RunState.RUNNING}) if row.state.is_active else row
            for row in rows
            if row.tested or not row.is_routine
        )
    pull_checks = report.pull_checks.model_copy(update={"checks": tuple(ended_badly)})
    still = report.model_copy(update={"pipelines": rows, "pull_checks": pull_checks})
    shown = fit(replace(body, ticks=todo_ticks(body.ticks), line_notes={}, gist=""), still, limit)
    has_started = any(row.attempts for row in report.pipelines)
    return digest(shown and shown.block, has_started, answer_of(report, body.ticks).verdict)
