"""Which ops wait for a person although they could be edited, and the evidence that goes with them."""

from collections.abc import Callable, Container, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import partial

from orchestrator.branch import IntegrationBranch
from orchestrator.branch.deferrals import deferrals_on
from orchestrator.git import Snapshot
from orchestrator.kernels.evidence import Experiment
from orchestrator.kernels.experiments import try_old_kernels
from orchestrator.kernels.records import records_on
from orchestrator.project import Project
from orchestrator.upstream.refs import OnnxCommit


def _nothing_tried(labels: Sequence[str]) -> Mapping[str, Experiment]:
    return {}


@dataclass(frozen=True)
class Judge:
    """The default runs nothing, so that its plan follows from git alone."""

    experiments: Callable[[Sequence[str]], Mapping[str, Experiment]] = _nothing_tried
    recorded: Mapping[str, str] = field(default_factory=dict)
    """By label: the objections that the branch's commits hold, which count on every machine."""
    held: Set[str] = frozenset()
    """The labels that a person has deferred. No test overrules that."""
    holds_all_reworded: bool = False
    """For describing or redoing a branch, where no new decision is to be made."""
    may_claim: Container[str] | None = None
    """The labels whose kernel may gain types through a shared list. Default: those that were named."""

    @classmethod
    def on_this_machine(
        cls,
        project: Project,
        branch: IntegrationBranch,
        tree: Snapshot,
        old: OnnxCommit,
        new: OnnxCommit,
        python: str | None = None,
        *,
        asked: bool = False,
    ) -> "Judge":
        experiments = partial(try_old_kernels, project, tree, old, new, python=python, asked=asked)
        deferred = {deferral.label for deferral in deferrals_on(branch, tree.commit)}
        held_back: dict[str, str] = {}
        for record in records_on(branch, tree.commit):
            held_back |= record.held_back
        return cls(experiments, held_back, deferred)

    def holds_back(self, reworded: Sequence[str]) -> set[str]:
        """Which of `reworded` are left to a person. Those only add types, but have a new description."""
        if self.holds_all_reworded:
            return set(reworded)
        held = {*self.recorded, *self.held}.intersection(reworded)
        tried = self.experiments([label for label in reworded if label not in held])
        return held | {
            found.label for found in tried.values() if found.has_tests and found.suggested != "reuse"
        }
