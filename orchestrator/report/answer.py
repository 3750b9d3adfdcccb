"""What an integration's pipelines show about the onnx commit that its branch pins."""

from collections.abc import Iterator, Sequence, Set

from orchestrator.failure_kinds import Owner
from orchestrator.pipelines.jobs import job_names
from orchestrator.pipelines.model import RunState
from orchestrator.report.boxes import open_todos
from orchestrator.report.model import PipelineRow, Report
from orchestrator.steps.work import Doubt, OnnxBug, Untested
from orchestrator.tracing.answer import Answer, Builds, Lack, NodeRun, Pick, Problem, answer
from orchestrator.triage.model import Group, Verdict
from orchestrator.words import counted, listing, series


def answer_of(report: Report, ticks: Set[str] = frozenset()) -> Answer:
    runs = [NodeRun(row.tested, row.findings) for row in report.pipelines if row.tested and row.findings]
    others = [row for row in report.pipelines if not (row.tested and row.findings)]
    doubts = _doubts(report, ticks)
    of_the_build = [doubt for doubt in doubts if doubt.is_about_the_build]
    bugs = [
        Problem(title=bug.title, evidence=bug.error, changed_by=bug.brought_by)
        for bug in report.work.every(OnnxBug)
    ]
    unsettled: list[Problem] = []
    for group in logged_groups(report):
        # What the base branch shows too is no sign against this onnx.
        is_bug = not of_the_build and group.owner is Owner.ONNX and group.verdict is not Verdict.ALSO_ON_BASE
        (bugs if is_bug else unsettled).append(Problem(title=group.title, tests=group.tests))

    marked = [row for row in others if row.node_tests]
    passed = [row for row in marked if row.state is RunState.PASSED and not _lacks_of(row, doubts)]
    builds = Builds(
        passed=_in_words(report, passed),
        waiting=[*map(_as_lack, of_the_build), *_unfinished(report, others), *_open_checks(report)],
        no_evidence=[] if passed else _why_no_evidence(marked, doubts),
        bugs=bugs,
        unsettled=unsettled,
        untested=[label for item in report.work.every(Untested) for label in item.labels],
        limits=[*_limits(report, passed)],
    )
    return answer(report.new, runs, builds)


def _doubts(report: Report, ticks: Set[str]) -> list[Doubt]:
    """Those that no to-do has settled."""
    open_ids = {todo.id for todo in open_todos(report.work, ticks)}
    doubts = [doubt for doubt in report.work.every(Doubt) if doubt.todo is None or doubt.todo in open_ids]
    if report.unreadable:
        why = "the branch's newest commit cannot be read"
        doubts.insert(0, Doubt(why, "`integrate status` says why.", is_about_the_build=True))
    return doubts


def _doubts_about(row: PipelineRow, doubts: Sequence[Doubt]) -> list[Doubt]:
    return [doubt for doubt in doubts if not (doubt.only_on_build_machines and row.is_local)]


def _as_lack(doubt: Doubt) -> Lack:
    return Lack(doubt.why, doubt.next_step)


def _why_no_evidence(marked: Sequence[PipelineRow], doubts: Sequence[Doubt]) -> list[Lack]:
    if not marked:
        step = "Set `node_tests = true` on each pipeline that runs them, or add a conformance pipeline."
        return [Lack("no pipeline is known to run onnx's node tests", step), *map(_as_lack, doubts)]
    return [lack for row in marked for lack in _lacks_of(row, doubts)]


def _lacks_of(row: PipelineRow, doubts: Sequence[Doubt]) -> list[Lack]:
    """Why the pass of a pipeline that runs node tests is no evidence."""
    lacks = [*map(_as_lack, _doubts_about(row, doubts))]
    if row.unproven_test_jobs:
        step = (
            f"Get a pass from {job_names(row.unproven_test_jobs)} in {row.name}. "
            "If other jobs run the node tests, name those in its `node_test_jobs`."
        )
        lacks.append(Lack("a job that may run the node tests did not pass", step))
    return lacks


def _unfinished(report: Report, rows: Sequence[PipelineRow]) -> Iterator[Lack]:
    """Any of these may yet show a bug of ONNX's."""
    if unpassed := sorted(row.name for row in rows if row.state is not RunState.PASSED):
        why = f"{counted(len(unpassed), 'pipeline has', 'pipelines have')} not passed"
        yield Lack(why, f"Get a pass from {listing(unpassed, 3)}.")
    elif rows and report.state != "green" and all(row.state is RunState.PASSED for row in report.pipelines):
        yield Lack("the round is not green yet", report.reason or "Wait for the round to end.")


def _open_checks(report: Report) -> Iterator[Lack]:
    """A check that is pending or unread may be red, and its log is never read."""
    if report.pull_state == "open" and (unknown := report.pull_checks.unknown):
        yield Lack("the pull request's checks could not be read", unknown)
    if pending := [check.name for check in report.checks if check.is_open and not check.state.has_result]:
        why = f"{counted(len(pending), 'check has', 'checks have')} no result"
        yield Lack(why, f"Get a pass from {listing(pending, 3)}.")
    if failed := [check.name for check in report.checks if check.state is RunState.FAILED]:
        why = f"{counted(len(failed), 'check has', 'checks have')} failed, for a cause that was not read"
        yield Lack(why, f"Get a pass from {listing(failed, 3)}.")


def _in_words(report: Report, passed: Sequence[PipelineRow]) -> str:
    if not passed:
        return ""
    names = listing(sorted(row.name for row in passed))
    return (
        f"{report.project} at {report.commit[:10]}, which pins this commit, passed its node tests in {names}"
    )


def _limits(report: Report, passed: Sequence[PipelineRow]) -> Iterator[str]:
    by_hand = {todo.id for todo in report.work.checklist if not todo.done}
    doubts = [doubt for doubt in report.work.every(Doubt) if doubt.todo in by_hand]
    if any(_doubts_about(row, doubts) for row in passed):
        yield "That the pipelines had this commit's test data rests on a person's tick."
    if passed and report.work.ops and not report.work.every(Untested):
        labels = listing([op.label for op in report.work.ops], 12)
        yield f"It is not known which of the changed ops their tests cover: {labels}."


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
    failing = [
        group for group in report.failing_groups if not group.pipelines or not {*group.pipelines} <= traced
    ]
    return [group for owner in (Owner.ONNX, Owner.BOTH) for group in failing if group.owner is owner]
