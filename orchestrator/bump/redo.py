"""Makes the branch's bump again on other files, for a refresh."""

from orchestrator.bump.patches.model import settled_listing
from orchestrator.bump.patches.series import effects
from orchestrator.bump.pinned import Pinned, carry_on_command
from orchestrator.bump.pins.moving import decide, move_pins
from orchestrator.bump.pins.values import archive_of
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.steps.protocol import Context, Obstacle, Place, Redo, Redone
from orchestrator.upstream.archives import Archive
from orchestrator.upstream.refs import is_downgrade


def redo_bump(context: Context, tree: Snapshot, redo: Redo) -> Redone | None:
    project, upstream = context.project, context.project.upstream
    done = Pinned(project, project.state_of(context.branch, redo.tip))
    here = Pinned(project, project.state_of(context.branch, tree), done.published_wheels)
    onnx, submodule = done.state.as_bumped, project.playbook.submodule
    if onnx.commit == done.state.old.commit:
        return None
    if here.state.pinned.commit not in (onnx.commit, done.state.old.commit) and is_downgrade(
        upstream.repository, here.state.pinned, onnx
    ):
        reason = f"the base has moved on to onnx {here.state.pinned.label}, and the branch pins {onnx.label}"
        return Redone(Changeset(tree), obstacles={submodule: Obstacle(submodule, reason)})

    decisions = decide(here.pins, here.pin_target(onnx))
    is_moving = onnx.commit != here.state.pinned.commit
    pins = move_pins(decisions, onnx, upstream, is_new_commit=is_moving, known=_hashes_on(done)).files
    patches = _patches(done, here, tree.with_changes(pins))
    files = {**pins, **patches.changeset.files}
    changeset = Changeset(tree, "", files, {submodule: onnx.commit} if is_moving else {})
    return Redone(changeset, patches.record, patches.obstacles if redo.place is Place.MERGE else {})


def _hashes_on(done: Pinned) -> dict[Archive, str]:
    """Those that the pipelines have tested, which also saves the downloads."""
    onnx = done.state.as_bumped
    in_step = decide(done.pins, done.pin_target(onnx)).in_step
    return {archive_of(pin, slot, onnx): slot.text.lower() for pin in in_step for slot in pin.hashes}


def _patches(done: Pinned, here: Pinned, files: Snapshot) -> Redone:
    playbook, target = done.project.playbook, done.state.target
    plan = here.plan_patches(files, target)
    if not plan.files and not plan.conflicts:
        return Redone(Changeset(files))
    onnx = done.project.upstream.snapshot(target.commit)
    before, after = (
        effects(tree, playbook, onnx) for tree in (done.state.tip, files.with_changes(plan.files))
    )
    # A patch that was rebased candidate by candidate can read differently, and yet do the same.
    same = [path for path in plan.files if after.get(path) and after[path] == before.get(path)]
    version, carry_on = done.state.pinned.version, carry_on_command(target)
    reason = f"it does not apply to onnx {version} once merged; after the merge, run `{carry_on}`"
    in_conflict = [patch.path for patch in plan.outcomes if patch.status == "conflict"]
    broken = [path for path in in_conflict if before.get(path, {}) is not None]
    return Redone(
        Changeset(files, files={**plan.files, **done.state.tip.read_many(same)}),
        settled_listing(outcome for outcome in plan.outcomes if outcome.path in plan.files.keys() - same),
        {path: Obstacle(path, reason) for path in broken},
    )
