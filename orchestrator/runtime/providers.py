"""Which providers a checkout has: those that the playbook names, and those that it finds."""

from orchestrator.git import Snapshot
from orchestrator.playbook import Playbook
from orchestrator.playbook.ops import OpsRules


def discover_tables(snapshot: Snapshot, rules: OpsRules) -> dict[str, list[str]]:
    """The tables of each provider that the playbook does not name."""
    if not rules.discover.tables:
        return {}
    first, *others = rules.discover.tables
    tables: dict[str, list[str]] = {}
    for path in snapshot.glob(first.replace("{name}", "*")):
        folder = path[first.index("{name}") :].partition("/")[0]
        if folder.casefold() not in rules.providers:
            further = [other.replace("{name}", folder) for other in others]
            tables.setdefault(folder.casefold(), further).insert(0, path)
    return tables


def provider_names(playbook: Playbook, snapshot: Snapshot) -> list[str]:
    """Those that the playbook names, and those that the checkout has besides."""
    return [*playbook.ops.providers, *discover_tables(snapshot, playbook.ops)]
