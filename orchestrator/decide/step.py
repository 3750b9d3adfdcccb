"""The step that gathers the evidence for the open decisions. Only its command commits."""

import logging
from dataclasses import dataclass

from orchestrator.decide.sheet import Sheet
from orchestrator.decide.waiting_skips import unskip_decisions
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.kernels.experiments import try_old_kernels
from orchestrator.ops.model import Action
from orchestrator.ops.step import STEP as OPS
from orchestrator.predict.node_tests import NodeTests
from orchestrator.steps.protocol import Context, Planned, Step

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DecideStep(Step):
    summary_type = Sheet

    python: str | None = None
    """The interpreter whose onnxruntime runs the tests, if not the tool's."""

    def plan(self, context: Context, tree: Snapshot) -> Planned | None:
        if context.old.commit == context.new.commit:
            return None
        return Planned(Changeset(tree), self.summarise(context, tree))

    def summarise(self, context: Context, tip: Snapshot) -> Sheet:
        try:
            return context.once(self._gather, tip)
        except UsageError as error:  # whose words can name a folder of this machine
            if self.python:
                raise
            log.warning("No test is run for the open decisions. %s", error.cause)
            return Sheet()

    def _gather(self, context: Context, tree: Snapshot) -> Sheet:
        project, ops = context.project, OPS.summarise(context, tree)
        if ops.project_kind != "runtime" or context.old.commit == context.new.commit:
            return Sheet()
        labels = [op.label for op in ops.ops if op.previous_version and op.action is not Action.NONE]
        tests = NodeTests(project.playbook, tree, project.upstream, context.new)
        return Sheet(
            experiments=try_old_kernels(project, tree, context.old, context.new, labels, self.python),
            decisions=tuple(unskip_decisions(context, tests, self.python)),
        )


STEP = DecideStep()
