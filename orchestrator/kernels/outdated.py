"""Re-registrations that onnx has overtaken: a release branch can still give the new version an attribute."""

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
    overtaken = {
        update: commit.id
        for update, commit in earlier.items()
        if update.change and _differs(schemas_at(commit.onnx_commit).get(*update.after.key), update.after)
    }
    if not overtaken:
        return
    snapshot = workspace.snapshot
    build = Build(
        workspace, playbook.table(KernelRules).providers[provider], playbook.table(OpsRules).domains
    )
    for update, commit in overtaken.items():
        code = build.code_of(build.files, update.domain, update.name)
        definitions = [each for each in code.definitions if each.symbol.start == update.version]
        paths = {each.file.path for each in definitions}
        if paths and not _is_edited(snapshot, paths, commit):
            reason = f"since it was re-registered in {commit[:10]}, onnx changed more than its types"
            yield update, UnsafeEdit(f"{reason}: {update.change}", definitions[0].location)


def _is_edited(snapshot: Snapshot, paths: Set[str], since: str) -> bool:
    """What a merge of the base brought is no such edit."""
    if Snapshot(snapshot.repository, since).read_many(paths) == snapshot.read_many(paths):
        return False
    literal = (f":(top,literal){path}" for path in paths)
    own = ("rev-list", "--first-parent", "--no-merges", f"{since}..{snapshot.commit}", "--", *literal)
    return not paths.isdisjoint(snapshot.changes) or bool(snapshot.repository.run(*own))


def _differs(then: Schema | None, now: Schema) -> bool:
    """In more than prose and added types."""
    if then is None:
        return True
    change = compare(then, now)
    return bool(change.attributes or change.inputs or change.outputs or change.types_removed)
