"""The branch and the two onnx commits that a step works on when it runs alone."""

from dataclasses import dataclass

from orchestrator.branch import IntegrationBranch
from orchestrator.branch.commits import KERNELS
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.project import Project
from orchestrator.upstream.refs import OnnxCommit, describe, is_downgrade, resolve


@dataclass(frozen=True)
class Scope:
    branch: IntegrationBranch
    start: Snapshot
    old: OnnxCommit
    new: OnnxCommit
    bump_pending: bool
    """The submodule on the branch has still to move on to `new`."""


def choose_scope(project: Project, ref: str | None, from_ref: str | None) -> Scope:
    new: OnnxCommit
    if ref is not None:
        new = target = resolve(project.upstream, ref)
        branch = project.branch(target.release)
    elif current := project.current_integration():
        branch, new = current, describe(project.upstream, _onnx_of(project, current))
    else:
        new = project.onnx_at(None)
        branch = project.branch(new.final_version)
    state = project.state_of(branch)
    old = state.old if from_ref is None else resolve(project.upstream, from_ref)
    return Scope(branch, state.tip, old, new, _is_behind(project, state.pin_at(state.tip.commit), new))


def _is_behind(project: Project, pinned: str, new: OnnxCommit) -> bool:
    """False also for the gaps of an older release, to which nobody should be told to bump."""
    if pinned == new.commit:
        return False
    try:
        return not is_downgrade(project.upstream.repository, describe(project.upstream, pinned), new)
    except UsageError:  # --from makes up for a pin that the upstream does not have
        return True


def _onnx_of(project: Project, branch: IntegrationBranch) -> str:
    """The pinned commit. While the pin has not moved, the one that the branch's kernels were done for."""
    tip = branch.start().commit
    pinned = project.pinned_commit(tip)
    commits = branch.tool_commits(tip)
    only_kernels = commits and all(commit.is_by(KERNELS, branch.release) for commit in commits)
    if only_kernels and pinned == project.pinned_commit(branch.fork_point(tip)):
        return commits[-1].onnx_commit or pinned
    return pinned
