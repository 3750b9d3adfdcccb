"""A step plans a commit, makes it, and reads back from git what the branch holds."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import ClassVar, NamedTuple, TypeVar

from orchestrator.blocks.model import Block
from orchestrator.branch import BranchState, IntegrationBranch
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.project import Project
from orchestrator.registry import modules
from orchestrator.steps.summary import Summary
from orchestrator.upstream.refs import OnnxCommit, Target
from orchestrator.values import Location

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Context:
    project: Project
    branch: IntegrationBranch
    old: OnnxCommit
    """The onnx that was pinned before the integration."""
    new: Target
    allow_downgrade: bool = False

    @classmethod
    def at(cls, project: Project, state: BranchState) -> "Context":
        """Of the integration as it stands at that commit."""
        return cls(project, state.branch, state.old, state.target)

    def once(self, read: Callable[["Context", Snapshot], _Result], tree: Snapshot) -> _Result:
        """Reuses the result of a slow `read` for the same files and onnx. `read` must not use history."""
        inputs, results = (self.old.bare, self.new.bare, tree.object_ids()), self.project.last_results
        if read not in results or results[read][0] != inputs:
            results[read] = inputs, read(self, tree)
        result: _Result = results[read][1]
        return result


@dataclass(frozen=True)
class Planned:
    changeset: Changeset
    summary: Summary

    def actions(self) -> Sequence[str]:
        """Its lines in the plan that the user agrees to."""
        return ()

    def advice(self) -> Sequence[Block]:
        """What to do on this machine once it is applied."""
        return ()


class Place(Enum):
    """Where a refresh does the steps again, in this order."""

    FORK = auto()
    BASE = auto()
    MERGE = auto()


@dataclass(frozen=True)
class Redo:
    place: Place
    tip: Snapshot
    """The branch before the merge."""
    changed_on_base: Set[str] = frozenset()
    may_run: bool = False
    """Whether code of the checkout may run."""


class Obstacle(NamedTuple):
    path: str
    reason: str


@dataclass(frozen=True)
class Redone:
    changeset: Changeset
    record: str = ""
    """For the merge's message: what the step must be able to read back."""
    obstacles: Mapping[str, Obstacle] = field(default_factory=dict)
    """What the branch has and cannot be done here, under a name that is the same on any tree."""
    to_run: Sequence[str] = ()
    outputs: Set[str] = frozenset()
    """On the base: its changed files that only this step has changed on the branch, and will write afresh."""


class Step:
    summary_type: ClassVar[type[Summary]]

    def check_config(self, project: Project) -> None:
        """Raises `UsageError` for a setting that does not fit the playbook, before anything changes."""

    def plan(self, context: Context, tree: Snapshot) -> Planned | None:
        """`tree` has the earlier steps' changes. This changes nothing and runs no code of the checkout."""
        return None

    def apply(self, context: Context, planned: Planned) -> None:
        if planned.changeset.paths:
            context.branch.append(replace(planned.changeset, parent=context.branch.start()))

    def summarise(self, context: Context, tip: Snapshot) -> Summary | None:
        """The whole integration up to `tip`, from git alone, so that every clone agrees."""
        raise NotImplementedError

    def local_inputs(self) -> Sequence[str]:
        """What `summarise` reads from this machine's caches. When it changes, the summary is made again."""
        return ()

    def redo(self, context: Context, tree: Snapshot, redo: Redo) -> Redone | None:
        """Does to `tree` what the step did on the branch. By default, its commits merge like people's."""
        return None

    def check(self, project: Project, files: Snapshot, onnx: OnnxCommit) -> Iterator[tuple[str, str]]:
        """Warnings for `integrate check`, each a path and a message."""
        yield from ()

    def problems(self, project: Project, files: Snapshot) -> Iterator[tuple[Location, str]]:
        """What fails `integrate check`."""
        yield from ()


def all_steps() -> dict[str, Step]:
    return {name: module.STEP for name, module in modules("step").items()}


def summary_if_committed(
    name: str, project: Project, branch: IntegrationBranch | None, tip: Snapshot | None = None
) -> Summary | None:
    """For a step that runs alone, so that it lists no work that a later step has settled.

    Reading a summary is slow, and only worth it if its step has a commit on the branch.
    """
    if branch is None or (commit := branch.local_tip()) is None:
        return None
    if not any(own.is_by(name, branch.release) for own in branch.tool_commits(commit)):
        return None
    try:
        state = project.state_of(branch, commit)
        return all_steps()[name].summarise(Context.at(project, state), tip or state.tip)
    except UsageError as error:
        log.warning("What `%s` has settled is not taken into account. %s", name, error.cause)
        return None
