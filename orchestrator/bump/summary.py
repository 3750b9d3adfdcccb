"""Describes a whole integration from git alone, so that every clone arrives at the same value."""

from collections.abc import Iterable

from orchestrator.branch import BranchState
from orchestrator.bump.follow_ups import search_project
from orchestrator.bump.model import BumpSummary
from orchestrator.bump.notes import hash_notes, pin_notes
from orchestrator.bump.onnx_facts import OnnxFacts
from orchestrator.bump.patches.model import lost_name_warnings
from orchestrator.bump.patches.review import outcomes_on_branch
from orchestrator.bump.pinned import Pinned
from orchestrator.bump.pins.model import Pin, Role
from orchestrator.bump.pins.moving import decide
from orchestrator.bump.pins.requirements import as_version
from orchestrator.bump.pins.values import disagreeing, ref_named, value_named
from orchestrator.bump.rules import BumpRules
from orchestrator.bump.todo import data_todos
from orchestrator.project import Project
from orchestrator.upstream.refs import OnnxCommit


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
    not_moved = [*decisions.waiting, *decisions.held, *decisions.obstructed]
    wheels = filter(_names_a_wheel, (*not_moved, *decisions.in_step))
    return BumpSummary(
        warnings=lost_name_warnings(patches),
        is_undone=is_undone,
        outdated_pins=_files(pin for pin in decisions.moves if not pin.is_cap),
        other_sources=_files(pin for pin in not_moved if not _names_a_wheel(pin) and disagreeing(pin, onnx)),
        other_wheels=_files(pin for pin in wheels if not _has_the_tests(pin, onnx, pinned.facts(onnx))),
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


def _files(pins: Iterable[Pin]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(pin.path for pin in pins))


def _names_a_wheel(pin: Pin) -> bool:
    return not pin.hashes and pin.slots[0].role in (Role.REQUIREMENT, Role.RELEASE)


def _has_the_tests(pin: Pin, onnx: OnnxCommit, facts: OnnxFacts) -> bool:
    slot = pin.slots[0]
    if ref_named(pin, slot) is not None:
        return not disagreeing(pin, onnx)
    if as_version(value_named(pin, slot)) != as_version(onnx.version):
        return False
    # An untagged version's wheel was built from one of the commits that carry that version.
    return bool(onnx.tag) or facts.tests_are_as_old_as_the_version
