"""Describes a whole integration from git alone, so that every clone arrives at the same value."""

from collections.abc import Iterable, Iterator, Mapping

from orchestrator.branch import BranchState
from orchestrator.bump.follow_ups import find_follow_ups
from orchestrator.bump.message import HASHES_TRAILER
from orchestrator.bump.model import BumpSummary
from orchestrator.bump.notes import hash_notes
from orchestrator.bump.patches.model import PatchOutcome, lost_name_warnings, settled_in
from orchestrator.bump.patches.moves import lost_names
from orchestrator.bump.patches.planning import PatchPlanner, dropped_files
from orchestrator.bump.patches.series import PatchFile, effects, find_series, try_series
from orchestrator.bump.pinned import Pinned
from orchestrator.bump.pins.moving import decide
from orchestrator.bump.rules import BumpRules
from orchestrator.bump.todo import data_todos
from orchestrator.bump.wheels import pins_of_another_onnx
from orchestrator.git import Snapshot
from orchestrator.git.merging import changed_paths
from orchestrator.project import Project
from orchestrator.shell import command_line


def summarise(project: Project, state: BranchState) -> BumpSummary:
    """From the branch's fork point to its tip. Downloads no archive, and reads no work tree."""
    pinned = Pinned(project, state)
    onnx, target = state.pinned, state.target
    outcomes = [_with_recorded(pinned, outcome) for outcome in _patches(pinned, carry_on_command(target.ref))]
    patches = with_lost_names(pinned, outcomes, state.tip, project.upstream.snapshot(onnx.commit))
    changed = sorted(changed_so_far(pinned))
    follow_ups = find_follow_ups(pinned, onnx, state.tip, changed)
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
        data_todos=data_todos(project.playbook.table(BumpRules).todo, follow_ups.todo, onnx),
        old=state.old,
        new=onnx.model_copy(update={"version": target.version}),
        branch=state.branch.name,
        changed=tuple(changed),
        patches=patches,
        todo=follow_ups.todo,
        near_misses=follow_ups.near_misses,
        reminders=follow_ups.reminders,
        requirements=follow_ups.requirements,
        removed=follow_ups.removed,
        notes=(*hash_notes(hashes_source(state)), *follow_ups.notes),
        picked_up=pinned.picked_up(state.bumps[0].onnx_commit if state.bumps else None, onnx.commit),
    )


def carry_on_command(ref: str) -> str:
    return command_line("integrate", "bump", ref)


def hashes_source(state: BranchState) -> str | None:
    """How the archive hashes were last made: `git` or `download`."""
    sources = [source for bump in state.bumps for source in bump.commit.values(HASHES_TRAILER)]
    return sources[-1] if sources else None


def changed_so_far(pinned: Pinned) -> set[str]:
    """The submodule, and the files with pins and patches, as far as they differ from the fork point."""
    state = pinned.state
    if state.fork is state.tip:
        return set()
    patches = {patch.path for series in find_series(state.tip, pinned.project.playbook) for patch in series}
    originals = pinned.original_patches
    lists = {patch.listed_in for path, patch in originals.items() if path not in patches}
    files = {state.submodule, *patches, *originals, *lists}
    files |= {slot.source.path for pin in pinned.pins for slot in pin.slots}
    return changed_paths(state.repository, state.fork.commit, state.tip.commit) & files


def patch_planner(pinned: Pinned, files: Snapshot, carry_on: str) -> PatchPlanner:
    """For the onnx that the branch pins, and without the work trees of this machine."""
    onnx = pinned.project.upstream.snapshot(pinned.state.pinned.commit)
    return PatchPlanner(files, pinned.patch_bases(), pinned.original_patches, onnx, carry_on)


def with_lost_names(
    pinned: Pinned, outcomes: Iterable[PatchOutcome], files: Snapshot, onnx: Snapshot
) -> tuple[PatchOutcome, ...]:
    """Looks at the patches that the integration has changed. `files` holds them."""
    patches = _patches_in(pinned, files)
    checked = []
    for outcome in outcomes:
        patch = patches.get(outcome.path)
        lost: tuple[str, ...] = ()
        if patch and patch != pinned.original_patches.get(patch.path):
            old = pinned.project.upstream.snapshot(pinned.state.old.commit)
            lost = lost_names(patch, old, onnx, skipped=outcome.conflicts)
        checked.append(outcome.model_copy(update={"lost_names": lost}))
    return tuple(checked)


