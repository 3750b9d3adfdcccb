"""Compares a commit with the base branch as it was last fetched."""

from collections import Counter
from pathlib import Path

from orchestrator.branch import IntegrationBranch
from orchestrator.bump.pinned import Pinned
from orchestrator.bump.pins.finders import find_pins
from orchestrator.bump.pins.moving import decide
from orchestrator.cache import Results
from orchestrator.errors import IntegrateError, UsageError
from orchestrator.git import Snapshot
from orchestrator.git.merging import Merge, merge
from orchestrator.project import Project
from orchestrator.refresh.model import BaseStatus


def compare_with_base(
    project: Project, branch: IntegrationBranch, commit: str, folder: Path | None = None
) -> BaseStatus:
    """Cached in `folder` by the pair of commits, so that a poll merges only when one has moved."""
    cache = Results("base", BaseStatus, folder) if folder else None
    behind = None
    try:
        base = base_commit(project, branch)
        inputs = (commit, branch.base, base, project.playbook.model_dump_json())
        if cache and (saved := cache.get(inputs)):
            return saved
        behind = branch.commits_behind(commit, base)
        status = BaseStatus(branch=branch.base, behind=behind)
        if behind:
            merged = plain_merge(project, commit, base)
            old_pins = _old_pins(Pinned(project, project.state_of(branch, commit)), merged)
            found = {"conflicts": tuple(sorted(merged.conflicts)), "old_pins": old_pins}
            status = status.model_copy(update=found)
    except IntegrateError as error:
        return BaseStatus(branch=branch.base, behind=behind, unknown=str(error))
    if cache:
        cache.put(inputs, status)
    return status


def base_commit(project: Project, branch: IntegrationBranch) -> str:
    base, config = branch.base, project.config
    if base is None:
        raise UsageError("This clone does not know the base branch.", "Set `base` in the config.")
    if config.github and project.base_remote is None:
        raise UsageError(
            f"{config.remote} is a fork, whose {base} may lag behind that of {config.github.repository}.",
            f"Add a remote for {config.github.repository}, with `git remote add upstream URL`.",
        )
    if tip := branch.base_tip(is_shared=config.pushes):
        return tip
    where = project.base_remote if config.pushes else "This clone"
    raise UsageError(f"{where} has no branch {base}.", "Correct `base` in the config.")


def plain_merge(project: Project, commit: str, base: str) -> Merge:
    """As GitHub makes it. With the submodule checked out, git would pick the later of two pins."""
    repository, submodule = project.repository, project.playbook.submodule
    merged = merge(repository, commit, base)
    sides = (repository.merge_base(commit, base) or base, commit, base)
    if len({Snapshot(repository, side).gitlink(submodule) for side in sides}) == len(sides):
        return Merge(merged.tree, {submodule: [], **merged.conflicts})
    return merged


def _old_pins(pinned: Pinned, merged: Merge) -> tuple[str, ...]:
    tip = pinned.state.tip
    # Conflict markers would hide a file's pins, or double them.
    unmerged = dict.fromkeys(merged.conflicts) | tip.read_many(merged.conflicts)
    files = Snapshot(tip.repository, merged.tree).with_changes(unmerged)
    pins = [pin for pin in find_pins(files, pinned.project.playbook).pins if not pin.is_cap]
    counts = Counter(pin.identity for pin in pins) - Counter(pin.identity for pin in pinned.pins)
    gained = [pin for pin in pins if pin.identity in counts]
    if not gained or pinned.state.pinned.commit == pinned.state.old.commit:
        return ()
    return tuple(
        sorted({pin.path for pin in decide(gained, pinned.pin_target(pinned.state.as_bumped)).moves})
    )
