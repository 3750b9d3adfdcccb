"""What an integration's pipelines show about the onnx commit that its branch pins."""

from collections.abc import Sequence

from orchestrator.failure_kinds import Owner
from orchestrator.pipelines.model import RunState
from orchestrator.report.model import Report
from orchestrator.steps.work import Kind
from orchestrator.tracing.answer import Answer, Builds, NodeRun, Pick, Problem, answer
from orchestrator.triage.model import Group, Verdict
from orchestrator.words import counted, listing, series


def answer_of(report: Report) -> Answer:
    runs = [NodeRun(row.tested, row.findings) for row in report.pipelines if row.tested and row.findings]
    others = [row for row in report.pipelines if not (row.tested and row.findings)]
    passed = [row.name for row in others if row.state is RunState.PASSED and not row.is_advice]
    unpassed = sum(row.state is not RunState.PASSED for row in others)
    mismatch = _mismatch(report)
    waiting = [mismatch] if mismatch else []
    waiting += [f"{counted(unpassed, 'pipeline has', 'pipelines have')} not passed"] if unpassed else []
    bugs: list[Problem] = []
    unsettled: list[Problem] = []
    for group in logged_groups(report):
        # What the base branch shows too is no sign against this onnx.
        is_bug = not mismatch and group.owner is Owner.ONNX and group.verdict is not Verdict.ALSO_ON_BASE
        (bugs if is_bug else unsettled).append(Problem(title=group.title, tests=group.tests))
    builds = Builds(
        passed=f"{report.project} at {report.commit[:10]}, which pins this commit, passed {listing(passed)}"
        if passed and not mismatch
        else "",
        waiting=waiting,
        bugs=bugs,
        unsettled=unsettled,
    )
    return answer(report.new, runs, builds)


def with_fixes(report: Report) -> Report:
    """A cause that onnx's main has fixed needs that commit picked, and no new correction."""
    picks = answer_of(report).cherry_pick
    return report.model_copy(update={"groups": tuple(_with_fixes(group, picks) for group in report.groups)})


def _with_fixes(group: Group, picks: Sequence[Pick]) -> Group:
    fixes = [pick for pick in picks if not {*pick.tests}.isdisjoint(group.tests)]
    if not fixes or not group.still_failing:
        return group
    step = f"Ask ONNX to cherry-pick {series([f'`{pick.commit[:10]}`' for pick in fixes], 3)} from its main."
    if rest := {*group.tests}.difference(*(pick.tests for pick in fixes)):
        step += f" That leaves {counted(len(rest), 'test')}. {group.next_step}"
    return group.model_copy(update={"next_step": step})


def logged_groups(report: Report) -> list[Group]:
    """The causes that may be ONNX's, and that a pipeline shows which does not trace."""
    traced = {row.name for row in report.pipelines if row.findings}
    failing = [it for it in report.failing_groups if not it.pipelines or not {*it.pipelines} <= traced]
    return [group for owner in (Owner.ONNX, Owner.BOTH) for group in failing if group.owner is owner]


def _mismatch(report: Report) -> str:
    """Why a build of the branch need not hold this onnx."""
    if report.unreadable:
        return "the branch's newest commit cannot be read"
    if report.work.has(Kind.NO_BUMP):
        return "the branch holds no bump"
    if report.work.has(Kind.PATCH_CONFLICT):
        return "a patch does not apply to it"
    return "some of the branch's pins name another onnx" if report.work.has(Kind.OUTDATED_PIN) else ""
