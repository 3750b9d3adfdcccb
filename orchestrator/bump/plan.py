"""Works out a bump, and changes nothing."""

import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.branch import IntegrationBranch
from orchestrator.bump.direction import moved_by_hand, require_forward
from orchestrator.bump.history import History
from orchestrator.bump.message import commit_message
from orchestrator.bump.model import BumpSummary
from orchestrator.bump.onnx_facts import OnnxFacts
from orchestrator.bump.patches.planning import Conflict, PatchPlan, PatchPlanner
from orchestrator.bump.patches.series import find_series
from orchestrator.bump.patches.work_trees import list_work_trees
from orchestrator.bump.pins.model import Pin
from orchestrator.bump.pins.moving import decide, new_hashes, rewrite
from orchestrator.bump.pins.values import disagreeing
from orchestrator.bump.summary import carry_on_command, changed_so_far, find_leftovers, hash_notes
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.project import Project
from orchestrator.upstream.refs import OnnxCommit, Target, describe

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BumpPlan:
    branch: IntegrationBranch
    changeset: Changeset
    summary: BumpSummary
    """Of this one commit, though the to-dos are those of the whole integration."""
    conflicts: tuple[Conflict, ...]
    """With the folders of this machine, which is why they are not in the summary."""
    resolved_in: Mapping[str, str]
    earlier_commits: tuple[str, ...]
    """Where the submodule's work tree may stand without that being anyone's choice."""


def conflicts_folder(project: Project, release: str) -> Path:
    return project.state_folder / "conflicts" / release


def pinned_target(project: Project) -> Target:
    """The onnx that the current integration is at, for carrying on without a ref."""
    branch = project.current_integration()
    if branch is None:
        raise UsageError(
            "This is no integration branch, so there is nothing to continue.",
            "Switch to one, or give a REF, as in `integrate bump rel-1.22.0`.",
        )
    return History(project, branch, branch.start()).target


def plan_bump(project: Project, target: Target, *, allow_downgrade: bool = False) -> BumpPlan:
    branch, upstream = project.branch(target.release), project.upstream
    history = History(project, branch, branch.start())
    if not allow_downgrade:
        require_forward(history, target)
    if (other := project.current_integration()) and other.name != branch.name and branch.tip() is None:
        log.warning(
            "%s starts from %s, which is checked out, and takes its commits along", branch.name, other.name
        )
    start, old = history.tip, history.pinned
    # Pins take the version that the commit reports, which `check` can tell without the branch's name.
    onnx = describe(upstream, target.commit)

    top_opset = OnnxFacts(upstream, onnx.commit).top_opset
    untagged = project.playbook.bump.untagged
    moves = decide(history.pins, onnx, top_opset, untagged, history.ever_pinned, history.held).moves
    hashes = new_hashes(moves, onnx, upstream)
    pin_files = rewrite(
        start, {slot: text for texts in (*moves.values(), hashes) for slot, text in texts.items()}
    )
    patches = _plan_patches(history, start.with_changes(pin_files), target)
    gitlinks = {project.playbook.submodule: onnx.commit} if onnx.commit != old.commit else {}
    changeset = Changeset(start, files={**pin_files, **patches.files}, gitlinks=gitlinks)

    source = ("git" if upstream.is_local else "download") if hashes else None
    changed = sorted({*changed_so_far(history), *changeset.paths})
    leftovers = find_leftovers(history, onnx, changeset.result, changed)
    notes = [
        *hash_notes(source or history.hashes_source),
        *leftovers.notes,
        *_overruled(history, onnx, moves),
    ]
    summary = BumpSummary(
        old=old,
        new=OnnxCommit(commit=target.commit, version=target.version, tag=target.tag),
        branch=branch.name,
        changed=tuple(changeset.paths),
        patches=tuple(patches.outcomes),
        todo=leftovers.todo,
        near_misses=leftovers.near_misses,
        notes=tuple(notes),
        picked_up=history.picked_up(old.commit if history.bumps else None, onnx.commit),
    )
    return BumpPlan(
        branch,
        replace(changeset, message=commit_message(summary, target, list(moves), source)),
        summary,
        tuple(patches.conflicts),
        patches.resolved_in,
        tuple(earlier.commit for earlier in history.ever_pinned),
    )


def _overruled(history: History, onnx: OnnxCommit, moves: Collection[Pin]) -> Iterator[str]:
    """Says so where this bump changes what may have been a person's choice, as in an amended commit."""
    old = history.pinned
    if moved_by_hand(history) and onnx.commit != old.commit:
        yield f"The submodule had been set to {old.label} by hand, and moves from there."
    if not history.bumps or not moves:
        return
    top_opset = OnnxFacts(history.project.upstream, old.commit).top_opset
    overdue = decide(moves, old, top_opset, history.project.playbook.bump.untagged).moves
    if paths := dict.fromkeys(pin.path for pin in overdue if pin.is_cap or disagreeing(pin, old)):
        yield (
            f"Out of step with the branch's onnx, and moved: {', '.join(paths)}. "
            "To hold a pin back, change it in a commit of your own, which later bumps respect."
        )


def _plan_patches(history: History, files: Snapshot, target: Target) -> PatchPlan:
    project = history.project
    series = find_series(files, project.playbook)
    if not any(series):
        return PatchPlan()
    home = conflicts_folder(project, target.release)
    onnx = project.upstream.snapshot(target.commit)
    carry_on = carry_on_command(target.ref)
    return PatchPlanner(files, history.patch_bases(), onnx, carry_on, home, list_work_trees(home)).plan(
        series
    )
