"""The work that a merged integration leaves, read from git alone. The branch may be gone."""

import logging
import re
from collections.abc import Iterator, Sequence

from packaging.version import Version

from orchestrator.branch import BranchState
from orchestrator.branch.commits import DECIDE, STEP_TRAILER, commits_mentioning, read_pin_moves
from orchestrator.branch.records import REVERTS
from orchestrator.bump.model import Reminder
from orchestrator.bump.reminders import find_reminders
from orchestrator.bump.rules import BumpRules
from orchestrator.bump.sources import Sources
from orchestrator.decide.history import Acceptance, acceptances_in
from orchestrator.defer.earlier import MergedDeferral, filter_text
from orchestrator.ops.analysis import analyse_ops
from orchestrator.ops.model import Action, OpsReport
from orchestrator.project import Project
from orchestrator.upstream.refs import describe
from orchestrator.values import Value

log = logging.getLogger(__name__)

_MOST_MOVES = 10
_SKIP_COMMENT = re.compile(r"// onnx (?P<release>\S+), skipped (?P<label>[\w.-]+):(?P<why>.*)")


class OpenOp(Value):
    label: str
    providers: tuple[str, ...] = ()
    """Those that have work on it."""
    is_regression: bool = False
    advice: str = ""
    deferral: MergedDeferral | None = None


class SkippedOp(Value):
    label: str
    reasons: tuple[str, ...]
    """One for each test."""


class LeftOver(Value):
    onnx_commit: str
    ops: tuple[OpenOp, ...] = ()
    skipped: tuple[SkippedOp, ...] = ()
    accepted: tuple[Acceptance, ...] = ()
    reminders: tuple[Reminder, ...] = ()
    """Those of older releases. This release's were on the checklist."""


def skip_comment(release: str, label: str, why: str) -> str:
    """It names the release, so that the skip is found after a squash has dropped the commit."""
    return f"onnx {release}, skipped {label}: {why}"


def left_over(
    project: Project, release: str, tips: Sequence[str], deferred: Sequence[MergedDeferral]
) -> LeftOver:
    """As the first of `tips` has it."""
    state = project.state_of(project.branch(release), tips[0])
    old, new = (describe(project.upstream, commit) for commit in _pins_before_and_after(state))
    ops = analyse_ops(project.playbook, state.tip, project.upstream, old, new)
    commits = commits_mentioning(project.repository, [f"{STEP_TRAILER}: {DECIDE} {release}", REVERTS], tips)
    reasons: dict[str, list[str]] = {}
    for found in _SKIP_COMMENT.finditer(filter_text(project.playbook, state.tip)):
        if found["release"] == release:
            reasons.setdefault(found["label"], []).append(found["why"].strip())
    rules = project.playbook.table(BumpRules)
    reminders = find_reminders(
        Sources(state.tip), rules, Version(new.final_version), old=Version(old.version)
    )
    return LeftOver(
        onnx_commit=new.commit,
        ops=tuple(_open_ops(ops, deferred)),
        skipped=tuple(SkippedOp(label=label, reasons=tuple(texts)) for label, texts in reasons.items()),
        accepted=tuple(acceptances_in(commits, release)),
        reminders=tuple(reminder for reminder in reminders if reminder.is_overdue),
    )


def _pins_before_and_after(state: BranchState) -> tuple[str, str]:
    """From the submodule's history, since a merged branch has no fork point any more."""
    tip = state.tip.commit
    moves = read_pin_moves(
        state.repository, state.submodule, tip, [], "--first-parent", f"--max-count={_MOST_MOVES}"
    )
    own = [move for move in moves if state.is_of_this_release(move.new)] or moves[-1:]
    if own:
        return own[0].old, own[-1].new
    log.warning("This clone does not reach back to the bump, so only deferred ops are handed on.")
    return state.pin_at(tip), state.pin_at(tip)


def _open_ops(ops: OpsReport, deferred: Sequence[MergedDeferral]) -> Iterator[OpenOp]:
    deferrals = {deferral.label: deferral for deferral in deferred}
    taken_along = {label for deferral in deferred for label in deferral.also_stops}
    for op in (*ops.ops, *ops.broken_functions):
        if op.action is not Action.NONE and op.label not in taken_along:
            deferral = deferrals.pop(op.label, None)
            yield OpenOp(
                label=op.label,
                providers=tuple(op.providers_with_work),
                is_regression=op.action is Action.REGRESSION or bool(deferral and deferral.regression),
                advice=op.advice,
                deferral=deferral,
            )
    for deferral in deferrals.values():
        yield OpenOp(label=deferral.label, is_regression=deferral.regression, deferral=deferral)
