"""The step that reads which deferrals still hold. Only `integrate defer` commits one."""

from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from functools import partial
from typing import TypeVar

from orchestrator.branch.deferrals import Deferral, deferrals_on
from orchestrator.conformance.filter_edits import with_exact_skips
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.defer.earlier import merged_deferrals
from orchestrator.defer.model import Deferred, DeferSummary
from orchestrator.defer.skips import DeferredSkip, deferred_skips
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.ops.model import Action, OpEntry, OpsReport
from orchestrator.ops.step import STEP as OPS
from orchestrator.predict.node_tests import Gap, NodeTests
from orchestrator.steps.protocol import Context, Place, Planned, Redo, Redone, Step

_Deferral = TypeVar("_Deferral", bound=Deferral)


class DeferStep(Step):
    summary_type = DeferSummary

    def plan(self, context: Context, tree: Snapshot) -> Planned:
        return Planned(Changeset(tree), self.summarise(context, tree))

    def redo(self, context: Context, tree: Snapshot, redo: Redo) -> Redone | None:
        """The decisions are in commits, which a merge keeps. Only their skips are written again."""
        project, release = context.project, context.branch.release
        if redo.place is Place.MERGE or not deferrals_on(context.branch, redo.tip.commit):
            return None
        done = NodeTests(project.playbook, redo.tip, project.upstream, context.new)
        here = NodeTests(project.playbook, tree, project.upstream, context.new)
        if not (done.filters and here.filters and here.filter_file):
            return None
        rules, saved = project.playbook.conformance, here.filter_file
        present = {skip.test for skip in deferred_skips(here.filters, rules)}
        comments = {
            skip.test: done.filters.comment_after(skip.entry)
            for skip in deferred_skips(done.filters, rules)
            if skip.release == release and skip.test not in present
        }
        if not comments:
            return None
        filters = with_exact_skips(here.filters, rules, comments, saved.newline)
        return Redone(Changeset(tree, files={filters.path: saved.encode(filters.text)}))

    def summarise(self, context: Context, tip: Snapshot) -> DeferSummary:
        deferrals = deferrals_on(context.branch, tip.commit)
        project, ops = context.project, partial(OPS.summarise, context, tip)
        summary = DeferSummary()
        if deferrals:
            summary = summary_of(
                deferrals, ops(), NodeTests(project.playbook, tip, project.upstream, context.new)
            )
        merged = merged_deferrals(project.playbook, tip, [tip.commit], ops)
        earlier = tuple(op for op in merged if op.release != context.branch.release)
        return summary.model_copy(update={"earlier": earlier})


def waiting_providers(ops: OpsReport, op: OpEntry | None) -> tuple[str, ...]:
    """The primary providers that have work on the op. If none has, the other providers that have."""
    waiting = op.providers_with_work if op else []
    return tuple([name for name in waiting if name in ops.primary] or waiting)


def summary_of(
    deferrals: Sequence[Deferral], ops: OpsReport, tests: NodeTests, planned: Jsonc | None = None
) -> DeferSummary:
    """`planned` are filters that take the place of the committed ones."""
    entries = ops.by_label()
    skips, gaps = _skips_and_gaps(tests, planned)
    deferred, done, warnings = [], [], []
    for deferral in deferrals:
        entry = entries.get(deferral.label)
        waiting, regression = waiting_providers(ops, entry), bool(entry and entry.action is Action.REGRESSION)
        skipped = sorted({skip.test for skip in skips if deferral.label in skip.labels})
        if deferral.providers:
            is_done = not entry or all(
                cover.action is Action.NONE
                for name, cover in entry.coverage.items()
                if name in deferral.providers
            )
        elif deferral.optimizers:
            is_done = all(listed.label != deferral.label for listed in ops.optimizers)
        elif not skipped and gaps is not None:
            continue  # it consisted of its skips, and someone has removed them
        else:
            is_done = gaps is not None and all(
                deferral.label not in gap.labels for test in skipped for gap in gaps.get(test, ())
            )
        if gaps is None:
            needless = skipped if is_done else []
        else:
            needless = [test for test in skipped if test not in gaps]
        now = {"regression": regression, "also_stops": (), "skipped": skipped, "needless_skips": needless}
        op = Deferred.model_validate(dict(deferral) | now)
        if is_done:
            done.append(op)
        elif (regression and not deferral.regression) or (set(waiting) & set(ops.primary)) - set(
            deferral.providers
        ):
            warnings.append(f"{op.label} is open again, because it lacks more than when it was deferred.")
        else:
            deferred.append(op)
    # Ops go with a deferral only if it was recorded as a regression. Otherwise nobody has agreed to that.
    agreed = {deferral.label for deferral in deferrals if deferral.regression}
    labels = {op.label for op in deferred}
    return DeferSummary(
        deferred=tuple(with_dependants(op, labels, ops) if op.label in agreed else op for op in deferred),
        done=tuple(done),
        skipped=tuple(sorted({test for op in deferred for test in op.skipped})),
        warnings=tuple(warnings),
    )


def _skips_and_gaps(
    tests: NodeTests, planned: Jsonc | None
) -> tuple[list[DeferredSkip], Mapping[str, Sequence[Gap]] | None]:
    """What the skipped tests lack is `None` when it cannot be told."""
    skips: list[DeferredSkip] = []
    with suppress(UsageError):  # which the predict step reports
        skips = list(deferred_skips(planned or tests.filters, tests.playbook.conformance))
        if not tests.why_unknown():
            return skips, tests.gaps({skip.test for skip in skips} & {*tests.names})
    return skips, None


def with_dependants(deferral: _Deferral, deferred: Set[str], ops: OpsReport) -> _Deferral:
    """Adds the ops that are regressions only because their function bodies need `deferred` ops."""
    dependants = tuple(
        op.label
        for op in ops.needing(Action.REGRESSION)
        if deferral.label in op.body_needs and op.label not in deferred and deferred >= set(op.body_needs)
    )
    if not dependants:
        return deferral
    return deferral.model_copy(update={"regression": True, "also_stops": dependants})


STEP = DeferStep()
