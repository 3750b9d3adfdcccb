"""The op diff run alone, as `integrate ops` does. Unlike the step, it reads the work tree."""

from collections.abc import Sequence

from orchestrator.git import Snapshot
from orchestrator.ops.analysis import Survey, report_on, take_survey
from orchestrator.ops.model import Action, OpsReport
from orchestrator.playbook.ops import OpsRules
from orchestrator.project import Project
from orchestrator.runtime.excerpt import from_work_tree
from orchestrator.upstream.refs import describe


def compare(
    project: Project, ref: str | None, from_ref: str | None, providers: Sequence[str]
) -> tuple[Survey, OpsReport]:
    new = project.onnx_at(ref)
    if from_ref:
        before, old = None, project.onnx_at(from_ref)
    else:
        before = Snapshot(project.repository, project.fork_point())
        old = describe(project.upstream, project.pinned_commit(before.commit))
    checkout = from_work_tree(project.repository, project.playbook.table(OpsRules).globs)
    survey = take_survey(project.playbook, checkout, project.upstream, old, new, providers)
    return survey, report_on(survey, before)


def has_kernels_to_register_again(project: Project, report: OpsReport) -> bool:
    """Whether `integrate kernels` would have work. Without --provider it edits only the primary ones."""
    if not project.playbook.table(OpsRules).has_kernel_tables:
        return False
    widened = [op for op in report.ops if op.types_only and op.action is not Action.NONE]
    coverages = [op.coverage[name] for op in widened for name in report.primary]
    return any(coverage.before == "kernel" and coverage.support != "kernel" for coverage in coverages)


def has_work(report: OpsReport) -> bool:
    changed_tests = report.enabled_tests and report.enabled_tests.changed
    has_ops = any(op.action is not Action.NONE for op in report.ops)
    return bool(has_ops or report.broken_functions or report.optimizers or changed_tests)
