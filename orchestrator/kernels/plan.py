"""Plans the commit that registers kernels again. Nothing here changes the checkout."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from orchestrator.errors import UsageError, did_you_mean
from orchestrator.git import Snapshot, glob_matches
from orchestrator.git.changeset import Changeset
from orchestrator.kernels.history import commit_message, registered_before
from orchestrator.kernels.lists import Extension, extended, extensions
from orchestrator.kernels.model import KernelsSummary, Manual, Registered
from orchestrator.kernels.provider import Done, Outcome
from orchestrator.kernels.registrations import KernelFile
from orchestrator.kernels.rounds import reregister_all
from orchestrator.kernels.steps import Step, types_only_steps
from orchestrator.kernels.unsafe import UnsafeEdit
from orchestrator.kernels.workspace import Workspace
from orchestrator.ops.optimizers import find_version_lists
from orchestrator.playbook import Playbook
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.schemas import read_schemas
from orchestrator.upstream.source import Upstream

Result = TypeVar("Result")


@dataclass(frozen=True)
class KernelsPlan:
    changeset: Changeset
    summary: KernelsSummary
    scanned: tuple[str, ...] = ()
    """The providers, of those that were asked for, whose kernel table the checkout has."""


def plan_kernels(
    playbook: Playbook,
    snapshot: Snapshot,
    upstream: Upstream,
    old: OnnxCommit,
    new: OnnxCommit,
    *,
    release: str,
    providers: Iterable[str] = ("cpu",),
    backlog: bool = False,
) -> KernelsPlan:
    scanned = tuple(name for name in dict.fromkeys(providers) if _has_table(playbook, snapshot, name))
    if not scanned or (old.commit == new.commit and not backlog):
        return KernelsPlan(Changeset(snapshot), KernelsSummary(), scanned)
    schemas = read_schemas(upstream, new.commit)
    old_schemas = schemas if old.commit == new.commit else read_schemas(upstream, old.commit)
    steps = sorted(types_only_steps(old_schemas, schemas, backlog=backlog), key=lambda step: step.version)
    if not steps:
        return KernelsPlan(Changeset(snapshot), KernelsSummary(), scanned)

    workspace, earlier = Workspace(snapshot), registered_before(snapshot, release)
    files: dict[str, KernelFile] = {}
    outcomes: dict[str, Outcome] = {}
    for name in scanned:
        outcomes[name] = reregister_all(workspace, files, playbook, name, steps, earlier)
        files |= outcomes[name].files
    # Optimizers and layout code run for every provider, and rely on the one that runs what others cannot.
    fallback = outcomes.get(playbook.ops.fallback_provider or "")
    lists: list[Extension] = []
    if fallback and fallback.done:
        lists += extensions(find_version_lists(snapshot, playbook.ops, schemas), list(fallback.done))
        files |= extended(
            workspace, [e for e in lists if e.found.form != "shared"], playbook.kernels.line_width
        )

    contents = workspace.encoded(files)
    summary = KernelsSummary(
        registered=tuple(
            _registered(step, name, done, lists if outcome is fallback else [])
            for name, outcome in outcomes.items()
            for step, done in _by_name(outcome.done)
        ),
        manual=tuple(
            _manual(step, name, unsafe)
            for name, outcome in outcomes.items()
            for step, unsafe in _by_name(outcome.refused)
        ),
        follow_ups=tuple(
            follow_up.title
            for follow_up in playbook.kernels.follow_ups
            if any(glob_matches(path, follow_up.after) for path in contents)
        ),
    )
    message = commit_message(summary, release, new) if contents else ""
    return KernelsPlan(Changeset(snapshot, message, contents), summary, scanned)


def known_providers(playbook: Playbook, names: Iterable[str]) -> tuple[str, ...]:
    """The providers that a user typed, in any letter case and with commas between them."""
    known = playbook.kernels.providers
    wanted = tuple(word.lower() for name in names for word in name.replace(",", " ").split())
    for name in wanted:
        if known and name not in known:
            raise UsageError(
                f"The playbook '{playbook.name}' cannot re-register the kernels of '{name}'.",
                did_you_mean(name, known, 1) or f"Choose from: {', '.join(known)}.",
            )
    return wanted


def _has_table(playbook: Playbook, snapshot: Snapshot, name: str) -> bool:
    provider = playbook.ops.providers.get(name)
    tables = provider.tables if provider and name in playbook.kernels.providers else ()
    return bool(tables) and snapshot.exists(tables[0])


def _by_name(results: Mapping[Step, Result]) -> list[tuple[Step, Result]]:
    return sorted(results.items(), key=lambda item: (item[0].domain, item[0].name, item[0].version))


def _registered(step: Step, provider: str, done: Done, lists: Sequence[Extension]) -> Registered:
    found = [extension.found for extension in lists if step in extension.steps]
    shared = (
        f"The version list at {each.location} is shared with other ops, so it still lacks {step.version}."
        for each in found
        if each.form == "shared"
    )
    return Registered(
        name=step.name,
        version=step.version,
        domain=step.domain,
        provider=provider,
        previous_version=step.previous,
        types_to_add=done.types_to_add,
        review=bool(step.description_change),
        description_change=step.description_change,
        notes=(*done.notes, *shared),
        files=tuple(sorted(done.paths | {each.path for each in found if each.form != "shared"})),
    )


def _manual(step: Step, provider: str, unsafe: UnsafeEdit) -> Manual:
    return Manual(
        name=step.name,
        version=step.version,
        domain=step.domain,
        provider=provider,
        reason=unsafe.reason,
        file=unsafe.location.path,
        line=unsafe.location.line,
    )
