"""Generates the files again in a refresh, and tells which of them hold nothing of a person's."""

import re
from collections.abc import Set

from orchestrator.branch import REFRESH, IntegrationBranch
from orchestrator.generate.plan import STEP, contents_of, drafts_of, receipts, still_to_run
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.git.merging import changed_paths
from orchestrator.steps.protocol import Context, Redo, Redone

_RECORD = "Regenerated: "


def written_on(branch: IntegrationBranch, tip: Snapshot) -> set[str]:
    written = set()
    for commit in branch.tool_commits(tip.commit):
        if commit.is_by(STEP, branch.release):
            written |= changed_paths(tip.repository, commit.id)
        elif commit.is_by(REFRESH, branch.release):
            written.update(re.findall(rf"^{_RECORD}(.*\S)", commit.message, re.MULTILINE))
    return written


def redo_generate(context: Context, tree: Snapshot, redo: Redo) -> Redone | None:
    """Before the merge only the files that a person has edited too, so that those edits can be told apart."""
    written = written_on(context.branch, redo.tip)
    shared = set() if redo.is_merged else _edited(context.branch, redo.tip, written)
    if not (written if redo.is_merged else shared):
        return None
    files = drafts_of(context.project, tree, may_run=redo.may_run)
    contents = contents_of(files)
    if not redo.is_merged:
        return Redone(Changeset(tree, files={path: contents[path] for path in shared & contents.keys()}))
    record = "".join(f"{_RECORD}{path}\n" for path in contents) + receipts(files)
    return Redone(Changeset(tree, files=contents), record.strip(), to_run=still_to_run(files))


def tools_alone(context: Context, tip: Snapshot, among: Set[str]) -> set[str]:
    paths = written_on(context.branch, tip) & among
    paths -= _edited(context.branch, tip, paths)
    # An amended commit keeps its trailer, so only generating again shows a person's edit in it.
    for commit in context.branch.tool_commits(tip.commit):
        if commit.is_by(STEP, context.branch.release) and (
            own := paths & changed_paths(tip.repository, commit.id)
        ):
            saved = Snapshot(tip.repository, commit.id).read_many(own)
            files = drafts_of(context.project, Snapshot(tip.repository, f"{commit.id}^"))
            paths -= own - {it.path for it in files if it.draft.to_run or it.content == saved.get(it.path)}
    return paths


def _edited(branch: IntegrationBranch, tip: Snapshot, paths: Set[str]) -> set[str]:
    """In a person's commit, or in a person's merge that took neither side as it was."""
    if not paths:
        return set()
    own = {commit.id for commit in branch.tool_commits(tip.commit)}
    merges = tip.repository.run(
        "rev-list", "--merges", f"{branch.fork_point(tip.commit)}..{tip.commit}", "--"
    )
    commits = [*branch.peoples_commits(tip.commit, *paths), *(it for it in merges.split() if it not in own)]
    return {path for commit in commits for path in changed_paths(tip.repository, "-c", commit) & paths}
