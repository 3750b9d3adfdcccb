"""Works out a bump, and changes nothing."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.blocks.model import Block, Section
from orchestrator.branch import BranchState, IntegrationBranch
from orchestrator.branch.commits import TAG_TRAILER
from orchestrator.bump.message import commit_message
from orchestrator.bump.model import BumpSummary
from orchestrator.bump.notes import downgrade_notes, hash_notes, overridden_pin_notes, pin_notes
from orchestrator.bump.patches.advice import conflict_advice
from orchestrator.bump.patches.model import lost_name_warnings
from orchestrator.bump.patches.planning import Conflict, PatchPlan
from orchestrator.bump.patches.review import with_earlier_settled, with_lost_names
from orchestrator.bump.pinned import Pinned
from orchestrator.bump.pins.moving import Decisions, decide, move_pins, rewrite, wait_for_a_wheel
from orchestrator.errors import ServiceError, UsageError
from orchestrator.git.changeset import Changeset
from orchestrator.locks import free_core
from orchestrator.project import Project
from orchestrator.steps.protocol import Planned
from orchestrator.upstream.cases.installing import is_published
from orchestrator.upstream.refs import OnnxCommit, Target, describe, is_downgrade
from orchestrator.words import counted

if TYPE_CHECKING:
    from orchestrator.bump.follow_ups import Findings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BumpPlan(Planned):
    summary: BumpSummary
    """Describes this one commit, but has the to-dos of the whole integration."""
    branch: IntegrationBranch
    conflicts: tuple[Conflict, ...]
    """With the folders of this machine, which is why they are not in the summary."""
    resolved_in: Mapping[str, str]
    earlier_commits: tuple[str, ...]
    """The onnx commits pinned before. The submodule's work tree is moved only from one of these."""
    brings_onnx: bool
    """After the bump, the branch pins another onnx than its base does."""

    def actions(self) -> Sequence[str]:
        paths = self.changeset.paths
        return [f"Commit the bump, in {counted(len(paths), 'file')}."] if paths else []

    def advice(self) -> Sequence[Block]:
        return [
            Section(f"Conflict in {conflict.paths[0]}:", [*conflict_advice(conflict)])
            for conflict in self.conflicts
        ]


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
    project.upstream.refresh()  # the commit may have been tagged since
    return project.state_of(branch).target


def plan_bump(project: Project, target: Target, *, allow_downgrade: bool = False) -> BumpPlan:
    with project.repository.steady():
        return _plan(project, target, allow_downgrade=allow_downgrade)


def _plan(project: Project, target: Target, *, allow_downgrade: bool) -> BumpPlan:
    branch, upstream = project.branch(target.release), project.upstream
    state = project.state_of(branch)
    pinned = Pinned(project, state)
    if not allow_downgrade:
        _require_forward(state, target)
    _say_where_it_starts(project, branch)
    start, old = state.tip, state.pinned
    # Pins take the version that the commit reports, which `check` can tell without the branch's name.
    onnx = describe(upstream, target.commit)

    if wait_for_a_wheel(pinned.pins, pinned.pin_target(onnx)) and _has_a_wheel(onnx):
        pinned = replace(pinned, found_wheels=frozenset([onnx.version]))
    decisions = decide(pinned.pins, pinned.pin_target(onnx))
    home = conflicts_folder(project, target.release)
    with ThreadPoolExecutor() as background:
        # The archives are hashed in this thread, so that Ctrl-C ends a download.
        meanwhile = background.submit(_work_without_hashes, pinned, decisions, target, onnx, home)
        moved = move_pins(decisions, onnx, upstream, is_new_commit=onnx.commit != old.commit)
    patches, findings = meanwhile.result()
    if patches.files.keys() & moved.files.keys():  # as when an empty patch leaves the file that has the hash
        patches = pinned.plan_patches(start.with_changes(moved.files), target, home=home)
    gitlinks = {project.playbook.submodule: onnx.commit} if onnx.commit != old.commit else {}
    changeset = Changeset(start, files={**moved.files, **patches.files}, gitlinks=gitlinks)

    source = None
    if moved.has_hashes:
        source = "git" if upstream.is_local else "download"
    files = changeset.result
    todo = findings.todos(pinned, onnx, files, sorted({*pinned.changed_so_far, *changeset.paths}))
    notes = [
        *hash_notes(source or pinned.hashes_source),
        *pin_notes(pinned, onnx, files),
        *overridden_pin_notes(pinned, onnx, decisions.moves),
        *downgrade_notes(pinned, onnx, patches.outcomes),
    ]
    last_bump = state.current_bump
    is_begun_by_hand = not gitlinks and not (last_bump and last_bump.is_recorded) and not state.overruled_pin
    outcomes = with_earlier_settled(pinned, patches.outcomes, files, target)
    outcomes = with_lost_names(pinned, outcomes, files, target)
    summary = BumpSummary(
        warnings=lost_name_warnings(outcomes),
        old=state.old if is_begun_by_hand else old,
        new=target.bare,
        branch=branch.name,
        changed=tuple(changeset.paths),
        patches=outcomes,
        todo=todo,
        near_misses=findings.near_misses,
        reminders=findings.reminders,
        requirements=findings.requirements,
        removed=findings.removed,
        notes=tuple(notes),
        picked_up=pinned.picked_up(old.commit if state.bumps else None, onnx.commit),
    )
    is_newly_tagged = bool(onnx.tag and last_bump and last_bump.saw_no_tag)
    message = commit_message(
        summary,
        target,
        moved.pins,
        source,
        moves_submodule=bool(gitlinks),
        is_newly_tagged=is_newly_tagged,
        wheel=onnx.version if onnx.version in pinned.published_wheels else None,
    )
    return BumpPlan(
        replace(changeset, message=message),
        summary,
        branch,
        tuple(patches.conflicts),
        patches.resolved_in,
        (project.pinned_commit(), *(earlier.commit for earlier in state.ever_pinned)),
        onnx.commit != state.pin_at(branch.fork_point(start.commit)),
    )


