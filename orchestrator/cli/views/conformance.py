"""The results of the node tests, by who has to act, for a terminal and as JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from orchestrator.blocks.model import GAP, Block, Bullets, Entry, Line, Paragraph, Section
from orchestrator.blocks.view import Priority, View
from orchestrator.conformance.filter_edits import WritePlan, format_tolerance
from orchestrator.conformance.gaps import KernelGap, by_kernel
from orchestrator.conformance.job import Report
from orchestrator.conformance.model import UNTESTABLE, AuditFinding, Cause, Coverage, Result
from orchestrator.project import Project
from orchestrator.words import counted, listing

LIMITS = {Priority.CAUSES: 16, Priority.WORK: 8, Priority.TESTS: 1}
_TITLES = {
    Cause.TEST_DATA: "ONNX must correct the stored test data",
    Cause.FUNCTION_BODY: "ONNX must correct the function body",
    Cause.MISSING_KERNEL: "the runtime needs a kernel",
    Cause.CPU_FALLBACK: "right outputs, but not from this provider",
    Cause.CRASH: "the runtime must not crash",
    Cause.TIMEOUT: "the runtime hangs, or --timeout is too short",
    Cause.TOLERANCE: "the project needs a wider tolerance",
    Cause.NONDETERMINISTIC: "the project must skip these random ops",
    Cause.DISAGREEMENT: "the runtime and ONNX disagree, so both owners look",
    Cause.UNDECIDED: "the evidence names no culprit",
    Cause.UNSUPPORTED_OPSET: "not tested, as they are newer than this runtime",
    Cause.ENVIRONMENT: "not tested, by a limit of the binding or machine",
}
_FINDINGS = {
    "matches-nothing": "Skips that match no test",
    "passes": "Skips whose tests all pass on this provider",
    "passes-with-tolerance": "Skips whose tests would pass with a tolerance",
}


def report_json(report: Report, *, dry_run: bool) -> dict[str, Any]:
    payload: dict[str, Any] = {
        "onnx": {"commit": report.onnx.commit, "version": report.onnx.version},
        "data": report.data.model_dump(),
        "runtime": report.runtime.model_dump(),
        "tested": report.tested.model_dump(),
        "advice": report.tested.doubts,
        "reference": report.reference,
        "counts": _counts(report.results),
        "results": [result.model_dump(mode="json") for result in report.results],
        "coverage": [op.model_dump() for op in _to_cover(report)],
        "missing_kernels": [
            {
                **gap.model_dump(),
                "title": gap.title,
                "advice": gap.advice,
                "tests": [result.test for result in results],
            }
            for gap, results in _by_kernel(report.results)
        ],
    }
    if report.audit is not None:
        payload["audit"] = [finding.model_dump(mode="json") for finding in report.audit]
    if report.plan is not None:
        payload["amendments"] = [amendment.model_dump() for amendment in report.plan.edits]
        payload["written"] = bool(report.plan.files) and not dry_run
    return payload


def _to_cover(report: Report) -> list[Coverage]:
    """A run with --match is not meant to cover the changed ops that the pattern leaves out."""
    return [op for op in report.coverage if op.has_tests or not report.tested.chosen_by_name]


def _counts(results: Sequence[Result]) -> dict[str, int]:
    tally = Counter("untestable" if result.untestable else result.outcome for result in results)
    return {key: tally[key] for key in ("pass", "fail", "untestable", "skipped")}


def blocks(report: Report, view: View, *, dry_run: bool) -> Iterator[Block]:
    yield Paragraph(f"Ran {report.tested.summary}.", "strong")
    if report.tested.is_advice:
        yield Paragraph(report.tested.caution, "caution")
    if report.data.caveat:
        yield Paragraph(f"Warning: {report.data.caveat}", "caution")
    for cause in Cause:
        failures = [result for result in report.results if result.cause == cause]
        if cause in UNTESTABLE:
            entries = [*_untestable(failures, view)]
        else:
            entries = [*_missing_kernels(failures, view), *_other_failures(failures, view)]
        yield Section(f"{cause} ({len(failures)}): {_TITLES[cause]}", entries)
    yield _uncovered([op for op in _to_cover(report) if op.is_uncovered])
    if report.audit is not None:
        yield from _audit(report.audit, view)
    if report.plan is not None:
        # A dry run is there to show every edit.
        yield from _edits(report.plan, View() if dry_run else view, dry_run=dry_run)
        skipped = {result.test for result in report.results if result.outcome == "skipped"}
        if repeated := sum(edit.test in skipped for edit in report.plan.edits):
            yield f"The filter file skips {repeated:,} of these already, but the C++ runner does not read it."
    yield from (GAP, Paragraph(_tally(report.results), "strong"))


def _tally(results: Sequence[Result]) -> str:
    counts = _counts(results)
    parts = [f"{counts['pass']} passed"]
    for key, words in (
        ("fail", "failed"),
        ("untestable", "cannot be tested on this runtime"),
        ("skipped", "skipped"),
    ):
        if counts[key]:
            parts.append(f"{counts[key]} {words}")
    return f"{counted(len(results), 'test')}: {', '.join(parts)}."


def _names_every_test(view: View) -> bool:
    return Priority.TESTS not in view.limits


def _other_failures(failures: list[Result], view: View) -> Iterator[Entry]:
    """One entry per op, with its first test as the example, or one per test if all are asked for."""
    groups: dict[object, list[Result]] = defaultdict(list)
    for result in failures:
        if result.kernel is None:
            groups[result.test if _names_every_test(view) else (result.op, result.causes)].append(result)
    for results in view.take([*groups.values()], Priority.CAUSES, "failing op"):
        example = results[0]
        text = f"{example.op or 'No op'}: {listing([result.test for result in results], 1)}"
        if other_causes := example.causes[1:]:
            text += f" [also {listing(other_causes)}]"
        if atol := max(result.suggested_atol or 0 for result in results):
            label = "atol up to" if len(results) > 1 else "atol"
            text += f" [{label} {format_tolerance(atol)}]"
        yield Entry(text, [example.evidence])


def _by_kernel(results: Sequence[Result]) -> list[tuple[KernelGap, list[Result]]]:
    """The kernel that holds up most tests comes first."""
    groups: dict[KernelGap, list[Result]] = defaultdict(list)
    for result in results:
        if result.kernel:
            groups[result.kernel.for_any_type].append(result)
    gaps = by_kernel(result.kernel for result in results if result.kernel)
    return sorted(((gap, groups[gap.for_any_type]) for gap in gaps), key=lambda group: -len(group[1]))


def _missing_kernels(failures: list[Result], view: View) -> Iterator[Entry]:
    advice_above = ""
    for gap, results in view.take(_by_kernel(failures), Priority.CAUSES, "missing kernel"):
        tests = [result.test for result in results]
        text = f"{gap.title}: {listing(tests, view.limits.get(Priority.TESTS, len(tests)))}"
        if users := sorted({result.op for result in results if result.op} - {gap.op}):
            text += f" (needed by {listing(users)})"
        yield Entry(text, [] if gap.advice == advice_above else [gap.advice])
        advice_above = gap.advice


def _untestable(failures: list[Result], view: View) -> Iterator[Entry]:
    by_evidence: dict[str, list[Result]] = defaultdict(list)
    for result in failures:
        by_evidence[result.evidence].append(result)
    largest_first = sorted(by_evidence.values(), key=len, reverse=True)
    for results in view.take(largest_first, Priority.WORK, "untestable group"):
        if _names_every_test(view):
            names = sorted(result.test for result in results)
        else:
            names = sorted({result.op or result.test for result in results})
        listed = listing(names, view.limits.get(Priority.WORK, len(names)))
        yield Entry(f"{counted(len(results), 'test')}: {listed}", [results[0].evidence])


def _uncovered(ops: list[Coverage]) -> Section:
    items = []
    for op in ops:
        reasons = []
        if op.skipped:
            reasons.append(f"{counted(op.skipped, 'test')} skipped")
        if op.untestable:
            reasons.append(f"{counted(op.untestable, 'test')} cannot be tested on this runtime")
        if reasons:
            items.append(f"{op.label}: {', '.join(reasons)}")
    if without_tests := [op.label for op in ops if not op.has_tests]:
        items.append(f"No test was found for {', '.join(without_tests)}")
    advice = "To run the skipped tests too, pass --no-filters." if any(op.skipped for op in ops) else ""
    return Section("Changed ops of which no test ran", [Bullets(items), Paragraph(advice, "aside")], len(ops))


def _audit(findings: list[AuditFinding], view: View) -> Iterator[Block]:
    for kind, title in _FINDINGS.items():
        found = [finding for finding in findings if finding.finding == kind]
        items = [_audit_item(finding) for finding in view.take(found, Priority.CAUSES, "skip")]
        yield Section(title, [Bullets(items) if items else "None."], len(found))
    yield from (GAP, "No skip was removed: other devices and runners read the same lists.")


def _audit_item(finding: AuditFinding) -> str:
    facts = counted(len(finding.tests), "test") if finding.tests else finding.list
    if atol := max(finding.suggested_atol.values(), default=0):
        facts += f", atol {format_tolerance(atol)}"
    return f"line {finding.line}: {finding.pattern} ({facts})"


def _edits(plan: WritePlan, view: View, *, dry_run: bool) -> Iterator[Block]:
    for path in dict.fromkeys(edit.path for edit in plan.edits):
        lines = []
        for edit in view.take([edit for edit in plan.edits if edit.path == path], Priority.WORK, "edit"):
            atol = f": atol {format_tolerance(edit.atol)}" if edit.atol else ""
            lines.append(Line(f"  {edit.pattern or edit.test}{atol}"))
        yield from (GAP, Line(f"{'Would write' if dry_run else 'Wrote'} to {path}", "strong"), *lines)
    if not plan.edits:
        yield from (GAP, Line("Nothing to write.", "strong"))
    if plan.left_alone:
        yield (
            f"No skip is written for {counted(len(plan.left_alone), 'test')} that only this runtime, "
            "provider or machine cannot run: it would hide them from the project's own builds."
        )


def next_step(report: Report, project: Project | None) -> str:
    failures = [result for result in report.results if result.outcome == "fail"]
    can_write = bool(project and project.playbook.conformance.filters)
    if report.plan and report.plan.files:
        return "review the change with `git diff`, and commit it."
    if not failures and report.audit:
        return "try these skips on the other devices before you remove any."
    if not failures:
        return "run the pipelines with `integrate REF`."
    if all(result.cause is Cause.CPU_FALLBACK for result in failures):
        return "give the provider these kernels, or leave them to the CPU."
    if all(result.local for result in failures):
        return "test a build that can run them, with --python PATH."
    if report.plan and not report.plan.left_alone:
        return "leave --no-filters out: the project's files already cover these."
    if report.plan:
        return "test a build that can run the rest, with --python PATH."
    has_onnx_bugs = any(result.owner == "onnx" for result in failures)
    if has_onnx_bugs and can_write:
        return "report ONNX's bugs upstream; --write skips those tests meanwhile."
    if has_onnx_bugs:
        return "report ONNX's bugs upstream."
    if can_write:
        return "fix these, or add tolerances and skips with --write."
    return "fix these. In a checkout that has filter files, --write adds tolerances and skips."
