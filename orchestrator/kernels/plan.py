"""Plans the commit that registers kernels again. Nothing here changes the checkout."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.branch import IntegrationBranch
from orchestrator.cpp.registrations import KernelFile
from orchestrator.cpp.workspace import Workspace
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot, glob_matches
from orchestrator.git.changeset import Changeset
from orchestrator.kernels.judging import Judge
from orchestrator.kernels.lists import ListEdits, extended, plan_lists, with_new_ranges
from orchestrator.kernels.model import (
    KernelsSummary,
    LeftAlone,
    Manual,
    ProviderOp,
    Registered,
    objection_warnings,
)
from orchestrator.kernels.outdated import outdated
from orchestrator.kernels.provider import Done
from orchestrator.kernels.records import Earlier, commit_message, registered_before
from orchestrator.kernels.rounds import reregister_all
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit, leading_up_to, op_updates
from orchestrator.playbook import Playbook
from orchestrator.playbook.kernels import KernelRules
from orchestrator.playbook.ops import OpsRules, choose_providers
from orchestrator.project import Project
from orchestrator.runtime.tables import Kernel, read_tables
from orchestrator.runtime.version_lists import find_version_lists
from orchestrator.steps.protocol import Planned
from orchestrator.steps.work import Todo
from orchestrator.upstream.definitions import REGENERATE_DOCS, find_stale_docs
from orchestrator.upstream.refs import OnnxCommit, describe
from orchestrator.upstream.schema_diff import compare
from orchestrator.upstream.schemas import Schemas, read_schemas
from orchestrator.upstream.source import Upstream
from orchestrator.words import listing, series


@dataclass(frozen=True)
class KernelsPlan(Planned):
    summary: KernelsSummary
    scanned: tuple[str, ...] = ()
    """The providers, of those that were asked for, whose kernel table the checkout has."""
    named: tuple[str, ...] = ()
    """Labels of the ops that a person asked for, although more than their types may have changed."""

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
    named: Iterable[str] = (),
    earlier: Earlier | None = None,
    judge: Judge | None = None,
) -> KernelsPlan:
    """`providers` defaults to the playbook's first. The `named` labels are done whatever changed in them."""
    rules, ops = playbook.table(KernelRules), playbook.table(OpsRules)
    asked = dict.fromkeys(providers) or chosen_providers(playbook, ())
    named, judge = set(named), judge or Judge()
    scanned = tuple(name for name in asked if _has_table(playbook, snapshot, name))
    if not scanned or (old.commit == new.commit and not backlog and not named):
        return KernelsPlan(Changeset(snapshot), KernelsSummary(), scanned)
    known = {commit: read_schemas(upstream, commit) for commit in dict.fromkeys((new.commit, old.commit))}
    schemas = known[new.commit]
    if earlier is None:
        earlier = registered_before(IntegrationBranch(snapshot.repository, release), snapshot.commit)
    named = leading_up_to(named, schemas)
    updates = op_updates(known[old.commit], schemas, backlog=backlog, also=named)
    steps = sorted(updates, key=lambda step: step.version)
    workspace = Workspace(snapshot)

    def schemas_at(commit: str | None) -> Schemas:
        """Empty for a commit that the upstream no longer has, so that nothing counts as unchanged."""
        if commit and commit not in known:
            with suppress(UsageError):
                known[commit] = read_schemas(upstream, describe(upstream, commit).commit)
        return known.get(commit or "", Schemas(()))

    files: dict[str, KernelFile] = {}
    registered: list[Registered] = []
    manual: list[Manual] = []
    left_alone: list[LeftAlone] = []
    for name in scanned:
        table, before = kernel_table(playbook, snapshot, name), earlier.get(name, {})
        outcome = reregister_all(workspace, files, playbook, name, table, steps, before, named, judge)
        lists = ListEdits()
        # Optimizers run for every provider, and rely on the one that runs whatever the others cannot.
        if outcome.done and name == ops.fallback_provider:
            lists = plan_lists(workspace, find_version_lists(snapshot, ops, schemas), list(outcome.done))
        docs, done = with_new_ranges(workspace, rules.providers[name].version_doc, outcome.done)
        files |= {**outcome.files, **extended(workspace, lists.extensions, rules.line_width), **docs}
        registered += [_registered(step, name, result, lists) for step, result in done.items()]
        manual += [_manual(step, name, unsafe) for step, unsafe in outcome.refused.items()]
        for step, if_named in outcome.left_alone.items():
            left_alone.append(_left_alone(step, name, if_named, schemas, playbook))
        if before:
            candidates = op_updates(known[old.commit], schemas, backlog=False, also=before)
            commits = {step: before[step.label].commit for step in candidates if step.label in before}
            for step, unsafe in outdated(workspace, playbook, name, commits, schemas_at):
                manual.append(_manual(step, name, unsafe))

    contents = workspace.encoded(files)
    decided = [op.label for op in registered if op.label in named]
    tried = judge.experiments([*decided, *(op.label for op in left_alone)])
    objections = dict(judge.recorded)
    objections |= {label: found.objection for label, found in tried.items() if found.against}
    registered = [op.despite(objections.get(op.label, "")) for op in registered]
    left_alone = [op.knowing(tried.get(op.label), objections.get(op.label, "")) for op in left_alone]
    warnings = objection_warnings(registered)
    if stale := find_stale_docs(upstream, new.commit, schemas):
        warnings.append(f"More kernels may be due, because {stale.describe()}. {REGENERATE_DOCS}")
    summary = KernelsSummary(
        warnings=tuple(warnings),
        registered=tuple(sorted(registered, key=_order)),
        manual=tuple(sorted(manual, key=_order)),
        left_alone=tuple(sorted(left_alone, key=_order)),
        todo=tuple(
            Todo(id=follow_up.id, title=follow_up.title)
            for follow_up in rules.follow_ups
            if any(glob_matches(path, follow_up.after) for path in contents)
            and (not follow_up.if_exists or snapshot.glob(*follow_up.if_exists))
        ),
    )
    reworded = {step.label for step in steps if step.description_change and not step.change}
    message = commit_message(summary, release, new, named, reworded) if contents else ""
    return KernelsPlan(Changeset(snapshot, message, contents), summary, scanned, tuple(sorted(named)))


