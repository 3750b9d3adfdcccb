"""The step that registers kernels again for the new versions of ops."""

from collections.abc import Iterable
from dataclasses import replace

from orchestrator.git import Snapshot
from orchestrator.kernels import history
from orchestrator.kernels.judging import Judge
from orchestrator.kernels.model import KernelsSummary, Registered, objection_warnings
from orchestrator.kernels.plan import KernelsPlan, configured_providers, plan_kernels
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

        Which ops those are follows from git. Only the evidence beside an open one is this machine's.
        """
        commits = history.commits_on(context.branch, tip.commit)
        if not commits and not context.project.config.kernels:
            return None
        ops = OPS.summarise(context, tip)
        entries = (*ops.ops, *ops.backlog)
        gaps = {(op.label, name) for op in entries for name, how in op.support.items() if how != "kernel"}
        registered: dict[tuple[str, str], Registered] = {}
        todos: list[Todo] = []
        for commit in commits:
            if kept := set(history.registered_in(commit.message)) - gaps:
                labels, providers = zip(*sorted(kept), strict=True)
                parent = Snapshot(tip.repository, commit.parents[-1])
                judge = Judge(recorded=history.warnings_in(commit.message))
                then = _plan(context, parent, sorted(set(providers)), judge, named=labels).summary
                registered |= {key: op for op in then.registered if (key := (op.label, op.provider)) in kept}
                todos += then.todo
        done = {pair for commit in commits for pair in history.registered_in(commit.message)}
        named = {pair for commit in commits for pair in history.named_in(commit.message)}
        now = _plan(
            context,
            tip,
            sorted({*configured_providers(context.project), *(provider for _, provider in done)}),
            replace(_judge(context, tip), holds_all_reworded=True),
            backlog=not {label for label, _ in done - named} <= {op.label for op in ops.ops},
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
        earlier=history.registered_before(context.branch, tree.commit), judge=judge,
    )  # fmt: skip


STEP = KernelsStep()
