"""The step that says what changed in onnx's test data, or that it cannot be had. It commits nothing."""

from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.steps.protocol import Context, Planned, Step
from orchestrator.testdata.model import DataSummary
from orchestrator.upstream.cases.loading import can_be_compared, find_tests
from orchestrator.upstream.cases.tree import NODE, DataTree, MissingTests
from orchestrator.upstream.cases.versions import generates_node_tests


class TestDataStep(Step):
    summary_type = DataSummary

    def plan(self, context: Context, tree: Snapshot) -> Planned | None:
        """Comparing is slow, so a plan only says what keeps it from having the exact tests."""
        summary = _not_compared(context)
        return Planned(Changeset(tree), summary) if summary.missing or summary.caveats else None

    def summarise(self, context: Context, tip: Snapshot) -> DataSummary | None:
        from orchestrator.testdata.commits import summarise_changes  # it imports onnx, which `status` spares

        upstream, summary = context.project.upstream, _not_compared(context)
        if summary.missing:
            return summary
        old, new = find_tests(upstream, context.old), find_tests(upstream, context.new)
        if not (isinstance(old, DataTree) and isinstance(new, DataTree)):
            return None
        if not all(any(path.startswith(NODE) for path in side.files) for side in (old, new)):
            return None
        if not can_be_compared(upstream, old, new):
            return summary
        return summarise_changes(old, new).model_copy(update={"caveats": summary.caveats})


def _not_compared(context: Context) -> DataSummary:
    upstream = context.project.upstream
    commits = (context.old, context.new) if context.old.commit != context.new.commit else ()
    found = [find_tests(upstream, onnx) for onnx in commits if generates_node_tests(upstream, onnx.commit)]
    caveats = (tests.origin.caveat for tests in found if isinstance(tests, DataTree))
    return DataSummary(
        compared=False,
        missing=tuple(tests for tests in found if isinstance(tests, MissingTests)),
        caveats=tuple(dict.fromkeys(filter(None, caveats))),
    )


STEP = TestDataStep()