def _patches(pinned: Pinned, carry_on: str) -> Iterator[PatchOutcome]:
    playbook, upstream = pinned.project.playbook, pinned.project.upstream
    onnx = upstream.snapshot(pinned.state.pinned.commit)
    series = find_series(pinned.state.tip, playbook)
    trials = [pair for patches in series for pair in try_series(patches, onnx)]
    conflicts: dict[str, PatchOutcome] = {}
    if any(trial.failed for _, trial in trials):
        planned = patch_planner(pinned, pinned.state.tip, carry_on).plan(series)
        conflicts = {outcome.path: outcome for outcome in planned.outcomes if outcome.conflicts}
    originals = dict(pinned.original_patches)
    replayed = _replay(pinned, pinned.state.tip, onnx)

    def rebased(path: str, dropped: tuple[str, ...]) -> PatchOutcome:
        by_hand, settled = replayed[path].by_hand, replayed[path].settled
        return PatchOutcome(path=path, status="rebased", dropped=dropped, by_hand=by_hand, settled=settled)

    for patch, trial in trials:
        path, original = patch.path, originals.pop(patch.path, patch)
        if trial.failed or patch.flaw:
            tried = PatchOutcome(path=path, status="conflict", conflicts=trial.failed, carry_on=carry_on)
            yield _with_settled(conflicts.get(path, tried), replayed)
        elif original == patch:
            yield PatchOutcome(path=path, status="applies")
        else:
            yield rebased(path, dropped_files(original, patch.content))
    for path, gone in originals.items():
        yield rebased(path, dropped_files(gone, b""))


def with_earlier_settled(
    pinned: Pinned, outcomes: Iterable[PatchOutcome], files: Snapshot, onnx: Snapshot
) -> tuple[PatchOutcome, ...]:
    """For the outcomes of one more commit, whose result is `files`: adds what the branch's had settled."""
    replayed = _replay(pinned, files, onnx) if _has_other_patches(pinned, pinned.state.tip) else {}
    return tuple(_with_settled(outcome, replayed) for outcome in outcomes)


def _with_settled(outcome: PatchOutcome, replayed: Mapping[str, PatchOutcome]) -> PatchOutcome:
    earlier = replayed[outcome.path].settled if outcome.path in replayed else ()
    return outcome.model_copy(update={"settled": tuple(dict.fromkeys([*earlier, *outcome.settled]))})


def _with_recorded(pinned: Pinned, outcome: PatchOutcome) -> PatchOutcome:
    """No replay meets a hunk that a person wrote on the branch. Only a commit says what was settled in it."""
    if outcome.path in pinned.original_patches and not outcome.by_hand and outcome.status != "conflict":
        return outcome
    listed = (pair for commit in pinned.state.commits for pair in settled_in(commit.message))
    recorded = [region for patch, region in listed if patch == outcome.path]
    return outcome.model_copy(update={"settled": tuple(dict.fromkeys([*outcome.settled, *recorded]))})


def _patches_in(pinned: Pinned, files: Snapshot) -> dict[str, PatchFile]:
    return {patch.path: patch for series in find_series(files, pinned.project.playbook) for patch in series}


def _has_other_patches(pinned: Pinned, files: Snapshot) -> bool:
    return _patches_in(pinned, files) != pinned.original_patches


def _replay(pinned: Pinned, files: Snapshot, onnx: Snapshot) -> dict[str, PatchOutcome]:
    """What the tool alone makes of the original patches. `by_hand` is one that differs in `files`."""
    if not _has_other_patches(pinned, files):
        return {}
    playbook, fork, originals = pinned.project.playbook, pinned.state.fork, pinned.original_patches
    found = effects(files, playbook, onnx)
    resolutions = dict.fromkeys(originals.keys() - found.keys(), b"")
    resolutions |= files.read_many(path for path, effect in found.items() if effect is not None)
    planner = PatchPlanner(fork, pinned.patch_bases(), originals, onnx, "", resolutions=resolutions)
    plan = planner.plan(find_series(fork, playbook))
    by_hand = {outcome.path for outcome in plan.outcomes if outcome.status == "conflict"}
    resolved = {path: resolutions[path] for path in by_hand & resolutions.keys()}
    alone = effects(fork.with_changes(plan.files | resolved), playbook, onnx)
    by_hand |= {path for path in originals if alone.get(path, {}) != found.get(path, {})}
    return {it.path: it.model_copy(update={"by_hand": it.path in by_hand}) for it in plan.outcomes}
