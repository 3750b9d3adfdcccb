"""Finds the onnx commits that brought a patch into conflict."""

from collections.abc import Iterable
from dataclasses import replace

from orchestrator.bump.patches.conflicts import FileConflict
from orchestrator.bump.patches.rebasing import merge_file
from orchestrator.bump.patches.regions import Region, regions_in
from orchestrator.git import GitError, Snapshot
from orchestrator.upstream.commits import UpstreamCommit, edits


def conflict_causes(conflict: FileConflict, onnx: Snapshot) -> tuple[UpstreamCommit, ...]:
    """Of the regions that are still open. Empty if the clone lacks the history."""
    try:
        return tuple(_causes(conflict, onnx))
    except GitError:
        return ()


def _causes(conflict: FileConflict, onnx: Snapshot) -> list[UpstreamCommit]:
    """Many commits touch a build file. The merge is redone at each, to see which added a conflict."""
    if conflict.old is None:
        return []
    path = conflict.path
    history = edits(onnx.repository, [onnx.commit, f"^{conflict.old.commit}"], [path])[::-1]
    history = [edit for edit in history if path in edit.changes]
    ids = {id_ for edit in history for id_ in edit.changes[path] if id_}
    contents = onnx.repository.objects.read(ids)
    if len(contents) < len(ids) or any(edit.is_cut_off for edit in history):
        return []
    open_lines = _patched_lines(conflict.regions)
    counts = {}
    for id_ in (None, *ids):
        regions = regions_in(merge_file(replace(conflict.sides, onnx=contents.get(id_ or ""))))
        counts[id_] = sum(not open_lines or bool(open_lines & _patched_lines([region])) for region in regions)
    causes: list[UpstreamCommit] = []
    for edit in history:
        before, after = (counts[id_] for id_ in edit.changes[path])
        if after > before:
            causes.append(edit.commit)
        elif after == 0:
            causes.clear()
    return causes


def _patched_lines(regions: Iterable[Region]) -> set[bytes]:
    """What the patch removes or adds, by which a region is known again at another commit of onnx."""
    return {line for region in regions for line in {*region.base} ^ {*region.patched} if line.strip()}