def _work_without_hashes(
    pinned: Pinned, decisions: Decisions, target: Target, onnx: OnnxCommit, home: Path
) -> tuple[PatchPlan, "Findings"]:
    with free_core:
        from orchestrator.bump.follow_ups import search_project  # the archives need not wait for this import

        files = pinned.state.tip.with_changes(rewrite(decisions.new_texts))
        patches = pinned.plan_patches(files, target, home=home)
        return patches, search_project(pinned, onnx, files.with_changes(patches.files))


def _require_forward(state: BranchState, target: Target) -> None:
    """Refuses a bump that would go backwards, or undo a person's choice of commit."""
    pinned, upstream, name = state.pinned, state.open_upstream(), state.branch.name
    if pinned.commit == target.commit:
        if (tag := state.recorded(TAG_TRAILER)) and not target.tag:
            raise UsageError(
                f"{name} pins the release {tag}, but that tag is not on "
                f"{target.commit[:10]} in {upstream.location}.",
                "Fetch the tags there. If onnx withdrew the tag, pass --allow-downgrade.",
            )
        return
    if state.overruled_pin:
        is_unchanged = target.commit == state.overruled_pin
        if is_unchanged or not upstream.repository.is_ancestor(pinned.commit, target.commit):
            raise UsageError(
                f"Someone set the submodule on {name} to {pinned.label} by hand, "
                f"and a bump to {target.label} would undo that.",
                f"Give {pinned.commit[:10]} as REF to keep it, or pass --allow-downgrade to overrule it.",
            )
    if is_downgrade(upstream.repository, pinned, target):
        where = name if state.branch.tip() else "this checkout"
        raise UsageError(
            f"'{target.ref}' is onnx {target.label}, older than the {pinned.label} that {where} pins.",
            "Check the ref, and fetch a local --upstream. If you mean to go back, pass --allow-downgrade.",
        )


def _has_a_wheel(onnx: OnnxCommit) -> bool:
    """False if that is not known: a pin that pip cannot install would fail every pipeline."""
    try:
        return is_published(onnx.version)
    except ServiceError as error:
        log.debug("%s", error.cause)
        log.warning(
            "The package index cannot be asked for onnx %s, so the onnx== pins stay. "
            "Bump again once it can be reached.",
            onnx.version,
        )
        return False


def _say_where_it_starts(project: Project, branch: IntegrationBranch) -> None:
    other = project.current_integration()
    if other is None or other.name == branch.name or branch.tip():
        return
    if other.is_trial:
        log.info("%s starts where the trial %s did, without its commits", branch.name, other.name)
    else:
        log.warning("%s starts from %s, and takes its commits along", branch.name, other.name)
