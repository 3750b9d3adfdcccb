"""Re-registrations that onnx has overtaken: a release branch can still give the new version an attribute."""

from collections.abc import Iterator, Mapping

from orchestrator.git import Snapshot
from orchestrator.kernels.model import Manual
from orchestrator.kernels.provider import Build
from orchestrator.kernels.rules import KernelRules
from orchestrator.kernels.type_updates import type_updates
from orchestrator.kernels.workspace import Workspace
from orchestrator.ops.rules import OpsRules
from orchestrator.playbook import Playbook
from orchestrator.upstream.operators import Schemas


def outdated(
    workspace: Workspace,
    playbook: Playbook,
    provider: str,
    earlier: Mapping[str, str],
    old: Schemas,
    new: Schemas,
) -> Iterator[Manual]:
    """Each is reported until a person edits a file that defines it. `earlier` gives commits by label."""
    if not earlier:
        return
    unsound = earlier.keys() - {update.label for update in type_updates(old, new, backlog=True)}
    if not unsound:
        return
    snapshot = workspace.snapshot
    build = Build(
        workspace, playbook.table(KernelRules).providers[provider], playbook.table(OpsRules).domains
    )
    for schema in (schema for schema in new if schema.label in unsound):
        code = build.code_of(build.files, schema.domain, schema.name)
        definitions = [each for each in code.definitions if each.symbol.start == schema.version]
        commit, paths = earlier[schema.label], {each.file.path for each in definitions}
        if paths and Snapshot(snapshot.repository, commit).read_many(paths) == snapshot.read_many(paths):
            yield Manual(
                name=schema.name,
                version=schema.version,
                domain=schema.domain,
                provider=provider,
                reason=f"since it was re-registered in {commit[:10]}, onnx changed more than its types",
                file=definitions[0].location.path,
                line=definitions[0].location.line,
            )
