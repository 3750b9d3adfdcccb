"""Which patches, kernels and tests wait for a decision, by the other steps' results. Pure."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from orchestrator.bump.patches.model import PatchConflict
from orchestrator.cache import digest_of
from orchestrator.decide.model import (
    SKIP_PREFIX,
    Choice,
    ExpectedFailure,
    KernelDecision,
    PatchDecision,
    SkipDecision,
    as_sentence,
)
from orchestrator.kernels.evidence import Experiment
from orchestrator.kernels.model import KernelsSummary, LeftAlone
from orchestrator.ops.model import Action, OpEntry, OpsReport
from orchestrator.predict.model import MissingKernel, Prediction
from orchestrator.words import counted, series


@dataclass(frozen=True)
class Listing:
    ops: OpsReport
    kernels: KernelsSummary | None
    """None where the kernels step is turned off."""
    prediction: Prediction
    experiments: Mapping[str, Experiment]
    deferred: Set[str]

    @cached_property
    def kernel_decisions(self) -> list[KernelDecision]:
        left_alone: dict[str, list[LeftAlone]] = {}
        for op in self.kernels.left_alone if self.kernels else ():
            left_alone.setdefault(op.label, []).append(op)
        lacking = [
            *self._regressions,
            *(kernel.label for kernel in self.prediction.kernels if self._is_unserved(kernel)),
        ]
        open_ops = [label for label in dict.fromkeys([*left_alone, *lacking]) if label not in self._settled]
        return [
            self._reusable(label, left_alone[label]) if label in left_alone else self._not_reusable(label)
            for label in sorted(open_ops)
            if label in left_alone or not self._follows_from(label, {*open_ops, *self._due})
        ]

    def skip_decisions(self) -> Iterator[SkipDecision]:
        """For the tests that no decision on a kernel would settle."""
        waiting = {*self._due, *(decision.subject for decision in self.kernel_decisions)}
        taken = {
            test for kernel in self.prediction.kernels if kernel.label in waiting for test in kernel.tests
        }
        failures = [
            (kernel.label, ExpectedFailure(test=test, reason=kernel.reason))
            for kernel in self.prediction.kernels
            for test in kernel.tests
        ]
        failures += [
            (
                failing.label,
                ExpectedFailure(
                    test=failing.test,
                    reason=failing.reason,
                    loads=True,
                    is_wrong_value=failing.is_wrong_value,
                ),
            )
            for failing in self.prediction.failing
        ]
        by_op: dict[str, list[ExpectedFailure]] = {}
        for label, failure in failures:
            if failure.test not in taken:
                taken.add(failure.test)
                by_op.setdefault(label, []).append(failure)
        return (_skip_decision(label, by_op[label]) for label in sorted(by_op))

    @cached_property
    def _entries(self) -> dict[str, OpEntry]:
        return self.ops.by_label()

    @cached_property
    def _regressions(self) -> dict[str, OpEntry]:
        return {op.label: op for op in self.ops.needing(Action.REGRESSION)}

    @property
    def _due(self) -> tuple[str, ...]:
        """The tool registers these by itself."""
        return self.kernels.due if self.kernels else ()

    @cached_property
    def _settled(self) -> set[str]:
        return {*self.deferred, *self._due}

    def _is_unserved(self, kernel: MissingKernel) -> bool:
        """False for a kernel that only lacks the types of some tests."""
        entry = self._entries.get(kernel.label)
        return entry is not None and entry.support.get(kernel.provider) != "kernel"

    def _follows_from(self, label: str, open_ops: Set[str]) -> bool:
        """It is a regression only through the ops in its function body, so deciding those settles it."""
        needs = self._regressions[label].body_needs if label in self._regressions else ()
        return bool(needs) and open_ops >= {*needs} and label not in needs

    def _reusable(self, label: str, left_alone: Sequence[LeftAlone]) -> KernelDecision:
        experiment = self.experiments.get(label) or Experiment(label=label, not_run="it was not tried")
        providers = [op.provider for op in left_alone]
        suggested = Choice(experiment.suggested) if experiment.suggested else None
        if suggested is None and self._tests_needing(label):
            suggested = Choice.DEFER  # nothing speaks for the kernel, and its tests would fail
        evidence = experiment.evidence
        objection = experiment.objection or next((op.objection for op in left_alone if op.objection), "")
        if objection and not experiment.against:  # a commit records what another runtime showed
            suggested, evidence = Choice.DEFER, f"{evidence} But {objection}."
        if len(experiment.wrong_values) > 1:
            evidence += f" Wrong values in {series(experiment.wrong_values)}."
        if {*providers}.isdisjoint(self.ops.primary):
            evidence += f" The kernel to judge is that of {series(providers)}, which was not run."
            suggested = None if suggested is Choice.REUSE else suggested
        why_defer = objection or "no test shows that the old kernel can serve the new version"
        if refused := next((op for op in left_alone if op.obstacle), None):
            obstacle = f"its {refused.provider} kernel takes an edit by hand, since {refused.obstacle}"
            evidence += f" To reuse it, {obstacle.rstrip('.')}."
            if refused.provider in self.ops.primary:
                suggested, why_defer = Choice.DEFER, objection or obstacle
        can_be_edited = not all(op.obstacle for op in left_alone)
        change = f"Changed: {as_sentence(left_alone[0].change)}"
        return KernelDecision(
            id=label,
            kind="kernel",
            subject=label,
            choices=(Choice.REUSE, Choice.DEFER) if can_be_edited else (Choice.DEFER,),
            suggested=suggested,
            evidence=f"{evidence}\n{change} {self._cost(label)}".rstrip(),
            why_defer=why_defer,
        )

    def _not_reusable(self, label: str) -> KernelDecision:
        entry = self._entries[label]
        manual = next((op for op in self.kernels.manual if op.label == label), None) if self.kernels else None
        suggested: Choice | None = Choice.DEFER
        if manual:
            why = f"its kernel has to be registered again by hand, at {manual.location}"
            suggested = suggested if self._tests_needing(label) else None
        elif self.kernels is None and entry.previous_version:
            why, suggested = "the kernels step is turned off, and has not looked at it", None
        else:
            why = "it has no kernel, and none that could be reused"
        return KernelDecision(
            id=label,
            kind="kernel",
            subject=label,
            choices=(Choice.DEFER,),
            suggested=suggested,
            evidence=f"{why[0].upper()}{why[1:]}. {self._cost(label)}".rstrip(),
            why_defer=why,
        )

    def _tests_needing(self, label: str) -> list[str]:
        return [test for kernel in self.prediction.kernels if kernel.label == label for test in kernel.tests]

    def _cost(self, label: str) -> str:
        costs = []
        if tests := self._tests_needing(label):
            costs.append(f"skips {counted(len(tests), 'test')}, such as {tests[0]}")
        stopped = [op.label for op in self._regressions.values() if label in (op.label, *op.body_needs)]
        if stopped:
            costs.append(f"is a regression: models with {series(stopped, 4)} will not load")
        return f"Deferring {', and '.join(costs)}." if costs else ""


def patch_decision(conflict: PatchConflict) -> PatchDecision:
    """No evidence says which side is right, so there is no suggestion."""
    name = re.sub(r"\W", "_", PurePosixPath(conflict.file).stem, flags=re.ASCII)
    return PatchDecision(
        id=f"patch-{name}-{digest_of(conflict.key)[:4]}",
        kind="patch",
        subject=conflict.subject,
        choices=tuple(map(Choice, conflict.choices)),
        evidence="\n".join(conflict.evidence),
        conflict=conflict,
    )


def _skip_decision(label: str, failures: Sequence[ExpectedFailure]) -> SkipDecision:
    """Every test with wrong values is named, however many there are."""
    wrong = [failure.test for failure in failures if failure.is_wrong_value]
    others = [failure for failure in failures if not failure.is_wrong_value]
    evidence = [f"WRONG VALUES in {series(wrong)}. A skip hides that."] if wrong else []
    if others:
        tests = series([failure.test for failure in others], 2)
        evidence.append(f"Expected to fail: {tests}. Why: {as_sentence(others[0].reason)}")
    return SkipDecision(
        id=SKIP_PREFIX + label,
        kind="test",
        subject=label if len(failures) > 1 else failures[0].test,
        choices=(Choice.SKIP,),
        suggested=Choice.SKIP,
        evidence="\n".join(evidence),
        label=label,
        tests=tuple(failures),
    )
