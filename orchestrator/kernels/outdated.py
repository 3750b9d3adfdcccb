"""Re-registered ops that onnx has changed since: a release branch can still give a version an attribute."""

from collections.abc import Callable, Iterator, Mapping, Set

from orchestrator.branch import Commit
from orchestrator.cpp.workspace import Workspace
from orchestrator.git import Snapshot
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.playbook import Playbook
from orchestrator.playbook.kernels import KernelRules
from orchestrator.playbook.ops import OpsRules
from orchestrator.runtime.build import Build
from orchestrator.upstream.schema_diff import compare
from orchestrator.upstream.schemas import Schema, Schemas


def outdated(
    workspace: Workspace,
    playbook: Playbook,
    provider: str,
    earlier: Mapping[OpUpdate, Commit],
    schemas_at: Callable[[str | None], Schemas],
) -> Iterator[tuple[OpUpdate, UnsafeEdit]]:
    """Each is reported until a person edits a file that defines it."""
    changed = {}
    for update, commit in earlier.items():
        if update.change and _differs(schemas_at(commit.onnx_commit).get(*update.after.key), update.after):
            changed[update] = commit.id
    if not changed:
        return
    snapshot = workspace.snapshot
    build = Build(
        workspace, playbook.table(KernelRules).providers[provider], playbook.table(OpsRules).domains
    )
    for update, commit_id in changed.items():
        code = build.code_of(build.files, update.domain, update.name)
        definitions = [found for found in code.definitions if found.symbol.start == update.version]
        paths = {definition.file.path for definition in definitions}
        if paths and not _is_edited(snapshot, paths, commit_id):
            reason = f"since it was re-registered in {commit_id[:10]}, onnx changed more than its types"
            yield update, UnsafeEdit(f"{reason}: {update.change}", definitions[0].location)


def _is_edited(snapshot: Snapshot, paths: Set[str], since: str) -> bool:
    """Whether a person edited one of the files. What a merge of the base brought does not count."""
    if Snapshot(snapshot.repository, since).read_many(paths) == snapshot.read_many(paths):
        return False
    if not paths.isdisjoint(snapshot.changes):
        return True
    later = f"{since}..{snapshot.commit}"
    return bool(snapshot.repository.list_commits("--first-parent", "--no-merges", later, paths=paths))


def _differs(then: Schema | None, now: Schema) -> bool:
    """Whether they differ in more than prose and added types."""
    if then is None:
        return True
    change = compare(then, now)
    return bool(change.attributes or change.inputs or change.outputs or change.types_removed)
