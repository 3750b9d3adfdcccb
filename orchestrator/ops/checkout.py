"""Reads the checkout's files in one go and in the background, since that is mostly waiting for git."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from orchestrator.git import Snapshot
from orchestrator.playbook.ops import OpsRules


def start_reading(rules: OpsRules, open_snapshot: Callable[[], Snapshot]) -> Future[Snapshot]:
    """The snapshot will hold only the files that the rules name, and needs no git to list or read them."""
    pool = ThreadPoolExecutor(max_workers=1)
    reading = pool.submit(lambda: _excerpt(open_snapshot(), rules))
    pool.shutdown(wait=False)
    return reading


def _excerpt(snapshot: Snapshot, rules: OpsRules) -> Snapshot:
    excerpt = snapshot.with_changes(snapshot.read_many(snapshot.glob(*rules.globs)))
    excerpt.entries = {}
    return excerpt
