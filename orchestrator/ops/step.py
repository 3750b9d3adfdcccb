"""The step that compares the new and updated ops with the kernels. It commits nothing."""

from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.ops.analysis import analyse_ops
from orchestrator.ops.model import OpsReport
from orchestrator.steps.protocol import Context, Planned, Step


class OpsStep(Step):
    summary_type = OpsReport

    def plan(self, context: Context, tree: Snapshot) -> Planned:
        return Planned(Changeset(tree), self.summarise(context, tree))

    def summarise(self, context: Context, tip: Snapshot) -> OpsReport:
        return context.once(_analyse, tip)


def _analyse(context: Context, tree: Snapshot) -> OpsReport:
    project = context.project
    return analyse_ops(project.playbook, tree, project.upstream, context.old, context.new)


STEP = OpsStep()
