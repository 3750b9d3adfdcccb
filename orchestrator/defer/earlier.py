"""What merged integrations went ahead without, as far as it is still open."""

import logging
import re
from collections.abc import Callable, Sequence

from orchestrator.blocks.text import names, phrase
from orchestrator.branch.commits import STEP_TRAILER
from orchestrator.branch.deferrals import STEP, read_deferrals, standing_messages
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
    by_release: dict[str, str] = {}
    for message in standing_messages(tree.repository, tips):
        if found := re.search(rf"{STEP_TRAILER}: {STEP} (\S+)", message):
            by_release[found[1]] = f"{by_release.get(found[1], '')}\n{message}"
    recorded = [(release, it) for release, messages in by_release.items() for it in read_deferrals(messages)]
    open_ops = _open_ops(ops()) if recorded else set()
    deferrals = dict(skipped)
    for release, it in recorded:
        if it.label in skipped or (it.name in open_ops and (it.providers or it.optimizers)):
            deferrals[it.label] = MergedDeferral(
                label=it.label,
                release=release,
                why=it.why,
                regression=it.regression,
                also_stops=it.also_stops,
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
    return {op.name for op in entries if op.action is not Action.NONE} | {it.name for it in lists}
