"""Makes the branch's bump again on other files, for a refresh."""

from collections.abc import Iterator

from orchestrator.bump.direction import is_downgrade
from orchestrator.bump.history import History
from orchestrator.bump.patches.planning import PatchPlanner
from orchestrator.bump.patches.series import find_series, try_series
from orchestrator.bump.pins.moving import decide, move_pins
from orchestrator.bump.pins.values import archive_of
from orchestrator.bump.summary import carry_on_command
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.steps.protocol import Context, Obstacle, Redo, Redone
from orchestrator.upstream.archives import Archive


def redo_bump(context: Context, tree: Snapshot, redo: Redo) -> Redone | None:
    project, upstream = context.project, context.project.upstream
    done, here = (History(project, context.branch, it) for it in (redo.tip, tree))
    onnx, submodule = done.as_bumped, project.playbook.submodule
    if onnx.commit == done.original.commit:
        return None
    if here.pinned.commit not in (onnx.commit, done.original.commit) and is_downgrade(
        upstream.repository, here.pinned, onnx
    ):
        reason = f"the base has moved on to onnx {here.pinned.label}, and the branch pins {onnx.label}"
        return Redone(Changeset(tree), obstacles={submodule: Obstacle(submodule, reason)})

    decisions = decide(here.pins, here.pin_target(onnx))
    is_moving = onnx.commit != here.pinned.commit
    pins = move_pins(tree, decisions, onnx, upstream, is_new_commit=is_moving, known=_hashes_on(done)).files
    patches, obstacles = _patches(done, here, tree.with_changes(pins))
    changeset = Changeset(tree, "", {**pins, **patches}, {submodule: onnx.commit} if is_moving else {})
    return Redone(changeset, obstacles=obstacles if redo.is_merged else {})


def _hashes_on(done: History) -> dict[Archive, str]:
    """Those that the pipelines have tested, which also saves the downloads."""
    onnx = done.as_bumped
    in_step = decide(done.pins, done.pin_target(onnx)).in_step
    return {archive_of(pin, slot, onnx): slot.text.lower() for pin in in_step for slot in pin.hashes}


def _patches(
    done: History, here: History, files: Snapshot
) -> tuple[dict[str, bytes | None], dict[str, Obstacle]]:
    playbook, onnx = done.project.playbook, done.project.upstream.snapshot(done.pinned.commit)
    series, carry_on = find_series(files, playbook), carry_on_command(done.target.ref)
    if not any(series):
        return {}, {}
    plan = PatchPlanner(files, here.patch_bases(), here.original_patches, onnx, carry_on).plan(series)

    def effects(tree: Snapshot) -> Iterator[tuple[str, object]]:
        trials = (pair for patches in find_series(tree, playbook) for pair in try_series(patches, onnx))
        return ((patch.path, None if trial.failed else trial.files) for patch, trial in trials)

    if not plan.files and not plan.conflicts:
        return {}, {}
    before, after = dict(effects(done.tip)), dict(effects(files.with_changes(plan.files)))
    # A patch that was rebased candidate by candidate can read differently, and yet do the same.
    same = [path for path in plan.files if after.get(path) and after[path] == before.get(path)]
    reason = f"it does not apply to onnx {done.pinned.version} once merged; after the merge, run `{carry_on}`"
    broken = [
        it.path for it in plan.outcomes if it.status == "conflict" and before.get(it.path, {}) is not None
    ]
    return {**plan.files, **done.tip.read_many(same)}, {path: Obstacle(path, reason) for path in broken}
