"""What git alone says of one commit of the integration. Any clone finds the same."""

import hashlib
import logging
from contextlib import suppress
from pathlib import Path

from orchestrator import __version__
from orchestrator.branch import IntegrationBranch
from orchestrator.bump.history import History
from orchestrator.bump.model import BumpSummary
from orchestrator.bump.summary import summarise
from orchestrator.errors import UsageError
from orchestrator.files import write_atomically
from orchestrator.git import Snapshot
from orchestrator.kernels import history
from orchestrator.kernels.model import KernelsSummary, Registered
from orchestrator.kernels.plan import plan_kernels
from orchestrator.ops.analysis import analyse_ops
from orchestrator.ops.model import OpsReport
from orchestrator.project import Project
from orchestrator.testdata.model import DataSummary
from orchestrator.upstream.schemas import read_schemas
from orchestrator.values import Value

log = logging.getLogger(__name__)


class Facts(Value):
    commit: str
    ref: str
    bump: BumpSummary
    ops: OpsReport
    kernels: KernelsSummary | None
    testdata: DataSummary | None
    op_names: tuple[str, ...]


def facts_of(project: Project, branch: IntegrationBranch, commit: str, folder: Path) -> Facts:
    """Cached in `folder`, so that `status` is quick and needs no onnx."""
    inputs = f"{__version__} {commit} {project.config.kernels} {project.playbook.model_dump_json()}"
    cached = folder / "facts" / f"{hashlib.sha256(inputs.encode()).hexdigest()[:16]}.json"
    with suppress(FileNotFoundError, ValueError):
        return Facts.model_validate_json(cached.read_bytes())
    try:
        facts = _gather(project, branch, commit, commit)
    except UsageError as error:
        return _despite(error, project, branch, commit)
    for outdated in cached.parent.glob("*.json"):
        outdated.unlink()
    write_atomically(cached, facts.model_dump_json().encode())
    return facts


def _despite(error: UsageError, project: Project, branch: IntegrationBranch, commit: str) -> Facts:
    """A person's commit is tested even if it cannot be read. The tool's last commit then stands in."""
    for last in (it.id for it in branch.tool_commits(commit)[-1:] if it.id != commit):
        for pins_at in (commit, last):
            with suppress(UsageError):
                facts = _gather(project, branch, pins_at, last)
                what = "ops" if pins_at == commit else "bump and the ops"
                warning = f"{commit[:10]} cannot be read, so the {what} are given as of {last[:10]}."
                log.warning("%s %s", warning, error.cause)
                warnings = (f"{warning} `integrate ops` says why.", *facts.ops.warnings)
                ops = facts.ops.model_copy(update={"warnings": warnings})
                return facts.model_copy(update={"commit": commit, "ops": ops})
    raise error


def _gather(project: Project, branch: IntegrationBranch, pins_at: str, kernels_at: str) -> Facts:
    from orchestrator.testdata.diff import summarise_changes  # it imports onnx, which a cached answer spares

    bump = summarise(project, branch, pins_at)
    snapshot, upstream = Snapshot(project.repository, kernels_at), project.upstream
    ops = analyse_ops(project.playbook, snapshot, upstream, bump.old, bump.new)
    return Facts(
        commit=pins_at,
        ref=History(project, branch, Snapshot(project.repository, pins_at)).target.ref,
        bump=bump,
        ops=ops,
        kernels=_kernels(project, branch, snapshot, ops),
        testdata=summarise_changes(upstream, bump.old.commit, bump.new.commit),
        op_names=tuple(sorted({schema.name for schema in read_schemas(upstream, bump.new.commit)})),
    )


def _kernels(
    project: Project, branch: IntegrationBranch, tip: Snapshot, ops: OpsReport
) -> KernelsSummary | None:
    """What the tool's commits re-registered and still stands, and what is left to a person."""

    def summary_at(snapshot: Snapshot, done: set[tuple[str, str]], *also: str) -> KernelsSummary:
        """With the providers and the backlog that these (op, provider) pairs imply."""
        return plan_kernels(
            project.playbook,
            snapshot,
            project.upstream,
            ops.old,
            ops.new,
            release=branch.release,
            providers=sorted({*also, *(provider for _, provider in done)}),
            backlog=not {label for label, _ in done} <= {op.label for op in ops.ops},
        ).summary

    commits = [commit for commit in branch.tool_commits(tip.commit) if commit.step == history.STEP]
    if not commits and not project.config.kernels:
        return None
    gaps = {
        (op.label, name)
        for op in (*ops.ops, *ops.backlog)
        for name, how in op.support.items()
        if how != "kernel"
    }
    registered: list[Registered] = []
    follow_ups: list[str] = []
    for commit in commits:
        if standing := set(history.registered_in(commit.message)) - gaps:
            then = summary_at(Snapshot(project.repository, f"{commit.id}^"), standing)
            registered += [op for op in then.registered if (op.label, op.provider) in standing]
            follow_ups += then.follow_ups
    done = {pair for commit in commits for pair in history.registered_in(commit.message)}
    return KernelsSummary(
        registered=tuple(registered),
        manual=summary_at(tip, done, "cpu").manual,
        follow_ups=tuple(dict.fromkeys(follow_ups)),
    )
