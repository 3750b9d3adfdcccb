"""Resolves a patch's conflicts by one word for each file, with no work tree."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from orchestrator.branch import IntegrationBranch, trailers
from orchestrator.branch.commits import RESOLVED_TRAILER
from orchestrator.bump.patches import work_trees
from orchestrator.bump.patches.model import (
    Choice,
    PatchConflict,
    PatchOutcome,
    conflicts_to_decide,
    lost_name_warnings,
    settled_listing,
)
from orchestrator.bump.patches.planning import PatchPlan
from orchestrator.bump.patches.review import with_lost_names
from orchestrator.bump.patches.work_trees import WorkTree
from orchestrator.bump.pinned import Pinned
from orchestrator.bump.plan import conflicts_folder
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.project import Project
from orchestrator.redaction import printable
from orchestrator.words import series

STEP = "patches"
"""Not `bump`, whose commits say which onnx was asked for."""

_TAKEN = {Choice.ONNX: "onnx's side", Choice.PATCH: "the patch's side", Choice.BOTH: "both sides"}


@dataclass(frozen=True)
class ChoicePlan:
    project: Project
    branch: IntegrationBranch
    changeset: Changeset
    warnings: tuple[str, ...] = ()

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Hold it around the commit, under the project's lock. It then removes the outdated work trees."""
        outdated = _untouched_work_trees(self.project, self.branch, self.changeset)
        yield
        for tree in outdated:
            if not tree.other_work():
                work_trees.remove(tree.folder)


def open_conflicts(
    project: Project, branch: IntegrationBranch, tip: Snapshot | None = None
) -> list[PatchConflict]:
    """From git alone. The bump's summary has the same list, as `patch_conflicts`."""
    with project.repository.steady():
        state = project.state_of(branch, tip)
        return conflicts_to_decide(Pinned(project, state).plan_patches(state.tip, state.target).outcomes)


def plan_choices(
    project: Project, branch: IntegrationBranch, choices: Mapping[PatchConflict, Choice], why: str | None
) -> ChoicePlan:
    """Changes nothing. A patch's files that are not decided keep their old hunks, and stay in conflict."""
    for conflict, choice in choices.items():
        if choice not in conflict.choices:
            raise UsageError(
                f"`{choice}` is not possible for {conflict.file} in {conflict.patches[0]}.",
                f"Choose {' or '.join(conflict.choices)}, or resolve it by hand.",
            )
    with project.repository.steady():
        pinned = Pinned(project, project.state_of(branch))
        state = pinned.state
        by_key = {conflict.key: Choice(choice) for conflict, choice in choices.items()}
        plan = pinned.plan_patches(state.tip, state.target, choices=by_key)
        for conflict in choices:
            if conflict.key not in plan.decided:
                raise UsageError(
                    f"{conflict.patches[0]} no longer has that conflict with {conflict.file}.",
                    "Run `integrate decide` to see what is open now.",
                )
        outcomes = with_lost_names(pinned, plan.outcomes, state.tip.with_changes(plan.files), state.target)
        changed = [outcome for outcome in outcomes if outcome.path in plan.files]
        message = _message(choices, why, plan, changed) + trailers(STEP, branch.release, state.pinned.commit)
        resolved = dict.fromkeys(path for paths in plan.decided.values() for path in paths)
        message += "".join(f"{RESOLVED_TRAILER}: {path}\n" for path in resolved)
        changeset = Changeset(state.tip, message, plan.files)
        _untouched_work_trees(project, branch, changeset)
    return ChoicePlan(project, branch, changeset, lost_name_warnings(changed))


def _untouched_work_trees(
    project: Project, branch: IntegrationBranch, changeset: Changeset
) -> list[WorkTree]:
    """Those of the patches that change. Edits in one would no longer reach its patch, so they are refused."""
    patches = {
        (path, work_trees.digest(content))
        for path, content in changeset.parent.read_many(changeset.files).items()
    }
    trees = [
        tree
        for tree in work_trees.list_work_trees(conflicts_folder(project, branch.release))
        if (tree.record.patch_path, tree.record.patch_digest) in patches
    ]
    for tree in trees:
        if tree.is_edited:
            raise UsageError(
                f"{tree.folder} holds your edits for that patch, and a choice would leave them out.",
                "Finish there and run `integrate bump --continue`, or delete that folder and decide again.",
            )
    return trees


def _as_committed(outcome: PatchOutcome, decided: Collection[str]) -> PatchOutcome:
    """Of a patch that stays in conflict, only the decided files are written."""
    if outcome.status != "conflict":
        return outcome
    written = tuple(region for region in outcome.settled if region.path in decided)
    return outcome.model_copy(update={"settled": written})


def _message(
    choices: Mapping[PatchConflict, Choice], why: str | None, plan: PatchPlan, changed: Sequence[PatchOutcome]
) -> str:
    """Up to the trailers."""
    chosen = [
        f"- {conflict.file}: take {_TAKEN[choice]}, in {series(plan.decided[conflict.key])}"
        for conflict, choice in choices.items()
    ]
    files = dict.fromkeys(conflict.file for conflict in choices)
    # On one line that starts with the tool's words, a reason cannot pass for a trailer.
    reason = " ".join(printable(why or "").split())
    paragraphs = [
        f"Resolve the patch conflict in {series([*files], 2)}",
        "\n".join(chosen),
        f"Why: {reason}" if reason else "",
        settled_listing(_as_committed(outcome, files) for outcome in changed),
        *lost_name_warnings(changed),
    ]
    return "".join(f"{paragraph}\n\n" for paragraph in paragraphs if paragraph)
