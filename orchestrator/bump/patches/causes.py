"""Finds the onnx commits that brought a patch into conflict."""

from contextlib import suppress
from dataclasses import replace

from orchestrator.bump.patches.rebasing import Merge, Sides, count_conflicts
from orchestrator.git import GitError, Snapshot
from orchestrator.upstream.commits import UpstreamCommit, edits


def conflict_causes(merged: Merge, onnx: Snapshot) -> tuple[UpstreamCommit, ...]:
    """Empty if the clone lacks the history."""
    causes: list[UpstreamCommit] = []
    for path, sides in merged.conflicts.items():
        with suppress(GitError):
            causes += _causes_in(path, sides, onnx)
    return tuple(dict.fromkeys(causes))


def _causes_in(path: str, sides: Sides, onnx: Snapshot) -> list[UpstreamCommit]:
    """Many commits touch a build file. The merge is redone at each, to see which added a conflict."""
    if sides.base_commit is None:
        return []
    history = edits(onnx.repository, [onnx.commit, f"^{sides.base_commit}"], [path])[::-1]
    history = [edit for edit in history if path in edit.changes]
    ids = {id_ for edit in history for id_ in edit.changes[path] if id_}
    contents = onnx.repository.read_objects(ids)
    if len(contents) < len(ids) or any(edit.is_cut_off for edit in history):
        return []
    counts = {id_: count_conflicts(replace(sides, onnx=contents.get(id_ or ""))) for id_ in (None, *ids)}
    causes: list[UpstreamCommit] = []
    for edit in history:
        before, after = (counts[id_] for id_ in edit.changes[path])
        if after > before:
            causes.append(edit.commit)
        elif after == 0:
            causes.clear()
    return causes