def chosen_providers(playbook: Playbook, typed: Iterable[str]) -> tuple[str, ...]:
    """Default: the first that the playbook has."""
    known = playbook.table(KernelRules).providers
    lacking = f"The playbook '{playbook.name}' cannot re-register the kernels of"
    if not known:
        return ()
    return choose_providers(typed, known, lacking) or tuple(known)[:1]


def configured_providers(project: Project) -> tuple[str, ...]:
    """Those that the config's `kernels` names. Default: the first that the playbook has."""
    names = project.config.kernels
    try:
        return chosen_providers(project.playbook, () if isinstance(names, bool) else names)
    except UsageError as error:
        raise UsageError(f"{project.config_path}: kernels: {error.cause}", error.next_step) from None


def kernel_table(playbook: Playbook, snapshot: Snapshot, provider: str) -> Sequence[Kernel]:
    rules = playbook.table(OpsRules)
    table = read_tables(snapshot, rules.providers[provider], rules.domains)
    return table.kernels if table else ()


def _has_table(playbook: Playbook, snapshot: Snapshot, name: str) -> bool:
    provider = playbook.ops.providers.get(name)
    if provider is None or not provider.tables or name not in playbook.kernels.providers:
        return False
    return snapshot.exists(provider.tables[0])


def _order(op: ProviderOp) -> tuple[str, str, str, int]:
    return op.provider, op.domain, op.name, op.version


def _registered(step: OpUpdate, provider: str, done: Done, lists: ListEdits) -> Registered:
    notes = []
    if done.types_dropped:
        dropped = series(done.types_dropped)
        notes.append(
            f"The kernels for {dropped} end at {step.version - 1}, since the op no longer allows them."
        )
    if done.types.claimed:
        notes.append(f"The kernel now claims {series(done.types.claimed)}, through a shared list of types.")
    return Registered(
        **step.on(provider),
        previous_version=step.previous,
        types_to_add=done.types.to_add,
        types_claimed=done.types.claimed,
        types_dropped=done.types_dropped,
        review=bool(step.change or step.description_change),
        change=step.change,
        description_change=step.description_change,
        notes=(*notes, *done.notes, *lists.notes(step)),
        files=tuple(sorted(done.paths | lists.paths(step))),
    )


def _manual(step: OpUpdate, provider: str, unsafe: UnsafeEdit) -> Manual:
    place = unsafe.location
    return Manual(**step.on(provider), reason=unsafe.reason, file=place.path, line=place.line)


def _left_alone(
    step: OpUpdate, provider: str, if_named: Done | UnsafeEdit, schemas: Schemas, playbook: Playbook
) -> LeftAlone:
    if isinstance(if_named, UnsafeEdit):
        obstacle = f"{if_named.reason.rstrip('.')}, at {if_named.location}"
        return LeftAlone(**step.on(provider), change=step.change, obstacle=obstacle, command=None)
    changes = [step.change or compare(step.before, step.after).summary]
    if claimed := if_named.types.claimed:
        changes.append(f"the kernel uses a shared list of types, so it would also claim {series(claimed)}")
    # The bare name would also approve later versions, whose changes the person has not been shown.
    is_newest = schemas.history(step.domain, step.name)[-1].version == step.version
    command = f"integrate kernels --op {step.name if is_newest else step.label}"
    if (provider,) != chosen_providers(playbook, ()):
        command += f" --provider {provider}"
    return LeftAlone(**step.on(provider), change="; ".join(changes), types_claimed=claimed, command=command)
