"""Plans the commit that merges the base branch in.

The steps are done again twice: where the branch left the base, and on the base as it is now. What the
branch has beyond the first result is people's work, and only that is merged into the second.
"""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from orchestrator.branch import REFRESH, IntegrationBranch, trailers
from orchestrator.branch.merged import Stage, merge_state
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.git.merging import Merge, changed_paths, merge_trees, scratch_commit
from orchestrator.project import Project
from orchestrator.refresh.compare import base_commit, plain_merge
from orchestrator.steps.protocol import Context, Obstacle, Place, Redo, Redone, all_steps
from orchestrator.words import counted, listing, shortened

_LISTED_FILES = 50


@dataclass(frozen=True)
class RefreshPlan:
    branch: IntegrationBranch
    tip: str
    base: str
    behind: int = 0
    changeset: Changeset | None = None
    """None if the branch has all of the base."""
    conflicts: Mapping[str, str] = field(default_factory=dict)
    """What is left to a person, by path, with the reason. Nothing is committed then."""
    unmerged: Sequence[str] = ()
    """The index entries of those files."""
    settled: Sequence[str] = ()
    """The files in which git alone finds a conflict, and that need no person."""
    updated: Sequence[str] = ()
    """The others in which the steps change what git alone would give."""
    to_run: Sequence[str] = ()
    ref: str = ""
    """The onnx ref under which the integration carries on."""

    def actions(self) -> Sequence[str]:
        name = self.branch.base
        if self.conflicts:
            return [f"Leave {name} unmerged, since a person must resolve {listing([*self.conflicts], 3)}."]
        settling = f", and settle the conflicts in {listing(self.settled, 3)}" if self.settled else ""
        return [
            f"Merge {counted(self.behind, 'commit')} of {name}{settling}.",
            *(f"Run {what} for the merge." for what in self.to_run),
        ]

    def apply(self) -> str | None:
        return self.branch.append(self.changeset) if self.changeset and not self.conflicts else None


def plan_refresh(project: Project, branch: IntegrationBranch, *, may_run: bool = False) -> RefreshPlan:
    """Moves no ref. Only with `may_run` does it run a generator of the checkout."""
    repository, tip, base = project.repository, branch.start(), base_commit(project, branch)
    plan = RefreshPlan(branch, tip.commit, base, branch.commits_behind(tip.commit, base))
    if not plan.behind:
        return plan
    state = project.state_of(branch, tip)
    if (
        repository.is_ancestor(tip.commit, base)
        and merge_state(state, base, None).stage is not Stage.REVERTED
    ):
        raise UsageError(f"{branch.name} is merged into {branch.base} already.", "It can be deleted.")
    plain = plain_merge(project, tip.commit, base)
    context = Context.at(project, state)
    fork = repository.merge_base(tip.commit, base) or base

    before = _redo_steps(context, fork, Redo(Place.FORK, tip))
    after = _redo_steps(context, base, Redo(Place.BASE, tip, changed_paths(repository, fork, base)))
    merged = merge_trees(repository, before.changeset.write_tree(), tip.commit, after.changeset.write_tree())
    outputs = dict.fromkeys(after.outputs) | Snapshot(repository, base).read_many(after.outputs)
    obstacles = [obstacle for key, obstacle in after.obstacles.items() if key not in before.obstacles]
    records = after.record
    if (obstacles or merged.conflicts.keys() - outputs.keys()) and plain.conflicts.keys() <= outputs.keys():
        merged, obstacles, records = plain, [], ""  # a person is never asked for what git can do
    unmerged = {path: lines for path, lines in merged.conflicts.items() if path not in outputs}

    tree = Changeset(Snapshot(repository, merged.tree), files=outputs).write_tree()
    commit = scratch_commit(repository, tree, tip.commit, base)
    last = Redone(Changeset(Snapshot(repository, commit)))
    if not unmerged and not obstacles:
        last = _redo_steps(context, commit, Redo(Place.MERGE, tip, may_run=may_run), pinned_at=base)
    conflicts = _conflicts(branch, unmerged, [*obstacles, *last.obstacles.values()])
    settled, updated = _differences(plain, last.changeset, conflicts)
    plan = replace(plan, conflicts=conflicts, settled=settled, updated=updated)
    message = _message(plan, context, [records, last.record])
    return replace(
        plan,
        changeset=replace(last.changeset, message=message, merges=(tip.commit, base)),
        to_run=last.to_run,
        ref=context.new.ref,
        unmerged=[line for lines in unmerged.values() for line in lines],
    )


def _redo_steps(context: Context, commit: str, redo: Redo, pinned_at: str | None = None) -> Redone:
    """Each on top of those before it. The onnx that they come from is that of `pinned_at`, or `commit`."""
    project, start = context.project, Snapshot(context.project.repository, commit)
    context = replace(context, old=project.state_of(context.branch, pinned_at or commit).old)
    whole = Redone(Changeset(start))
    for step in all_steps().values():
        so_far = whole.changeset
        if done := step.redo(context, so_far.result, redo):
            files, gitlinks = done.changeset.files, done.changeset.gitlinks
            whole = Redone(
                Changeset(start, "", {**so_far.files, **files}, {**so_far.gitlinks, **gitlinks}),
                "\n\n".join(filter(None, (whole.record, done.record))),
                {**whole.obstacles, **done.obstacles},
                (*whole.to_run, *done.to_run),
                whole.outputs | done.outputs,
            )
    return whole


def _conflicts(
    branch: IntegrationBranch, unmerged: Mapping[str, object], obstacles: Sequence[Obstacle]
) -> dict[str, str]:
    conflicts = dict.fromkeys(unmerged, f"a person's change conflicts with {branch.base}")
    conflicts |= {obstacle.path: obstacle.reason for obstacle in obstacles}
    return dict(sorted(conflicts.items()))


def _differences(
    plain: Merge, result: Changeset, conflicts: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    differing = changed_paths(result.parent.repository, plain.tree, result.write_tree())
    settled = sorted(plain.conflicts.keys() - conflicts.keys())
    return settled, sorted(differing - plain.conflicts.keys() - conflicts.keys())


def _message(plan: RefreshPlan, context: Context, records: Sequence[str]) -> str:
    branch = plan.branch

    def files(heading: str, paths: Sequence[str]) -> str:
        lines = [f"- {path}" for path in shortened(paths, _LISTED_FILES)]
        return "\n".join([heading, *lines]) if lines else ""

    paragraphs = [
        f"Merge {branch.base} into {branch.name}",
        textwrap.fill(f"Take in {counted(plan.behind, 'commit')}, up to {plan.base[:10]}.", 72),
        files("Conflicts settled by making the tool's changes again:", plan.settled),
        files(f"Brought in line with ONNX {context.new.version}:", plan.updated),
        *records,
        # With a person's resolutions in it, the commit is theirs.
        "" if plan.conflicts else trailers(REFRESH, branch.release, context.new.commit),
    ]
    return "\n\n".join(filter(None, paragraphs))
