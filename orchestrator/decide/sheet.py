"""The open decisions as a step's result, which the plan and the issue show."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Self

from pydantic import Field

from orchestrator.blocks.model import Block
from orchestrator.blocks.text import phrase
from orchestrator.blocks.view import Priority, View
from orchestrator.branch.commits import DECIDE
from orchestrator.bump.model import BumpSummary
from orchestrator.decide.listing import Listing, patch_decision
from orchestrator.decide.model import COMMAND, Decision, FailureDecision, table_of
from orchestrator.kernels.evidence import Experiment
from orchestrator.kernels.model import KernelsSummary
from orchestrator.ops.model import OpsReport
from orchestrator.predict.model import Prediction
from orchestrator.steps.summary import Summary, work_of
from orchestrator.steps.work import MANAGER, Task, Urgency, WorkItem
from orchestrator.words import counted, series


class Sheet(Summary):
    title = "Decisions"

    decisions: tuple[Decision, ...] = ()
    """Until it has met the other steps' results, only those that follow from none of them."""
    experiments: dict[str, Experiment] = Field(default_factory=dict, exclude=True)

    def with_other_steps(self, others: Mapping[str, Summary]) -> Self:
        ops, kernels, prediction = others.get("ops"), others.get("kernels"), others.get("predict")
        if not isinstance(ops, OpsReport):
            return self
        listing = Listing(
            ops,
            kernels if isinstance(kernels, KernelsSummary) else None,
            prediction if isinstance(prediction, Prediction) else Prediction(),
            self.experiments,
            work_of(others).replaced.keys(),
        )
        bump = others.get("bump")
        patches = map(patch_decision, bump.patch_conflicts if isinstance(bump, BumpSummary) else ())
        decisions = (*patches, *listing.kernel_decisions, *listing.skip_decisions(), *self.decisions)
        return self.model_copy(update={"decisions": decisions})

    def work(self) -> Iterator[WorkItem]:
        """What a decision is about holds the merge or not, by its own step."""
        if self.decisions:
            title = counted(len(self.decisions), "open decision")
            counts = Counter(decision.suggested for decision in self.decisions if decision.suggested)
            suggested = series([f"{choice} {number:,}" for choice, number in counts.most_common()])
            problem = phrase("**{}**", title)
            if counts:
                problem = phrase("{} (suggested: {})", problem, suggested)
            step = f"Run `{COMMAND}`, which has the evidence."
            yield Task("decision", title, problem, step, MANAGER, urgency=Urgency.CAN_FOLLOW)

    def blocks(self, view: View) -> Iterator[Block]:
        if shown := view.take(self.decisions, Priority.CAUSES, "decision"):
            yield f"`{COMMAND}` opens these in your editor. With `--suggested` it takes the suggestions."
            yield table_of(shown)


def failures_to_ask_about(
    failures: Iterable[FailureDecision], others: Iterable[Decision], *, have_files_changed: bool = False
) -> list[FailureDecision]:
    """Leaves out those that new commits will test again: commits that exist, or an open decision's.

    A failure that the base branch has too stays, since those commits are unlikely to fix it.
    """
    undecided_ops = {decision.op for decision in others}
    asked = []
    for failure in failures:
        awaits_a_decision = bool(failure.ops) and undecided_ops.issuperset(failure.ops)
        if failure.suggested or not (have_files_changed or awaits_a_decision):
            asked.append(failure)
    return asked


def with_failures(
    summaries: Mapping[str, Summary], failures: Iterable[FailureDecision]
) -> dict[str, Summary]:
    """Puts the pipelines' failures on the sheet, since no step sees them."""
    sheet = summaries.get(DECIDE)
    if not isinstance(sheet, Sheet):
        return dict(summaries)
    decisions = (*sheet.decisions, *failures_to_ask_about(failures, sheet.decisions))
    return {**summaries, DECIDE: sheet.model_copy(update={"decisions": decisions})}
