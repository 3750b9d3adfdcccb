"""Makes the branch's re-registrations again on other files, for a refresh."""

from collections.abc import Iterable

from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.kernels.history import refresh_record, registered_before
from orchestrator.kernels.model import Registered
from orchestrator.kernels.plan import kernel_table, plan_kernels
from orchestrator.runtime.tables import Kernel
from orchestrator.steps.protocol import Context, Obstacle, Redone
from orchestrator.upstream.schemas import op_label


def redo_kernels(context: Context, tree: Snapshot, tip: Snapshot) -> Redone:
    """Redoes those that the branch still has, and adds kernels that the same providers gained on the base."""
    project, branch = context.project, context.branch
    earlier = registered_before(branch, tip.commit)
    files: dict[str, bytes | None] = {}
    gained: list[Registered] = []
    obstacles = {}
    for provider, labels in earlier.items():
        table = kernel_table(project.playbook, tip, provider)
        kept = labels.keys() & _labels(table)
        plan = plan_kernels(
            project.playbook, tree.with_changes(files), project.upstream, context.old, context.new,
            release=branch.release, providers=[provider], named=kept, earlier=earlier,
        )  # fmt: skip
        files |= plan.changeset.files
        gained += [op for op in plan.summary.registered if op.label not in labels]
        after = kernel_table(project.playbook, plan.changeset.result, provider)
        lost = kept - _labels(after)
        for op in plan.summary.manual:
            if op.label not in lost:
                continue
            reason = f"{op.label} can no longer be re-registered on {provider}, because {op.reason}"
            obstacles[f"{op.label} on {provider}"] = Obstacle(op.file, reason)
    return Redone(Changeset(tree, files=files), refresh_record(gained), obstacles)


def _labels(table: Iterable[Kernel]) -> set[str]:
    return {op_label(kernel.domain, kernel.name, kernel.start) for kernel in table}
