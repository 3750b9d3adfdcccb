"""Describes a whole integration from git alone, so that every clone arrives at the same value."""

from collections.abc import Iterator
from functools import partial

from orchestrator.branch import IntegrationBranch
from orchestrator.bump.direction import moved_by_hand
from orchestrator.bump.follow_ups import find_follow_ups
from orchestrator.bump.history import History
from orchestrator.bump.model import BumpSummary, PatchOutcome
from orchestrator.bump.notes import hash_notes
from orchestrator.bump.patches.planning import PatchPlanner, dropped_files
from orchestrator.bump.patches.series import find_series, try_series
from orchestrator.bump.pins.moving import decide
from orchestrator.git import Snapshot
from orchestrator.git.merging import changed_paths
from orchestrator.project import Project
from orchestrator.shell import command_line


def summarise(project: Project, branch: IntegrationBranch, commit: str) -> BumpSummary:
    """From the branch's fork point to `commit`. Downloads no archive, and reads no work tree."""
    history = History(project, branch, Snapshot(project.repository, commit))
    onnx, target = history.pinned, history.target
    patches = tuple(_patches(history, carry_on_command(target.ref)))
    rebased = (patch.path for patch in patches if patch.status == "rebased")
    changed = sorted({*changed_so_far(history), *rebased})
    follow_ups = find_follow_ups(history, onnx, history.tip, changed)
    is_undone = onnx.commit == history.original.commit and (not changed or moved_by_hand(history))
    outdated = () if is_undone else decide(history.pins, history.pin_target(onnx)).moves
    return BumpSummary(
        is_undone=is_undone,
        outdated_pins=tuple(dict.fromkeys(pin.path for pin in outdated if not pin.is_cap)),
        old=history.original,
        new=onnx.model_copy(update={"version": target.version}),
        branch=branch.name,
        changed=tuple(changed),
        patches=patches,
        todo=follow_ups.todo,
        near_misses=follow_ups.near_misses,
        reminders=follow_ups.reminders,
        requirements=follow_ups.requirements,
        notes=(*hash_notes(history.hashes_source), *follow_ups.notes),
        picked_up=history.picked_up(history.bumps[0].onnx_commit if history.bumps else None, onnx.commit),
    )


def carry_on_command(ref: str) -> str:
    return command_line("integrate", "bump", ref)


def changed_so_far(history: History) -> set[str]:
    """The files of the bump's commits, and of pins that people moved, that differ from the fork point."""
    between = partial(changed_paths, history.project.repository)
    if history.fork is history.tip:
        return set()
    ours = {history.project.playbook.submodule}.union(*(between(bump.id) for bump in history.bumps))
    ours |= {slot.source.path for pin in history.pins for slot in pin.slots}
    return ours & between(history.fork.commit, history.tip.commit)


def _patches(history: History, carry_on: str) -> Iterator[PatchOutcome]:
    playbook, upstream = history.project.playbook, history.project.upstream
    onnx = upstream.snapshot(history.pinned.commit)
    series = find_series(history.tip, playbook)
    trials = [pair for patches in series for pair in try_series(patches, onnx)]
    conflicts: dict[str, PatchOutcome] = {}
    if any(trial.failed for _, trial in trials):
        planner = PatchPlanner(history.tip, history.patch_bases(), history.original_patches, onnx, carry_on)
        planned = planner.plan(series)
        conflicts = {outcome.path: outcome for outcome in planned.outcomes if outcome.conflicts}
    originals = dict(history.original_patches)
    for patch, trial in trials:
        original = originals.pop(patch.path, patch)
        if trial.failed or patch.flaw:
            tried = PatchOutcome(
                path=patch.path, status="conflict", conflicts=trial.failed, carry_on=carry_on
            )
            yield conflicts.get(patch.path, tried)
        elif original == patch:
            yield PatchOutcome(path=patch.path, status="applies")
        else:
            dropped = dropped_files(original, patch.content)
            yield PatchOutcome(path=patch.path, status="rebased", dropped=dropped)
    for gone in originals.values():
        yield PatchOutcome(path=gone.path, status="rebased", dropped=dropped_files(gone, b""))
