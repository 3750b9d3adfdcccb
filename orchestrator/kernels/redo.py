"""Makes the branch's re-registrations again on other files, for a refresh."""

from collections.abc import Iterable

from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.kernels.judging import Judge
from orchestrator.kernels.model import ProviderOp, Registered
from orchestrator.kernels.plan import kernel_table, plan_kernels
from orchestrator.kernels.records import refresh_record, registered_before
from orchestrator.runtime.tables import Kernel
from orchestrator.steps.protocol import Context, Obstacle, Redone
from orchestrator.upstream.schemas import op_label
from orchestrator.words import series


def redo_kernels(context: Context, tree: Snapshot, tip: Snapshot) -> Redone:
    """Redoes those that the branch still has, and adds kernels that the same providers gained on the base.

    It runs no test, so an op whose description changed is not added: the next `integrate REF` decides that.
    """
    project, branch = context.project, context.branch
    earlier = registered_before(branch, tip.commit)
    files: dict[str, bytes | None] = {}
    gained: list[Registered] = []
    obstacles = {}
    for provider, labels in earlier.items():
        table = kernel_table(project.playbook, tip, provider)
        kept = labels.keys() & _labels(table)
        named = {label for label in kept if (label, provider) in labels[label].named}
        plan = plan_kernels(
            project.playbook, tree.with_changes(files), project.upstream, context.old, context.new,
            release=branch.release, providers=[provider], named=kept, earlier=earlier,
            judge=Judge(holds_all_reworded=True, may_claim=named),
        )  # fmt: skip
        files |= plan.changeset.files
        gained += [op for op in plan.summary.registered if op.label not in labels]
        after = kernel_table(project.playbook, plan.changeset.result, provider)
        lost = kept - _labels(after)
        refusals = {op.label: (op.file, op.reason) for op in plan.summary.manual}
        for op in plan.summary.left_alone:
            if op.types_claimed:
                refusals[op.label] = _table_of(op, after), f"it would now claim {series(op.types_claimed)}"
        for label in sorted(lost & refusals.keys()):
            path, why = refusals[label]
            reason = f"{label} can no longer be re-registered on {provider}, because {why}"
            obstacles[f"{label} on {provider}"] = Obstacle(path, reason)
    return Redone(Changeset(tree, files=files), refresh_record(gained), obstacles)


def _table_of(op: ProviderOp, table: Iterable[Kernel]) -> str:
    return next(kernel.path for kernel in table if (kernel.domain, kernel.name) == (op.domain, op.name))


def _labels(table: Iterable[Kernel]) -> set[str]:
    return {op_label(kernel.domain, kernel.name, kernel.start) for kernel in table}
