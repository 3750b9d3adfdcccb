"""Carries out a planned bump, wholly or not at all."""

import logging
from pathlib import Path

from orchestrator.bump.model import BumpSummary
from orchestrator.bump.patches import work_trees
from orchestrator.bump.plan import BumpPlan, conflicts_folder
from orchestrator.bump.submodule import follow_pin
from orchestrator.errors import UsageError
from orchestrator.project import Project

log = logging.getLogger(__name__)


def apply_bump(project: Project, plan: BumpPlan) -> BumpSummary:
    """Leaves the integration branch checked out. With nothing to integrate, it starts no branch."""
    home = conflicts_folder(project, plan.branch.release)
    with project.locked():
        plan.branch.require_writable()
        before = _position(project)
        existing = {tree.folder for tree in work_trees.list_work_trees(home)}
        made: list[Path] = []
        try:
            for conflict in plan.conflicts:
                if conflict.draft and conflict.folder not in existing:
                    made.append(conflict.draft.create(home))
            if plan.changeset.paths or plan.brings_onnx or plan.branch.tip():
                plan.branch.append(plan.changeset, generated=not plan.resolved_in)
            follow_pin(project, plan.summary.new.commit, plan.earlier_commits)
        except BaseException:
            if _position(project) == before:
                for folder in made:
                    work_trees.remove(folder)
            else:
                log.warning("It was too late to stop: the whole bump is committed on %s", plan.branch.name)
                follow_pin(project, plan.summary.new.commit, plan.earlier_commits)
            raise
        _tidy(home, plan)
    return plan.summary


def _position(project: Project) -> tuple[str | None, str]:
    return project.repository.current_branch(), project.repository.head()


def _tidy(home: Path, plan: BumpPlan) -> None:
    """Removes the work trees whose content is all on the branch."""
    in_use = {conflict.folder for conflict in plan.conflicts}
    for tree in work_trees.list_work_trees(home):
        if tree.folder in in_use:
            continue
        try:
            is_taken = plan.resolved_in.get(tree.folder.name) == tree.fingerprint or not tree.is_edited
            work = tree.other_work() or (None if is_taken or not tree.files else "your edits")
        except UsageError as error:
            log.warning("%s", error)  # the bump itself is done
            continue
        if work:
            log.info("%s holds %s, so that folder stays until you delete it", tree.folder, work)
        else:
            work_trees.remove(tree.folder)
