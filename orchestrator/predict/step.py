"""The step that says which node tests will fail. It commits nothing."""

import logging
from collections.abc import Mapping, Sequence

from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.ops.analysis import Survey
from orchestrator.ops.registry import Registry
from orchestrator.predict.model import FailingTest, MissingKernel, Prediction
from orchestrator.predict.node_tests import Gap, NodeTests
from orchestrator.steps.protocol import Context, Planned, Step
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.schemas import Schema, SchemaKey, Schemas
from orchestrator.words import shortened

log = logging.getLogger(__name__)


class PredictStep(Step):
    summary_type = Prediction

    def plan(self, context: Context, tree: Snapshot) -> Planned | None:
        if context.old.commit == context.new.commit and context.branch.tip() is None:
            return None  # there is nothing to integrate
        return Planned(Changeset(tree), self.summarise(context, tree))

    def summarise(self, context: Context, tip: Snapshot) -> Prediction:
        try:
            return context.once(_predict_at, tip)
        except UsageError as error:  # its message can name a local folder, so it is only logged
            log.warning("Node tests are not predicted. %s", error.cause)
            return Prediction(not_predicted="the test filters, the kernels or onnx's tests cannot be read")


def _predict_at(context: Context, tree: Snapshot) -> Prediction:
    project = context.project
    tests = NodeTests(project.playbook, tree, project.upstream, context.new)
    return predict(tests, context.old, project.state_of(context.branch, tree.commit).fork)


def predict(tests: NodeTests, before: OnnxCommit | None = None, fork: Snapshot | None = None) -> Prediction:
    """`before` is the onnx from before the bump, and `fork` the project. With both, tests are also run."""
    if reason := tests.why_unknown():
        return Prediction(not_predicted=reason, is_expected=bool(tests.playbook.conformance.filters))
    run = tests.run_under(tests.filters)
    gaps = tests.gaps(run)
    by_kernel: dict[SchemaKey, dict[str, list[Gap]]] = {}
    for test, its_gaps in gaps.items():
        for gap in its_gaps:
            by_kernel.setdefault(gap.op.key, {}).setdefault(test, []).append(gap)
    kernels = [_missing_kernel(tests.survey, by_test) for by_test in by_kernel.values()]
    kernels.sort(key=lambda kernel: (-len(kernel.tests), kernel.label))
    uncovered = tests.uncovered(run, before) if before else []
    unseen = tests.uncovered(tests.names, before) if before and tests.data.is_substitute else []
    tried_on: str | None = None
    failing: Sequence[FailingTest] = ()
    if before and fork and before.commit != tests.onnx.commit:
        from orchestrator.predict.failing import find_failing  # it imports onnx

        tried_on, failing = find_failing(tests, {*run} - gaps.keys(), before, fork)
    return Prediction(
        checked=len(run),
        tests=tuple(sorted([*gaps, *(failure.test for failure in failing)])),
        tried_on=tried_on,
        failing=tuple(sorted(failing, key=lambda failure: (failure.label, failure.test))),
        kernels=tuple(kernels),
        uncovered=tuple(label for label in uncovered if label not in unseen),
        is_substitute=tests.data.is_substitute,
        unseen=tuple(unseen),
    )


def _missing_kernel(survey: Survey, by_test: Mapping[str, Sequence[Gap]]) -> MissingKernel:
    gaps = [gap for its_gaps in by_test.values() for gap in its_gaps]
    op = gaps[0].op
    provider = survey.providers.primary[0]
    registry = survey.providers.registries[provider]
    reasons = sorted({gap.reason for gap in gaps if not gap.through}) or [
        "the kernel lacks a type" if registry.serves(op) else registry.why_not(op, op.version)
    ]
    advice, command = _remedy(op, registry, survey.new_schemas)
    return MissingKernel(
        domain=op.domain,
        name=op.name,
        version=op.version,
        provider=provider,
        reason="; ".join(shortened(reasons, 3)),
        tests=tuple(sorted(by_test)),
        through=tuple(sorted({gap.through for gap in gaps if gap.through})),
        advice=f"{advice}, or merge without it:",
        command=command,
        defer_command=f'integrate defer {op.label} --why "..."',
    )


def _remedy(op: Schema, registry: Registry, schemas: Schemas) -> tuple[str, str | None]:
    if registry.serves(op):
        return "Make the kernel take these tests' types", None
    if registry.cover(op).mismatch:
        return "Correct the kernel's registration", None
    earlier = (schema for schema in schemas.history(op.domain, op.name) if schema.version < op.version)
    if any(map(registry.serves, earlier)):
        return "Register its kernel again if that fits the new version", f"integrate kernels --op {op.name}"
    return "Write a kernel", None


STEP = PredictStep()
