"""What an integration leaves to people: to-dos, removals, reminders, requirements, near misses, notes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from orchestrator.bump.element_types import element_type_steps
from orchestrator.bump.minimums import read_minimums
from orchestrator.bump.model import NearMiss, Reminder, Requirement
from orchestrator.bump.notes import cap_notes, pin_notes
from orchestrator.bump.patches.series import find_series
from orchestrator.bump.pinned import Pinned
from orchestrator.bump.pins.finders import find_pins
from orchestrator.bump.pins.moving import decide
from orchestrator.bump.pins.near_misses import find_near_misses
from orchestrator.bump.pins.requirements import as_version
from orchestrator.bump.reminders import find_reminders, reminder_steps
from orchestrator.bump.removed.model import Removal
from orchestrator.bump.removed.search import find_removed
from orchestrator.bump.requirements import changed_requirements, requirement_steps, with_places_below
from orchestrator.bump.rules import BumpRules
from orchestrator.bump.sources import Sources
from orchestrator.bump.todo import TodoContext, empty_patch_steps, pin_steps, playbook_steps, trial_steps
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.steps.work import Todo
from orchestrator.upstream.ir import read_irs
from orchestrator.upstream.refs import OnnxCommit

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FollowUps:
    todo: tuple[Todo, ...]
    near_misses: tuple[NearMiss, ...]
    notes: tuple[str, ...]
    reminders: tuple[Reminder, ...]
    requirements: tuple[Requirement, ...]
    removed: tuple[Removal, ...]


def find_follow_ups(pinned: Pinned, onnx: OnnxCommit, files: Snapshot, changed: Sequence[str]) -> FollowUps:
    """`files` are the project's files after the bump."""
    playbook = pinned.project.playbook
    rules = playbook.table(BumpRules)
    pins, idle_rules = pinned.found if files is pinned.state.tip else find_pins(files, playbook)
    decisions = decide(pins, pinned.pin_target(onnx))
    requirements = with_places_below(_requirements(pinned, onnx), files, rules)
    before, after = pinned.facts(pinned.state.old), pinned.facts(onnx)
    first = pinned.facts(pinned.state.first_pinned or onnx)
    context = TodoContext(
        before, after, onnx, files, changed, pins, pinned.state.fork, bool(requirements), first
    )
    # A release branch can still carry its predecessor's version.
    version = as_version(pinned.state.branch.release) or Version(onnx.final_version)
    old, fork = Version(pinned.state.old.version), pinned.state.fork
    is_new_series = version.release[:2] > old.release[:2]
    reminders = find_reminders(files, rules, version, fork if is_new_series else None, base=fork, old=old)
    removed, source_steps = _search_sources(pinned, onnx, files)
    todo = (
        *source_steps,
        *trial_steps(pinned.state.branch),
        *pin_steps(decisions, pinned.state.branch, pinned.pin_target(onnx)),
        *empty_patch_steps(find_series(files, playbook), changed),
        *requirement_steps(requirements),
        *playbook_steps(rules.todo, context),
        *reminder_steps(reminders, version),
    )
    notes = (*cap_notes(pinned, onnx, pins), *pin_notes(decisions, idle_rules))
    near_misses = find_near_misses(files, rules, pins, decisions.staying, pinned.state.old, onnx)
    return FollowUps(todo, near_misses, notes, reminders, requirements, removed)


def _search_sources(
    pinned: Pinned, onnx: OnnxCommit, files: Snapshot
) -> tuple[tuple[Removal, ...], list[Todo]]:
    """The removals, and the to-dos for them and for new element types. Both share one reading of the code."""
    playbook, upstream, old = pinned.project.playbook, pinned.project.upstream, pinned.state.old
    sources = Sources(files, playbook.table(BumpRules).removed.exclude)
    try:
        removed = find_removed(
            sources, playbook.submodule, [upstream.snapshot(old.commit)], upstream.snapshot(onnx.commit)
        )
        type_steps = list(element_type_steps(sources, *read_irs(upstream, old.commit, onnx.commit)))
    except UsageError as error:  # a partial clone lacks some content, which is no reason not to bump
        log.debug("%s", error)
        title = "Look for uses of what onnx removed, and for lists that lack its new element types"
        detail = "That could not be done, because a clone lacks the content of some files."
        return (), [Todo(id="removed-not-checked", title=title, detail=detail, command="integrate check")]
    return removed, [*(removal.todo() for removal in removed), *type_steps]


def read_ahead(pinned: Pinned, onnx: OnnxCommit) -> None:
    """Does the slow reading for `find_follow_ups` early. The readers remember what they found."""
    rules = pinned.project.playbook.table(BumpRules)
    find_reminders(pinned.state.fork, rules, Version(onnx.final_version))
    for commit in (pinned.state.old, onnx):
        _ = pinned.facts(commit).schemas
    _search_sources(pinned, onnx, pinned.state.tip)


def _requirements(pinned: Pinned, onnx: OnnxCommit) -> list[Requirement]:
    if pinned.state.old.commit == onnx.commit:
        return []
    old, new = map(pinned.project.upstream.snapshot, (pinned.state.old.commit, onnx.commit))
    return changed_requirements(read_minimums(old), read_minimums(new))
