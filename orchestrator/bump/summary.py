"""Describes a whole integration from git alone, so that every clone arrives at the same value."""

from orchestrator.branch import BranchState
from orchestrator.bump.follow_ups import search_project
from orchestrator.bump.model import BumpSummary
from orchestrator.bump.notes import hash_notes, pin_notes
from orchestrator.bump.patches.model import lost_name_warnings
from orchestrator.bump.patches.review import outcomes_on_branch
from orchestrator.bump.pinned import Pinned
from orchestrator.bump.pins.moving import decide
from orchestrator.bump.rules import BumpRules
from orchestrator.bump.todo import data_todos
from orchestrator.bump.wheels import pins_of_another_onnx
from orchestrator.project import Project


def summarise(project: Project, state: BranchState) -> BumpSummary:
    """From the branch's fork point to its tip. Downloads no archive, and reads no work tree."""
    pinned = Pinned(project, state)
    onnx, target = state.pinned, state.target
    patches = outcomes_on_branch(pinned)
    changed = sorted(pinned.changed_so_far)
    findings = search_project(pinned, onnx, state.tip)
    todo = findings.todos(pinned, onnx, state.tip, changed)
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
        notes=(*hash_notes(pinned.hashes_source), *pin_notes(pinned, onnx, state.tip)),
        picked_up=pinned.picked_up(state.bumps[0].onnx_commit if state.bumps else None, onnx.commit),
    )
