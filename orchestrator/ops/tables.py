"""The kernel table of a provider that the playbook names."""

from orchestrator.git import Snapshot
from orchestrator.playbook.ops import OpsRules, Provider
from orchestrator.runtime.tables import KernelTable, read_tables


def read_kernels(snapshot: Snapshot, rules: OpsRules, provider: Provider) -> KernelTable | None:
    """What a provider of the playbook registers. `None` if the checkout lacks its first table."""
    return read_tables(snapshot, provider, rules.domains)
