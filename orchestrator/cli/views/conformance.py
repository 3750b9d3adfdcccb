"""The results of the node tests, by who has to act, for a terminal and as JSON."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from orchestrator.cli import output
from orchestrator.cli.views.testdata import first, show_caveats
from orchestrator.cli.views.text import heading, paragraph
from orchestrator.cli.views.tracing import ForOnnx
from orchestrator.conformance.filter_edits import WritePlan, format_tolerance
from orchestrator.conformance.gaps import KernelGap, by_kernel
from orchestrator.conformance.job import Report
from orchestrator.conformance.model import UNTESTABLE, AuditFinding, Cause, Coverage, Result
from orchestrator.words import counted, listing

_SHOWN = 8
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
            {**gap.model_dump(), "title": gap.title, "advice": gap.advice, "tests": [r.test for r in results]}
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


def show_report(
    report: Report, for_onnx: ForOnnx, *, everything: bool, dry_run: bool, can_write: bool
) -> None:
    limit = None if everything else _SHOWN
    paragraph(f"Ran {report.tested.summary}.", style="bold")
    if report.tested.is_advice:
        paragraph(report.tested.caution, style="yellow")
    show_caveats(report.data)
    for cause in Cause:
        if failures := [result for result in report.results if result.cause == cause]:
            heading(f"{cause} ({len(failures)}): {_TITLES[cause]}")
            (_show_untestable if cause in UNTESTABLE else _show_failures)(failures, limit)
    _show_uncovered([op for op in _to_cover(report) if op.is_uncovered])
    if report.audit is not None:
        _show_audit(report.audit, limit)
    if report.plan is not None:
        _show_plan(report.plan, None if dry_run else limit, dry_run=dry_run)
        skipped = {result.test for result in report.results if result.outcome == "skipped"}
        if late := sum(edit.test in skipped for edit in report.plan.edits):
            paragraph(
                f"The filter file skips {late:,} of these already, but the C++ runner does not read it."
            )
    counts = _counts(report.results)
    words = {"fail": "failed", "untestable": "cannot be tested on this runtime", "skipped": "skipped"}
    tally = [
        f"{counts['pass']} passed",
        *(f"{counts[key]} {word}" for key, word in words.items() if counts[key]),
    ]
    output.say()
    paragraph(f"{counted(len(report.results), 'test')}: {', '.join(tally)}.", style="bold")
    for_onnx.show(everything=everything, dry_run=dry_run)
    output.say_next(for_onnx.next_step or _next_step(report, dry_run=dry_run, can_write=can_write))


def _show_uncovered(ops: list[Coverage]) -> None:
    if not ops:
        return
    heading(f"Changed ops of which no test ran ({len(ops)})")
    for op in ops:
        reasons = []
        if op.skipped:
            reasons.append(f"{counted(op.skipped, 'test')} skipped")
        if op.untestable:
            reasons.append(f"{counted(op.untestable, 'test')} cannot be tested on this runtime")
        if reasons:
            paragraph(f"{op.label}: {', '.join(reasons)}", "  - ")
    if without_tests := [op.label for op in ops if not op.has_tests]:
        paragraph(f"No test was found for {', '.join(without_tests)}", "  - ")
    if any(op.skipped for op in ops):
        paragraph("To run the skipped tests too, pass --no-filters.", "    ", "dim")


def _show_failures(failures: list[Result], limit: int | None) -> None:
    """One entry per kernel or op, with its first test as the example, unless all are asked for."""
    _show_kernels(failures, limit)
    groups: dict[object, list[Result]] = defaultdict(list)
    for result in (result for result in failures if result.kernel is None):
        groups[result.test if limit is None else (result.op, result.causes)].append(result)
    for example, *others in first(list(groups.values()), limit and 2 * limit):
        tests = listing([result.test for result in (example, *others)], 1)
        also = f" [also {listing(example.causes[1:])}]" if example.causes[1:] else ""
        atol = max(result.suggested_atol or 0 for result in (example, *others))
        advice = f" [atol {'up to ' * bool(others)}{format_tolerance(atol)}]" if atol else ""
        paragraph(f"{example.op or 'No op'}: {tests}{also}{advice}", "  - ")
        paragraph(example.evidence, "    ", "dim")


def _by_kernel(results: Sequence[Result]) -> list[tuple[KernelGap, list[Result]]]:
    """The kernel that holds up most tests comes first."""
    groups: dict[KernelGap, list[Result]] = defaultdict(list)
    for result in results:
        if result.kernel:
            groups[result.kernel.for_any_type].append(result)
    gaps = by_kernel(result.kernel for result in results if result.kernel)
    return sorted(((gap, groups[gap.for_any_type]) for gap in gaps), key=lambda group: -len(group[1]))


def _show_kernels(failures: list[Result], limit: int | None) -> None:
    advised = ""
    for gap, results in first(_by_kernel(failures), limit and 2 * limit):
        tests = listing([result.test for result in results], 1 if limit else len(results))
        users = sorted({result.op for result in results if result.op} - {gap.op})
        paragraph(f"{gap.title}: {tests}" + (f" (needed by {listing(users)})" if users else ""), "  - ")
        if gap.advice != advised:
            paragraph(advised := gap.advice, "    ", "dim")


def _show_untestable(failures: list[Result], limit: int | None) -> None:
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in failures:
        groups[result.evidence].append(result)
    for evidence, results in first(sorted(groups.items(), key=lambda group: -len(group[1])), limit):
        names = sorted({result.test if limit is None else result.op or result.test for result in results})
        paragraph(f"{counted(len(results), 'test')}: {listing(names, limit or len(names))}", "  - ")
        paragraph(evidence, "    ", "dim")


def _show_audit(findings: list[AuditFinding], limit: int | None) -> None:
    for kind, title in _FINDINGS.items():
        found = [finding for finding in findings if finding.finding == kind]
        heading(f"{title} ({len(found)})")
        for finding in first(found, limit and 2 * limit):
            atol = max(finding.suggested_atol.values(), default=0)
            facts = counted(len(finding.tests), "test") if finding.tests else finding.list
            advice = f", atol {format_tolerance(atol)}" if atol else ""
            paragraph(f"line {finding.line}: {finding.pattern} ({facts}{advice})", "  - ")
    output.say()
    paragraph("No skip was removed: other devices and runners read the same lists.")


def _show_plan(plan: WritePlan, limit: int | None, *, dry_run: bool) -> None:
    for path in dict.fromkeys(amendment.path for amendment in plan.edits):
        heading(f"{'Would write' if dry_run else 'Wrote'} to {path}")
        for each in first([each for each in plan.edits if each.path == path], limit):
            atol = f": atol {format_tolerance(each.atol)}" if each.atol else ""
            output.say(f"  {each.pattern or each.test}{atol}")
    if not plan.edits:
        heading("Nothing to write.")
    if plan.left_alone:
        paragraph(
            f"No skip is written for {counted(len(plan.left_alone), 'test')} that only this runtime, "
            "provider or machine cannot run: it would hide them from the project's own builds."
        )


def _next_step(report: Report, *, dry_run: bool, can_write: bool) -> str:
    failures = [result for result in report.results if result.outcome == "fail"]
    if report.plan and report.plan.files:
        return (
            "run it again without --dry-run."
            if dry_run
            else "review the change with `git diff`, and commit it."
        )
    if not failures:
        if report.audit:
            return "try these skips on the other devices before you remove any."
        return "run the pipelines with `integrate REF`."
    if all(result.cause is Cause.CPU_FALLBACK for result in failures):
        return "give the provider these kernels, or leave them to the CPU."
    if all(result.local for result in failures):
        return "test a build that can run them, with --python PATH."
    if report.plan and not report.plan.left_alone:
        return "leave --no-filters out: the project's files already cover these."
    if report.plan:
        return "test a build that can run the rest, with --python PATH."
    if any(result.owner == "onnx" for result in failures):
        return "report ONNX's bugs upstream" + (
            "; --write skips those tests meanwhile." if can_write else "."
        )
    if can_write:
        return "fix these, or add tolerances and skips with --write."
    return "fix these. In a checkout that has filter files, --write adds tolerances and skips."
