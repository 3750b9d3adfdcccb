"""The step that says what changed in onnx's test data. It commits nothing."""

from orchestrator.git import Snapshot
from orchestrator.steps.protocol import Context, Step
from orchestrator.testdata.model import DataSummary


class TestDataStep(Step):
    summary_type = DataSummary

    def summarise(self, context: Context, tip: Snapshot) -> DataSummary | None:
        from orchestrator.testdata.commits import summarise_changes  # it imports onnx, which `status` spares

        return summarise_changes(context.project.upstream, context.old.commit, context.new.commit)


STEP = TestDataStep()
