"""Carries a patch from the onnx that it was written for to another, by a three-way merge of each file."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product

from orchestrator.bump.patches.applying import Files, Text, apply_hunks, expected_place, try_on
from orchestrator.bump.patches.conflicts import FileConflict
from orchestrator.bump.patches.model import Choice, Settled
from orchestrator.bump.patches.regions import (
    Parts,
    Region,
    Sides,
    joined,
    regions_in,
    split_at_markers,
    with_line_numbers,
    with_true_ending,
)
from orchestrator.bump.patches.unified import FileDiff, Hunk, Patch, file_diff, parse, split_lines
from orchestrator.git import Snapshot
from orchestrator.git.trees import FILE_MODE
from orchestrator.upstream.scratch import scratch

_LONG_MARKER = 47
"""So that no line of the file itself, such as the rule below a heading, is taken for a marker."""


@dataclass
class Merge:
    files: dict[str, bytes | None] = field(default_factory=dict)
    """The new onnx with the patch merged in. Files in conflict hold markers."""
    conflicts: dict[str, FileConflict] = field(default_factory=dict)
    settled: list[Settled] = field(default_factory=list)
    paths_by_part: dict[str, list[str]] = field(default_factory=dict)
    """For each file that the patch names, what it is called in `files`. onnx may have renamed it."""


def merge(patch: Patch, bases: Iterable[Snapshot], new: Snapshot, *, with_git: bool) -> Merge:
    """Each file is merged from the first of `bases` that its part of the patch fits."""
    result, bases = Merge(), list(bases)
    for part, diffs in _by_file(patch).items():
        unchanged = try_on(new, diffs, with_git=with_git)
        merged = _three_way_merge(diffs, bases, new)
        if not unchanged.failed and (merged is None or merged.conflicts):
            merged = Merge(dict(unchanged.files))
        merged = merged or _hunk_by_hunk(diffs, new)
        result.files |= merged.files
        result.paths_by_part[part] = [*merged.files]
        for path, conflict in merged.conflicts.items():
            left, settled = conflict.settle()
            result.files[path] = left.marked
            result.settled += settled
            if left.regions:
                result.conflicts[path] = left
    return result


def write_patch(original: Patch, source: Snapshot, files: Files, *, with_git: bool) -> bytes:
    """The patch that turns `source` into `files`. Parts of the original that still do so keep their bytes."""
    parts: list[bytes] = []
    left = dict(files)
    before = source.read_many(files)

    def new_diff(path: str) -> bytes:
        entry = source.entries.get(path)
        return file_diff(path, before.get(path), left.pop(path), entry.mode if entry else FILE_MODE)

    for diffs in _by_file(original).values():
        applied = try_on(source, diffs, with_git=with_git)
        if not applied.failed and applied.files.items() <= left.items():
            parts += map(_raw, diffs)
            for path in applied.files:
                del left[path]
        else:
            paths = {path for diff in diffs for path in diff.paths}
            parts += [new_diff(path) for path in sorted(paths & left.keys())]
    body = b"".join([*parts, *map(new_diff, sorted(left))])
    # `patch` takes an empty file, but not one that holds only a preamble.
    return original.preamble + body if body else b""


def write_decided_parts(
    original: Patch, source: Snapshot, merged: Merge, decided: Collection[str], *, with_git: bool
) -> bytes:
    """New hunks for the `decided` files alone. The next merge finds the right onnx for each file again."""
    parts: list[bytes] = []
    for part, diffs in _by_file(original).items():
        paths = merged.paths_by_part[part]
        if {*paths}.isdisjoint(decided) or {*paths} & merged.conflicts.keys():
            parts += map(_raw, diffs)
        else:
            files = {path: merged.files[path] for path in paths}
            parts.append(write_patch(Patch(b"", tuple(diffs)), source, files, with_git=with_git))
    return original.preamble + b"".join(parts)


def _raw(diff: FileDiff) -> bytes:
    return diff.raw if diff.raw.endswith(b"\n") else diff.raw + b"\n"


def _by_file(patch: Patch) -> Mapping[str, list[FileDiff]]:
    """A patch that was pasted together can change one file twice."""
    groups: dict[str, list[FileDiff]] = {}
    for diff in patch.diffs:
        groups.setdefault(diff.path, []).append(diff)
    return groups


def _three_way_merge(diffs: Sequence[FileDiff], bases: Sequence[Snapshot], new: Snapshot) -> Merge | None:
    # A patch that was saved with CRLF applies nowhere, so it is also tried with LF.
    with_lf = parse(b"".join(diff.raw for diff in diffs).replace(b"\r\n", b"\n")).diffs
    for form, base in product((diffs, with_lf), bases):
        applied = try_on(base, form)
        if applied.failed:
            continue
        result = Merge()
        for old_path, patched in applied.files.items():
            path = _renamed_path(old_path, base, new)
            sides = Sides(base.read(old_path), new.read(path), patched)
            parts = merge_file(sides)
            result.files[path] = joined(parts, Region.marked) if parts else None
            if regions_in(parts):
                choices = tuple(Choice) if _has_lines_to_merge(sides) else (Choice.ONNX, Choice.PATCH)
                parts = with_line_numbers(parts, sides.onnx or b"")
                result.conflicts[path] = FileConflict(path, sides, parts, choices, base, new)
        return result
    return None


def _renamed_path(path: str, base: Snapshot, new: Snapshot) -> str:
    """The file's new name, if onnx has moved it."""
    if new.exists(path) or not base.exists(path):
        return path
    listing = new.repository.attempt(
        "diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", base.commit, new.commit
    ).text.split("\0")
    return dict(zip(listing[1::3], listing[2::3], strict=True)).get(path, path)


