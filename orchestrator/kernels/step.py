"""The step that registers kernels again for the new versions of ops."""

from collections.abc import Iterable
from dataclasses import replace

from orchestrator.git import Snapshot
from orchestrator.kernels.judging import Judge
from orchestrator.kernels.model import KernelsSummary, Registered, objection_warnings
from orchestrator.kernels.plan import KernelsPlan, configured_providers, plan_kernels
from orchestrator.kernels.records import records_on, registered_before
from orchestrator.kernels.redo import redo_kernels
from orchestrator.ops.step import STEP as OPS
from orchestrator.project import Project
from orchestrator.steps.protocol import Context, Redo, Redone, Step
from orchestrator.steps.work import Todo


class KernelsStep(Step):
    summary_type = KernelsSummary

    def check_config(self, project: Project) -> None:
        configured_providers(project)

    def plan(self, context: Context, tree: Snapshot) -> KernelsPlan | None:
        project = context.project
        if not project.config.kernels:
            return None
        return _plan(context, tree, configured_providers(project), _judge(context, tree))

    def redo(self, context: Context, tree: Snapshot, redo: Redo) -> Redone | None:
        return redo_kernels(context, tree, redo.tip)

    def summarise(self, context: Context, tip: Snapshot) -> KernelsSummary | None:
        """What the tool's commits re-registered and still stands, and what is left to a person.

        git alone says which ops those are. Only the test results of an open op come from this machine.
        """
        records = records_on(context.branch, tip.commit)
        if not records and not context.project.config.kernels:
            return None
        ops = OPS.summarise(context, tip)
        entries = (*ops.ops, *ops.backlog)
        gaps = {(op.label, name) for op in entries for name, how in op.support.items() if how != "kernel"}
        registered: dict[tuple[str, str], Registered] = {}
        todos: list[Todo] = []
        for record in records:
            if kept := set(record.registered) - gaps:
                labels, providers = zip(*sorted(kept), strict=True)
                parent = Snapshot(tip.repository, record.commit.parents[-1])
                judge = Judge(recorded=record.overruled)
                then = _plan(context, parent, sorted(set(providers)), judge, named=labels).summary
                registered |= {key: op for op in then.registered if (key := (op.label, op.provider)) in kept}
                todos += then.todo
        done = {pair for record in records for pair in record.registered}
        named = {pair for record in records for pair in record.named}
        unasked = {label for label, _ in done - named}
        now = _plan(
            context,
            tip,
            sorted({*configured_providers(context.project), *(provider for _, provider in done)}),
            replace(_judge(context, tip), holds_all_reworded=True),
            backlog=bool(unasked - {op.label for op in ops.ops}),  # only --backlog can have done those
        ).summary
        return now.model_copy(
            update={
                "registered": tuple(registered.values()),
                "due": tuple(dict.fromkeys(op.label for op in now.registered)),
                "todo": tuple(dict.fromkeys(todos)),
                "warnings": (*objection_warnings(registered.values()), *now.warnings),
            }
        )


def _judge(context: Context, tree: Snapshot) -> Judge:
    return Judge.on_this_machine(context.project, context.branch, tree, context.old, context.new)


def _plan(
    context: Context,
    tree: Snapshot,
    providers: Iterable[str],
    judge: Judge,
    *,
    backlog: bool = False,
    named: Iterable[str] = (),
) -> KernelsPlan:
    project = context.project
    return plan_kernels(
        project.playbook, tree, project.upstream, context.old, context.new,
        release=context.branch.release, providers=providers, backlog=backlog, named=named,
        earlier=registered_before(context.branch, tree.commit), judge=judge,
    )  # fmt: skip


STEP = KernelsStep()
