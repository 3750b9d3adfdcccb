"""Describes a whole integration from git alone, so that every clone arrives at the same value."""

from orchestrator.branch import BranchState
from orchestrator.bump.follow_ups import find_todos, search_project
from orchestrator.bump.message import HASHES_TRAILER
from orchestrator.bump.model import BumpSummary
from orchestrator.bump.notes import hash_notes, pin_notes
from orchestrator.bump.patches.model import lost_name_warnings
from orchestrator.bump.patches.review import outcomes_on_branch
from orchestrator.bump.patches.series import patches_in
from orchestrator.bump.pinned import Pinned
from orchestrator.bump.pins.moving import decide
from orchestrator.bump.rules import BumpRules
from orchestrator.bump.todo import data_todos
from orchestrator.bump.wheels import pins_of_another_onnx
from orchestrator.git.merging import changed_paths
from orchestrator.project import Project


def summarise(project: Project, state: BranchState) -> BumpSummary:
    """From the branch's fork point to its tip. Downloads no archive, and reads no work tree."""
    pinned = Pinned(project, state)
    onnx, target = state.pinned, state.target
    patches = outcomes_on_branch(pinned)
    changed = sorted(changed_so_far(pinned))
    findings = search_project(pinned, onnx, state.tip)
    todo = find_todos(pinned, onnx, state.tip, changed, findings)
    is_undone = onnx.commit == state.old.commit and (
        not changed or any(bump.onnx_commit != onnx.commit for bump in state.bumps)
    )
    decisions = decide(() if is_undone else pinned.pins, pinned.pin_target(onnx))
    other = pins_of_another_onnx(decisions, onnx, pinned.facts(onnx))
    return BumpSummary(
        warnings=lost_name_warnings(patches),
        is_undone=is_undone,
        outdated_pins=tuple(dict.fromkeys(pin.path for pin in decisions.moves if not pin.is_cap)),
        other_sources=other.sources,
        other_wheels=other.wheels,
        data_todos=data_todos(project.playbook.table(BumpRules).todo, todo, onnx),
        old=state.old,
        new=onnx.model_copy(update={"version": target.version}),
        branch=state.branch.name,
        changed=tuple(changed),
        patches=patches,
        todo=todo,
        near_misses=findings.near_misses,
        reminders=findings.reminders,
        requirements=findings.requirements,
        removed=findings.removed,
        notes=(*hash_notes(hashes_source(state)), *pin_notes(pinned, onnx, state.tip)),
        picked_up=pinned.picked_up(state.bumps[0].onnx_commit if state.bumps else None, onnx.commit),
    )


def hashes_source(state: BranchState) -> str | None:
    """How the archive hashes were last made: `git` or `download`."""
    sources = [source for bump in state.bumps for source in bump.commit.values(HASHES_TRAILER)]
    return sources[-1] if sources else None


def changed_so_far(pinned: Pinned) -> set[str]:
    """The submodule, and the files with pins and patches, as far as they differ from the fork point."""
    state = pinned.state
    if state.fork is state.tip:
        return set()
    patches = patches_in(state.tip, pinned.project.playbook)
    originals = pinned.original_patches
    lists = {patch.listed_in for path, patch in originals.items() if path not in patches}
    files = {state.submodule, *patches, *originals, *lists}
    files |= {slot.source.path for pin in pinned.pins for slot in pin.slots}
    return changed_paths(state.repository, state.fork.commit, state.tip.commit) & files
