"""What the integration has done to each patch so far, by comparing it with the original."""

from collections.abc import Iterable, Iterator, Mapping

from orchestrator.bump.patches.model import PatchOutcome, settled_in
from orchestrator.bump.patches.moves import lost_names
from orchestrator.bump.patches.planning import dropped_files
from orchestrator.bump.patches.series import effects, find_series, patches_in, try_series
from orchestrator.bump.pinned import Pinned, carry_on_command
from orchestrator.git import Snapshot
from orchestrator.upstream.refs import Target


def outcomes_on_branch(pinned: Pinned) -> tuple[PatchOutcome, ...]:
    outcomes = [_with_recorded(pinned, outcome) for outcome in _compare_with_originals(pinned)]
    return with_lost_names(pinned, outcomes, pinned.state.tip, pinned.state.target)


def with_lost_names(
    pinned: Pinned, outcomes: Iterable[PatchOutcome], files: Snapshot, target: Target
) -> tuple[PatchOutcome, ...]:
    """Looks at the patches that the integration has changed. `files` holds them."""
    patches = patches_in(files, pinned.project.playbook)
    checked = []
    for outcome in outcomes:
        patch = patches.get(outcome.path)
        lost: tuple[str, ...] = ()
        if patch and patch != pinned.original_patches.get(patch.path):
            old, new = map(pinned.project.upstream.snapshot, (pinned.state.old.commit, target.commit))
            lost = lost_names(patch, old, new, skipped=outcome.conflicts)
        checked.append(outcome.model_copy(update={"lost_names": lost}))
    return tuple(checked)


def _compare_with_originals(pinned: Pinned) -> Iterator[PatchOutcome]:
    tip, target = pinned.state.tip, pinned.state.target
    onnx, carry_on = pinned.project.upstream.snapshot(target.commit), carry_on_command(target)
    trials = [
        pair for series in find_series(tip, pinned.project.playbook) for pair in try_series(series, onnx)
    ]
    conflicts: dict[str, PatchOutcome] = {}
    if any(trial.failed for _, trial in trials):
        planned = pinned.plan_patches(tip, target)
        conflicts = {outcome.path: outcome for outcome in planned.outcomes if outcome.conflicts}
    originals = dict(pinned.original_patches)
    replayed = _replay(pinned, tip, target)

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
    pinned: Pinned, outcomes: Iterable[PatchOutcome], files: Snapshot, target: Target
) -> tuple[PatchOutcome, ...]:
    """Adds what earlier commits settled to the outcomes of a new commit, whose result is `files`."""
    replayed = _replay(pinned, files, target) if _has_other_patches(pinned, pinned.state.tip) else {}
    return tuple(_with_settled(outcome, replayed) for outcome in outcomes)


def _with_settled(outcome: PatchOutcome, replayed: Mapping[str, PatchOutcome]) -> PatchOutcome:
    earlier = replayed[outcome.path].settled if outcome.path in replayed else ()
    return outcome.model_copy(update={"settled": tuple(dict.fromkeys([*earlier, *outcome.settled]))})


def _with_recorded(pinned: Pinned, outcome: PatchOutcome) -> PatchOutcome:
    """A replay does not see hunks that a person added. What was settled in those is in commit messages."""
    if outcome.path in pinned.original_patches and not outcome.by_hand and outcome.status != "conflict":
        return outcome
    listed = (pair for commit in pinned.state.commits for pair in settled_in(commit.message))
    recorded = [region for patch, region in listed if patch == outcome.path]
    return outcome.model_copy(update={"settled": tuple(dict.fromkeys([*outcome.settled, *recorded]))})


def _has_other_patches(pinned: Pinned, files: Snapshot) -> bool:
    return patches_in(files, pinned.project.playbook) != pinned.original_patches


def _replay(pinned: Pinned, files: Snapshot, target: Target) -> dict[str, PatchOutcome]:
    """What the tool alone makes of the original patches. `by_hand` is one that differs in `files`."""
    if not _has_other_patches(pinned, files):
        return {}
    playbook, fork, originals = pinned.project.playbook, pinned.state.fork, pinned.original_patches
    onnx = pinned.project.upstream.snapshot(target.commit)
    found = effects(files, playbook, onnx)
    resolutions = dict.fromkeys(originals.keys() - found.keys(), b"")
    resolutions |= files.read_many(path for path, effect in found.items() if effect is not None)
    plan = pinned.plan_patches(fork, target, resolutions=resolutions)
    by_hand = {outcome.path for outcome in plan.outcomes if outcome.status == "conflict"}
    resolved = {path: resolutions[path] for path in by_hand & resolutions.keys()}
    alone = effects(fork.with_changes(plan.files | resolved), playbook, onnx)
    by_hand |= {path for path in originals if alone.get(path, {}) != found.get(path, {})}
    return {
        patch.path: patch.model_copy(update={"by_hand": patch.path in by_hand}) for patch in plan.outcomes
    }
