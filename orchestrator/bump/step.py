"""The step that moves the submodule, the pins, the patches and the opset caps."""

from orchestrator.bump.apply import apply_bump
from orchestrator.bump.model import BumpSummary
from orchestrator.bump.plan import BumpPlan, plan_bump
from orchestrator.bump.redo import redo_bump
from orchestrator.bump.summary import summarise
from orchestrator.git import Snapshot
from orchestrator.steps.protocol import Context, Planned, Redo, Redone, Step


class BumpStep(Step):
    summary_type = BumpSummary

    def plan(self, context: Context, tree: Snapshot) -> BumpPlan:
        return plan_bump(context.project, context.new, allow_downgrade=context.allow_downgrade)

    def apply(self, context: Context, planned: Planned) -> None:
        assert isinstance(planned, BumpPlan)
        apply_bump(context.project, planned)

    def redo(self, context: Context, tree: Snapshot, redo: Redo) -> Redone | None:
        return redo_bump(context, tree, redo)

    def summarise(self, context: Context, tip: Snapshot) -> BumpSummary:
        return summarise(context.project, context.project.state_of(context.branch, tip.commit))


STEP = BumpStep()
