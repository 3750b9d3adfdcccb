"""The ops that a person names with `--op`, and why one of them needed no edit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from orchestrator.errors import UsageError
from orchestrator.kernels.judging import Judge
from orchestrator.kernels.model import KernelsSummary
from orchestrator.kernels.plan import KernelsPlan, kernel_table, plan_kernels
from orchestrator.kernels.records import Earlier, registered_before
from orchestrator.project import Project
from orchestrator.runtime.kernel_types import TypeReader, read_types
from orchestrator.runtime.tables import Kernel
from orchestrator.steps.scope import Scope
from orchestrator.upstream.definitions import REGENERATE_DOCS, StaleDocs, find_stale_docs
from orchestrator.upstream.op_names import names_op, split_op_names, versions_named
from orchestrator.upstream.schemas import Schema, Schemas, read_schemas


def plan_named(
    project: Project,
    scope: Scope,
    providers: Sequence[str],
    typed: Sequence[str],
    judge: Judge,
    *,
    backlog: bool,
) -> KernelsPlan:
    """The plan for a command line. Its warnings say why a named op needed nothing."""
    playbook, upstream, branch = project.playbook, project.upstream, scope.branch
    new = read_schemas(upstream, scope.new.commit) if typed else Schemas(())
    if typed:
        _require_documented(typed, find_stale_docs(upstream, scope.new.commit, new))
    named, earlier = find_ops(typed, new), registered_before(branch, scope.start.commit)
    plan = plan_kernels(
        playbook, scope.start, upstream, scope.old, scope.new,
        release=branch.release, providers=providers, backlog=backlog,
        named=[schema.label for schema in named], earlier=earlier, judge=judge,
    )  # fmt: skip
    if not named or not plan.scanned:
        return plan
    tables = {name: kernel_table(playbook, scope.start, name) for name in plan.scanned}
    old = read_schemas(upstream, scope.old.commit)
    for name, table in tables.items():
        _require_matching(named, name, read_types(scope.start, playbook.ops, name, table, old, new))
    warnings = (*plan.summary.warnings, *_explain_idle(named, plan.summary, tables, old, earlier))
    return replace(plan, summary=plan.summary.model_copy(update={"warnings": warnings}))


def _require_documented(typed: Sequence[str], stale: StaleDocs | None) -> None:
    """Otherwise the op would be called unknown or unchanged."""
    if stale is None:
        return
    for name in split_op_names(typed):
        for label in stale.labels:
            if names_op(name, label):
                raise UsageError(f"onnx's docs and its code disagree about {label}.", REGENERATE_DOCS)


def _require_matching(named: Iterable[Schema], provider: str, types: TypeReader) -> None:
    for schema in named:
        if reason := types.of(schema).mismatch:
            raise UsageError(
                f"{schema.label} is registered on {provider} already, but matches no node: {reason}.",
                "Change the constraint in the kernel's definition.",
            )


def find_ops(typed: Sequence[str], schemas: Schemas) -> list[Schema]:
    """The newest version that each `--op` stands for."""
    names = split_op_names(typed)
    if typed and not names:
        raise UsageError("--op was given no name.", "Name an op, as in `--op Cast`.")
    found = {}
    for name in names:
        schema = versions_named(name, schemas)[-1]
        if schema.deprecated:
            raise UsageError(f"{schema.label} is deprecated, so it needs no kernel.", "Leave it out.")
        found[schema.key] = schema
    return list(found.values())


def _explain_idle(
    named: Iterable[Schema],
    summary: KernelsSummary,
    tables: Mapping[str, Sequence[Kernel]],
    old: Schemas,
    earlier: Earlier,
) -> Iterator[str]:
    """Says why, for each provider that neither took nor refused an op. Raises if naming it was a mistake."""
    for schema in named:
        op = schema.domain, schema.name
        taken = {done.provider for done in summary.registered if done.label == schema.label}
        taken |= {refused.provider for refused in summary.manual if (refused.domain, refused.name) == op}
        idle = {}
        for provider, table in tables.items():
            if provider not in taken:
                idle[provider] = [kernel for kernel in table if (kernel.domain, kernel.name) == op]
        reasons = [_why_idle(schema, provider, kernels) for provider, kernels in idle.items()]
        is_served = any(kernel.serves(schema.version) for kernels in idle.values() for kernel in kernels)
        if reasons and not taken and not is_served:
            if not old.history(*op):
                reasons.insert(0, f"{schema.label} is a new op.")
            raise UsageError(" ".join(reasons), "That takes a person: `integrate ops` shows what it needs.")
        was_done = any(schema.label in labels for labels in earlier.values())
        if reasons and not taken and not was_done and old.get(*schema.key):
            raise UsageError(
                " ".join([f"{schema.name} has no new version to register.", *reasons]),
                "Check the op's name and the ref: `integrate ops` lists what changed.",
            )
        yield from reasons


def _why_idle(schema: Schema, provider: str, kernels: Sequence[Kernel]) -> str:
    if not kernels:
        return f"There is no {provider} kernel of {schema.name} to register again."
    if served := next((kernel for kernel in kernels if kernel.serves(schema.version)), None):
        return f"{schema.label} is already served on {provider}, at {served.location}."
    newest = max(kernels, key=lambda kernel: kernel.start)
    return (
        f"On {provider}, no open range leads up to {schema.label}: "
        f"the newest kernel is {newest.versions}, at {newest.location}."
    )
