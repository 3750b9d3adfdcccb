"""Generates the files again in a refresh, and tells which of them no person has edited."""

from collections.abc import Set

from orchestrator.branch import REFRESH, IntegrationBranch
from orchestrator.generate.plan import STEP, contents_of, drafts_of, receipts, still_to_run
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.git.merging import changed_paths
from orchestrator.steps.protocol import Context, Place, Redo, Redone

_RECORD = "Regenerated"
"""Starts a line that names a file, in the message of a refresh."""


def written_on(branch: IntegrationBranch, tip: Snapshot) -> set[str]:
    written = set()
    for commit in branch.tool_commits(tip.commit):
        if commit.is_by(STEP, branch.release):
            written |= changed_paths(tip.repository, commit.id)
        elif commit.is_by(REFRESH, branch.release):
            written.update(commit.values(_RECORD))
    return written


def redo_generate(context: Context, tree: Snapshot, redo: Redo) -> Redone | None:
    written = written_on(context.branch, redo.tip)
    if not written:
        return None
    if redo.place is Place.MERGE:
        files = drafts_of(context.project, tree, may_run=redo.may_run)
        contents = contents_of(files)
        record = "".join(f"{_RECORD}: {path}\n" for path in contents) + receipts(files)
        return Redone(Changeset(tree, files=contents), record.strip(), to_run=still_to_run(files))
    # Before the merge, write only the files that a person has edited too, so that those edits stand out.
    edited = _edited(context.branch, redo.tip, written)
    contents = contents_of(drafts_of(context.project, tree)) if edited else {}
    changeset = Changeset(tree, files={path: contents[path] for path in edited & contents.keys()})
    if redo.place is Place.FORK:
        return Redone(changeset)
    outputs = _without_amended(context, redo.tip, (written & redo.changed_on_base) - edited)
    return Redone(changeset, outputs=outputs)


def _without_amended(context: Context, tip: Snapshot, paths: set[str]) -> set[str]:
    """An amended commit keeps its trailer, so only generating again shows a person's edit in it."""
    for commit in context.branch.tool_commits(tip.commit):
        if not commit.is_by(STEP, context.branch.release):
            continue
        if own := paths & changed_paths(tip.repository, commit.id):
            saved = Snapshot(tip.repository, commit.id).read_many(own)
            files = drafts_of(context.project, Snapshot(tip.repository, f"{commit.id}^"))
            unamended = {
                file.path for file in files if file.draft.to_run or file.content == saved.get(file.path)
            }
            paths -= own - unamended
    return paths


def _edited(branch: IntegrationBranch, tip: Snapshot, paths: Set[str]) -> set[str]:
    """The paths that a person edited, in a commit or while resolving a merge."""
    if not paths:
        return set()
    commits = [*branch.peoples_commits(tip.commit, *paths), *branch.peoples_merges(tip.commit)]
    return {path for commit in commits for path in changed_paths(tip.repository, "-c", commit) & paths}
