"""Plans the commit that registers kernels again. Nothing here changes the checkout."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.cpp.registrations import KernelFile
from orchestrator.git import Snapshot, glob_matches
from orchestrator.git.changeset import Changeset
from orchestrator.kernels.history import commit_message, registered_before
from orchestrator.kernels.lists import ListEdits, extended, plan_lists
from orchestrator.kernels.model import KernelsSummary, Manual, ProviderOp, Registered
from orchestrator.kernels.outdated import outdated
from orchestrator.kernels.provider import Done
from orchestrator.kernels.rounds import reregister_all
from orchestrator.kernels.rules import KernelRules
from orchestrator.kernels.type_updates import TypeUpdate, type_updates
from orchestrator.kernels.unsafe import UnsafeEdit
from orchestrator.kernels.workspace import Workspace
from orchestrator.ops.optimizers import find_version_lists
from orchestrator.ops.providers import choose_providers
from orchestrator.ops.rules import OpsRules
from orchestrator.playbook import Playbook
from orchestrator.steps.protocol import Planned
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.schemas import read_schemas
from orchestrator.upstream.source import Upstream
from orchestrator.words import listing


@dataclass(frozen=True)
class KernelsPlan(Planned):
    summary: KernelsSummary
    scanned: tuple[str, ...] = ()
    """The providers, of those that were asked for, whose kernel table the checkout has."""

    def actions(self) -> Sequence[str]:
        labels = list(dict.fromkeys(op.label for op in self.summary.registered))
        return [f"Commit the re-registered kernels of {listing(labels)}."] if labels else []


def plan_kernels(
    playbook: Playbook,
    snapshot: Snapshot,
    upstream: Upstream,
    old: OnnxCommit,
    new: OnnxCommit,
    *,
    release: str,
    providers: Iterable[str] = (),
    backlog: bool = False,
) -> KernelsPlan:
    """With no `providers`, the first that the playbook has."""
    asked = dict.fromkeys(providers) or chosen_providers(playbook, ())
    scanned = tuple(name for name in asked if _has_table(playbook, snapshot, name))
    if not scanned or (old.commit == new.commit and not backlog):
        return KernelsPlan(Changeset(snapshot), KernelsSummary(), scanned)
    schemas = read_schemas(upstream, new.commit)
    old_schemas = schemas if old.commit == new.commit else read_schemas(upstream, old.commit)
    steps = sorted(type_updates(old_schemas, schemas, backlog=backlog), key=lambda step: step.version)
    workspace, earlier = Workspace(snapshot), registered_before(snapshot, release)

    files: dict[str, KernelFile] = {}
    registered: list[Registered] = []
    manual: list[Manual] = []
    for name in scanned:
        outcome = reregister_all(workspace, files, playbook, name, steps, earlier.get(name, {}))
        lists = ListEdits()
        # Optimizers run for every provider, and rely on the one that runs whatever the others cannot.
        if outcome.done and name == playbook.table(OpsRules).fallback_provider:
            lists = plan_lists(
                workspace, find_version_lists(snapshot, playbook.table(OpsRules), schemas), list(outcome.done)
            )
        files |= {
            **outcome.files,
            **extended(workspace, lists.extensions, playbook.table(KernelRules).line_width),
        }
        registered += [_registered(step, name, done, lists) for step, done in outcome.done.items()]
        manual += [_manual(step, name, unsafe) for step, unsafe in outcome.refused.items()]
        manual += outdated(workspace, playbook, name, earlier.get(name, {}), old_schemas, schemas)

    contents = workspace.encoded(files)
    summary = KernelsSummary(
        registered=tuple(sorted(registered, key=_order)),
        manual=tuple(sorted(manual, key=_order)),
        follow_ups=tuple(
            follow_up.title
            for follow_up in playbook.table(KernelRules).follow_ups
            if any(glob_matches(path, follow_up.after) for path in contents)
            and (not follow_up.if_exists or snapshot.glob(*follow_up.if_exists))
        ),
    )
    message = commit_message(summary, release, new) if contents else ""
    return KernelsPlan(Changeset(snapshot, message, contents), summary, scanned)


def chosen_providers(playbook: Playbook, typed: Iterable[str]) -> tuple[str, ...]:
    """Default: the first that the playbook has."""
    known = playbook.table(KernelRules).providers
    lacking = f"The playbook '{playbook.name}' cannot re-register the kernels of"
    return (choose_providers(typed, known, lacking) or tuple(known)[:1]) if known else ()


def _has_table(playbook: Playbook, snapshot: Snapshot, name: str) -> bool:
    provider = playbook.table(OpsRules).providers.get(name)
    tables = provider.tables if provider and name in playbook.table(KernelRules).providers else ()
    return bool(tables) and snapshot.exists(tables[0])


def _order(op: ProviderOp) -> tuple[str, str, str, int]:
    return op.provider, op.domain, op.name, op.version


def _identity(step: TypeUpdate, provider: str) -> dict[str, Any]:
    return {"name": step.name, "version": step.version, "domain": step.domain, "provider": provider}


def _registered(step: TypeUpdate, provider: str, done: Done, lists: ListEdits) -> Registered:
    return Registered(
        **_identity(step, provider),
        previous_version=step.previous,
        types_to_add=done.types_to_add,
        review=bool(step.description_change),
        description_change=step.description_change,
        notes=(*done.notes, *lists.notes(step)),
        files=tuple(sorted(done.paths | lists.paths(step))),
    )


def _manual(step: TypeUpdate, provider: str, unsafe: UnsafeEdit) -> Manual:
    place = unsafe.location
    return Manual(**_identity(step, provider), reason=unsafe.reason, file=place.path, line=place.line)