@lru_cache(maxsize=64)  # the copies of a patch, and a replay, ask for the same merges
def merge_file(sides: Sides) -> Parts:
    """No parts at all stand for a file that is deleted."""
    if sides.onnx in (sides.base, sides.patched):
        return () if sides.patched is None else (sides.patched,)
    if sides.patched == sides.base:
        return () if sides.onnx is None else (sides.onnx,)
    whole = (Region.of(sides.base, sides.onnx, sides.patched),)
    if not _has_lines_to_merge(sides):
        return whole
    contents = {"onnx": sides.onnx or b"", "base": sides.base or b"", "patched": sides.patched or b""}
    with scratch(contents) as place:
        # Showing the base makes git look less hard for changes that both sides made, so try without first.
        plain = place.git("merge-file", "--stdout", *contents)
        if plain.status == 0:
            return (plain.output,)
        shown = place.git("merge-file", "--stdout", "--diff3", f"--marker-size={_LONG_MARKER}", *contents)
    parts = split_at_markers(shown.output, _LONG_MARKER)
    return with_true_ending(parts, sides) if regions_in(parts) else whole


def _has_lines_to_merge(sides: Sides) -> bool:
    if sides.onnx is None or sides.patched is None:
        return False
    return not any(b"\0" in side for side in (sides.base or b"", sides.onnx, sides.patched))


def _hunk_by_hunk(diffs: Sequence[FileDiff], new: Snapshot) -> Merge:
    """For a patch that fits no known onnx, so that there is no third side to merge from."""
    path = diffs[0].path
    original = new.read(path)
    content, rejected = original or b"", []
    for hunk in (hunk for diff in diffs for hunk in diff.hunks):
        if (patched := apply_hunks(content, [hunk])) is not None and hunk.old:
            content = patched
        elif not hunk.new or Text(split_lines(content)).locate(hunk.reversed()) is None:
            rejected.append(hunk)
    if not rejected and original is not None and all(diff.hunks for diff in diffs):
        return Merge({path: content})
    parts = _with_rejected(content, rejected) if rejected else (Region.of(None, content, None),)
    sides = Sides(None, original, joined(parts, Region.marked))
    conflict = FileConflict(path, sides, with_line_numbers(parts, original or b""), (Choice.ONNX,))
    return Merge({path: conflict.marked}, {path: conflict})


def _with_rejected(content: bytes, hunks: Sequence[Hunk]) -> Parts:
    """Each stands at the line that it names."""
    parts: list[bytes | Region] = [*split_lines(content)]
    for hunk in sorted(hunks, key=expected_place, reverse=True):
        parts.insert(max(expected_place(hunk), 0), Region(tuple(hunk.old), (), tuple(hunk.new)))
    return tuple(parts)
