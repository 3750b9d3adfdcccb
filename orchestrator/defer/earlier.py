"""What merged integrations went ahead without, as far as it is still open."""

import logging
from collections.abc import Callable, Sequence

from orchestrator.blocks.text import names, phrase
from orchestrator.branch.deferrals import deferrals_by_release
from orchestrator.conformance.projectfiles import read_committed
from orchestrator.defer.skips import COMMENT
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.ops.analysis import analyse_ops
from orchestrator.ops.model import Action, OpsReport
from orchestrator.playbook import Playbook
from orchestrator.project import Project
from orchestrator.upstream.refs import describe
from orchestrator.values import Value

log = logging.getLogger(__name__)


class MergedDeferral(Value):
    label: str
    release: str
    why: str
    regression: bool = False
    also_stops: tuple[str, ...] = ()

    def sentence(self) -> str:
        kind = ", **a regression**" if self.regression else ""
        ops = names([self.label, *self.also_stops], 8)
        return phrase(f"{{}}{kind}, since ONNX {{}}: {{}}", ops, self.release, self.why)


def merged_deferrals(
    playbook: Playbook, tree: Snapshot, tips: Sequence[str], ops: Callable[[], OpsReport]
) -> list[MergedDeferral]:
    """From the commits' trailers, and from the skips' comments, since a squash may have dropped those."""
    skipped = {
        label: MergedDeferral(label=label, release=found["release"], why=found["why"].strip())
        for found in COMMENT.finditer(filter_text(playbook, tree))
        for label in found["labels"].split(", ")
    }
    recorded = deferrals_by_release(tree.repository, tips)
    open_ops = _open_ops(ops()) if any(recorded.values()) else set()
    deferrals = dict(skipped)
    for release, of_release in recorded.items():
        for op in of_release:
            if op.label in skipped or (op.name in open_ops and (op.providers or op.optimizers)):
                deferrals[op.label] = MergedDeferral(
                    label=op.label,
                    release=release,
                    why=op.why,
                    regression=op.regression,
                    also_stops=op.also_stops,
                )
    return [*deferrals.values()]


def deferred_by(project: Project, release: str, tips: Sequence[str]) -> list[MergedDeferral]:
    """What a merged release left open, as the first of `tips` has it."""
    tree = Snapshot(project.repository, tips[0])

    def ops() -> OpsReport:
        onnx = describe(project.upstream, project.pinned_commit(tree.commit))
        return analyse_ops(project.playbook, tree, project.upstream, onnx, onnx)

    deferrals = merged_deferrals(project.playbook, tree, tips, ops)
    return [deferral for deferral in deferrals if deferral.release == release]


def filter_text(playbook: Playbook, tree: Snapshot) -> str:
    try:
        filters = read_committed(tree, playbook.conformance.filters)
    except UsageError as error:
        log.warning("Earlier deferrals are read from commits only. %s", error.cause)
        return ""
    return filters.text if filters else ""


def _open_ops(ops: OpsReport) -> set[str]:
    entries = (*ops.ops, *ops.backlog, *ops.broken_functions)
    lists = (*ops.optimizers, *ops.optimizer_backlog)
    return {op.name for op in entries if op.action is not Action.NONE} | {op.name for op in lists}
