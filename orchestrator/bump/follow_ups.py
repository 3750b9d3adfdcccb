"""What an integration leaves to people: to-dos, removals, reminders, requirements, and near misses."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from orchestrator.bump.element_types import element_type_steps
from orchestrator.bump.minimums import read_minimums
from orchestrator.bump.model import NearMiss, Reminder, Requirement
from orchestrator.bump.patches.series import find_series
from orchestrator.bump.pinned import Pinned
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

_NOT_SEARCHED = Todo(
    id="removed-not-checked",
    title="Look for uses of what onnx removed, and for lists that lack its new element types",
    detail="That could not be done, because a clone lacks the content of some files.",
    command="integrate check",
)


@dataclass(frozen=True)
class Findings:
    """What the slow searches of the project's files find. No archive's hash can change it."""

    reminders: tuple[Reminder, ...]
    requirements: tuple[Requirement, ...]
    removed: tuple[Removal, ...]
    near_misses: tuple[NearMiss, ...]
    source_todos: tuple[Todo, ...]
    """For the removals and for new element types."""

    def todos(
        self, pinned: Pinned, onnx: OnnxCommit, files: Snapshot, changed: Sequence[str]
    ) -> tuple[Todo, ...]:
        playbook, state = pinned.project.playbook, pinned.state
        pins, pin_target = pinned.found_in(files).pins, pinned.pin_target(onnx)
        before, after, first = map(pinned.facts, (state.old, onnx, state.first_pinned or onnx))
        context = TodoContext(
            before, after, onnx, files, changed, pins, state.fork, bool(self.requirements), first
        )
        return (
            *self.source_todos,
            *trial_steps(state.branch),
            *pin_steps(decide(pins, pin_target), state.branch, pin_target),
            *empty_patch_steps(find_series(files, playbook), changed),
            *requirement_steps(self.requirements),
            *playbook_steps(playbook.table(BumpRules).todo, context),
            *reminder_steps(self.reminders, _release_of(pinned, onnx)),
        )


def search_project(pinned: Pinned, onnx: OnnxCommit, files: Snapshot) -> Findings:
    """`files` are the project's files after the bump."""
    playbook, upstream, old = pinned.project.playbook, pinned.project.upstream, pinned.state.old
    rules = playbook.table(BumpRules)
    sources = Sources(files, rules.removed.exclude)
    before, after = upstream.snapshot(old.commit), upstream.snapshot(onnx.commit)
    version, old_version = _release_of(pinned, onnx), Version(old.version)
    written_earlier = pinned.state.fork if version.release[:2] > old_version.release[:2] else None
    reminders: tuple[Reminder, ...] = ()
    try:
        reminders = find_reminders(sources, rules, version, written_earlier, old=old_version)
        removed = find_removed(sources, playbook.submodule, [before], after)
        todo = [removal.todo() for removal in removed]
        todo += element_type_steps(sources, *read_irs(upstream, old.commit, onnx.commit))
    except UsageError as error:  # a partial clone lacks some content, which is no reason not to bump
        log.debug("%s", error)
        removed, todo = (), [_NOT_SEARCHED]
    requirements = []
    if old.commit != onnx.commit:
        requirements = changed_requirements(read_minimums(before), read_minimums(after))
    pins = pinned.found_in(files).pins
    staying = decide(pins, pinned.pin_target(onnx)).staying
    near_misses = find_near_misses(files, rules, pins, staying, old, onnx)
    return Findings(
        reminders, with_places_below(requirements, files, rules), removed, near_misses, tuple(todo)
    )


def _release_of(pinned: Pinned, onnx: OnnxCommit) -> Version:
    """A release branch can still carry its predecessor's version."""
    return as_version(pinned.state.branch.release) or Version(onnx.final_version)
