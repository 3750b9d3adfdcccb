"""The step that registers kernels again for ops that only gained types."""

from collections.abc import Iterable

from orchestrator.git import Snapshot
from orchestrator.kernels import history
from orchestrator.kernels.model import KernelsSummary, Registered
from orchestrator.kernels.plan import KernelsPlan, chosen_providers, plan_kernels
from orchestrator.ops.step import STEP as OPS
from orchestrator.steps.protocol import Context, Step


class KernelsStep(Step):
    summary_type = KernelsSummary

    def plan(self, context: Context, tree: Snapshot) -> KernelsPlan | None:
        return _plan(context, tree) if context.project.config.kernels else None

    def summarise(self, context: Context, tip: Snapshot) -> KernelsSummary | None:
        """What the tool's commits re-registered and still stands, and what is left to a person."""
        commits = [it for it in context.branch.tool_commits(tip.commit) if it.step == history.STEP]
        if not commits and not context.project.config.kernels:
            return None
        ops = OPS.summarise(context, tip)
        entries = (*ops.ops, *ops.backlog)
        gaps = {(op.label, name) for op in entries for name, how in op.support.items() if how != "kernel"}

        def summary_at(snapshot: Snapshot, done: set[tuple[str, str]], *also: str) -> KernelsSummary:
            """With the providers and the backlog that these (op, provider) pairs imply."""
            providers = sorted({*also, *(provider for _, provider in done)})
            backlog = not {label for label, _ in done} <= {op.label for op in ops.ops}
            return _plan(context, snapshot, providers, backlog=backlog).summary

        registered: list[Registered] = []
        follow_ups: list[str] = []
        for commit in commits:
            if kept := set(history.registered_in(commit.message)) - gaps:
                then = summary_at(Snapshot(tip.repository, f"{commit.id}^"), kept)
                registered += [op for op in then.registered if (op.label, op.provider) in kept]
                follow_ups += then.follow_ups
        done = {pair for commit in commits for pair in history.registered_in(commit.message)}
        return KernelsSummary(
            registered=tuple(registered),
            manual=summary_at(tip, done, *chosen_providers(context.project.playbook, ())).manual,
            follow_ups=tuple(dict.fromkeys(follow_ups)),
        )


def _plan(
    context: Context, tree: Snapshot, providers: Iterable[str] = (), *, backlog: bool = False
) -> KernelsPlan:
    project = context.project
    return plan_kernels(
        project.playbook, tree, project.upstream, context.old, context.new,
        release=context.branch.release, providers=providers, backlog=backlog,
    )  # fmt: skip


STEP = KernelsStep()
