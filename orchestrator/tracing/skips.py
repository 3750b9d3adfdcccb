"""Runs the tests that the branch itself has come to skip. A skip gets CI green, and fixes nothing in ONNX."""

from orchestrator.conformance.filters import skipped_tests
from orchestrator.conformance.job import Report
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.conformance.model import Result
from orchestrator.conformance.projectfiles import read_committed, read_project_file
from orchestrator.conformance.provenance import short_name
from orchestrator.git import Snapshot
from orchestrator.project import Project


def run_newly_skipped(report: Report, project: Project | None) -> list[Result]:
    names = [result.test for result in report.results if result.outcome == "skipped"]
    if project is None or not names:
        return []
    rules = project.playbook.conformance.on_provider(short_name(report.tested.provider).lower())
    if rules.filters is None or (now := read_project_file(project.repository, rules.filters)) is None:
        return []
    at_fork = read_committed(Snapshot(project.repository, project.fork_point()), rules.filters)
    skipped, skipped_before = (
        skipped_tests(rules, filters, names, report.runtime.bits, lambda: report.runner.suite.newest_opset)
        for filters in (now.content, Jsonc(rules.filters, at_fork.text) if at_fork else None)
    )
    return report.runner.run(sorted(skipped.keys() - skipped_before.keys()))
