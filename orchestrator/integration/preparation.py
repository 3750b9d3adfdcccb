"""The local half of `integrate REF`: plan the commits, then make them."""

import logging
from dataclasses import dataclass, replace

from orchestrator.branch import IntegrationBranch
from orchestrator.bump.apply import apply_bump
from orchestrator.bump.plan import BumpPlan, plan_bump
from orchestrator.errors import UsageError
from orchestrator.kernels.plan import KernelsPlan, plan_kernels
from orchestrator.ops.analysis import analyse_ops
from orchestrator.ops.model import OpsReport
from orchestrator.project import Project
from orchestrator.upstream.refs import OnnxCommit, Target, describe

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choices:
    allow_downgrade: bool = False
    kernels: bool = True


@dataclass(frozen=True)
class Plan:
    target: Target
    choices: Choices
    branch: IntegrationBranch
    resumes: bool
    old: OnnxCommit
    """The onnx that was pinned before the integration."""
    bump: BumpPlan
    kernels: KernelsPlan | None
    ops: OpsReport | None
    """As they will stand after the commits. None for a run that only carries on."""
    merged: bool
    """The branch is left over: the base branch has its onnx by now."""
    own_commits: int
    """The user's commits that a new branch takes along, because the base branch on the remote lacks them."""

    @property
    def start(self) -> str:
        return self.bump.changeset.parent.commit

    @property
    def is_pointless(self) -> bool:
        """The checkout pins this onnx already, as it does once the integration is merged."""
        is_idle = not self.resumes and not self.bump.changeset.paths
        return self.merged or (is_idle and not self.bump.summary.blocked_reason)


def make_plan(project: Project, target: Target, choices: Choices, *, in_full: bool = False) -> Plan:
    branch = project.branch(target.release)
    branch.require_writable()
    bump = plan_bump(project, target, allow_downgrade=choices.allow_downgrade)
    start = bump.changeset.parent.commit
    old = describe(project.upstream, project.pinned_commit(branch.fork_point(start)))
    new, result, kernels = bump.summary.new, bump.changeset.result, None
    resumes = branch.tip() is not None
    carries_on = resumes and not bump.changeset.paths
    if choices.kernels:
        try:
            kernels = plan_kernels(
                project.playbook, result, project.upstream, old, new, release=branch.release
            )
            result = kernels.changeset.result
        except UsageError as error:
            if not carries_on:
                raise
            log.warning("No kernel is re-registered. %s", error.cause)
    shows_ops = in_full or not carries_on
    return Plan(
        target=target,
        choices=choices,
        branch=branch,
        resumes=resumes,
        old=old,
        bump=bump,
        kernels=kernels,
        ops=analyse_ops(project.playbook, result, project.upstream, old, new) if shows_ops else None,
        merged=carries_on and _is_merged(project, branch, start, old.commit),
        own_commits=0 if resumes else branch.commits_beyond_base(start),
    )


def _is_merged(project: Project, branch: IntegrationBranch, tip: str, old_pin: str) -> bool:
    """A squashed merge shows only in the pin."""
    base = branch.pushed_base_tip()
    return base is not None and (
        project.repository.is_ancestor(tip, base)
        or project.pinned_commit(base) == project.pinned_commit(tip) != old_pin
    )


def apply_plan(project: Project, plan: Plan) -> None:
    apply_bump(project, plan.bump)
    if plan.kernels and plan.kernels.changeset.paths:
        plan.branch.append(replace(plan.kernels.changeset, parent=plan.branch.start()))
