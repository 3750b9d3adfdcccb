"""Carries a patch from the onnx that it was written for to another, by a three-way merge of each file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

from orchestrator.bump.patches.applying import Files, Text, apply_hunks, expected_place, try_on
from orchestrator.bump.patches.unified import FileDiff, Hunk, Patch, file_diff, parse, split_lines
from orchestrator.git import Snapshot
from orchestrator.git.snapshot import FILE_MODE
from orchestrator.upstream.scratch import scratch

LABELS = ("new onnx", "old onnx", "the patch")
_CONFLICT = re.compile(rb"(?ms)^<{7} [^\n]*\n(.*?)^\|{7} .*?^={7}\r?\n(.*?)^>{7} [^\n]*\n")


@dataclass(frozen=True)
class Sides:
    """A file in conflict. A side is None where there is no such file."""

    base: bytes | None
    onnx: bytes | None
    patched: bytes | None
    base_commit: str | None = None


@dataclass
class Merge:
    files: dict[str, bytes | None] = field(default_factory=dict)
    """The new onnx with the patch merged in. Files in conflict hold markers."""
    conflicts: dict[str, Sides] = field(default_factory=dict)


def merge(patch: Patch, bases: Iterable[Snapshot], new: Snapshot, *, with_git: bool) -> Merge:
    """Each file is merged from the first of `bases` that its part of the patch fits."""
    result, bases = Merge(), list(bases)
    for diffs in _by_file(patch).values():
        unchanged = try_on(new, diffs, with_git=with_git)
        merged = _three_way_merge(diffs, bases, new)
        if not unchanged.failed and (merged is None or merged.conflicts):
            merged = Merge(dict(unchanged.files))
        merged = merged or _hunk_by_hunk(diffs, new)
        result.files |= merged.files
        result.conflicts |= merged.conflicts
    return result


def write_patch(original: Patch, source: Snapshot, files: Files, *, with_git: bool) -> bytes:
    """The patch that turns `source` into `files`. Parts of the original that still do so keep their bytes."""
    parts, left = [], dict(files)
    before = source.read_many(files)

    def new_diff(path: str) -> bytes:
        entry = source.entries.get(path)
        return file_diff(path, before.get(path), left.pop(path), entry.mode if entry else FILE_MODE)

    for diffs in _by_file(original).values():
        applied = try_on(source, diffs, with_git=with_git)
        if not applied.failed and applied.files.items() <= left.items():
            parts += [diff.raw if diff.raw.endswith(b"\n") else diff.raw + b"\n" for diff in diffs]
            for path in applied.files:
                del left[path]
        else:
            paths = {path for diff in diffs for path in diff.paths}
            parts += [new_diff(path) for path in sorted(paths & left.keys())]
    body = b"".join([*parts, *map(new_diff, sorted(left))])
    # `patch` takes an empty file, but not one that holds only a preamble.
    return original.preamble + body if body else b""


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
            sides = Sides(base.read(old_path), new.read(path), patched, base.commit)
            result.files[path], clean = _merge_file(sides)
            if not clean:
                result.conflicts[path] = sides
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


def count_conflicts(sides: Sides) -> int:
    merged, clean = _merge_file(sides)
    return 0 if clean else len(_CONFLICT.findall(merged or b""))


def _merge_file(sides: Sides) -> tuple[bytes | None, bool]:
    if sides.onnx in (sides.base, sides.patched):
        return sides.patched, True
    if sides.patched == sides.base:
        return sides.onnx, True
    contents = {"onnx": sides.onnx or b"", "base": sides.base or b"", "patched": sides.patched or b""}
    if sides.onnx is None or sides.patched is None:
        return _conflict_block(*contents.values()), False
    with scratch(contents) as place:
        # Showing the base makes git look less hard for changes that both sides made, so try without first.
        plain = place.git("merge-file", "--stdout", *contents)
        if plain.status == 0:
            return plain.output, True
        labels = [word for label in LABELS for word in ("-L", label)]
        shown = place.git("merge-file", "--stdout", "--diff3", *labels, *contents).output
    shown = _CONFLICT.sub(lambda found: found[1] if found[1] == found[2] else found[0], shown)
    return (shown if _CONFLICT.search(shown) else _conflict_block(*contents.values())), False


def _hunk_by_hunk(diffs: Sequence[FileDiff], new: Snapshot) -> Merge:
    """For a patch that fits no known onnx, so that there is no third side to merge from."""
    path = diffs[0].path
    original = new.read(path)
    content, clean = original or b"", True
    for hunk in (hunk for diff in diffs for hunk in diff.hunks):
        if (patched := apply_hunks(content, [hunk])) is not None and hunk.old:
            content = patched
        elif not hunk.new or Text(split_lines(content)).locate(hunk.reversed()) is None:
            content, clean = _with_rejected(content, hunk), False
    if clean and original is not None and all(diff.hunks for diff in diffs):
        return Merge({path: content})
    if clean:
        content = _conflict_block(content, b"", b"")
    return Merge({path: content}, {path: Sides(None, original, content)})


def _with_rejected(content: bytes, hunk: Hunk) -> bytes:
    lines, place = split_lines(content), expected_place(hunk)
    return (
        _with_newline(b"".join(lines[:place]))
        + _conflict_block(b"", b"".join(hunk.old), b"".join(hunk.new))
        + b"".join(lines[place:])
    )


def _conflict_block(onnx: bytes, base: bytes, patched: bytes) -> bytes:
    ours, common, theirs = (label.encode() for label in LABELS)
    layout = b"<<<<<<< %b\n%b||||||| %b\n%b=======\n%b>>>>>>> %b\n"
    return layout % (ours, _with_newline(onnx), common, _with_newline(base), _with_newline(patched), theirs)


def _with_newline(content: bytes) -> bytes:
    return content + b"\n" if content and not content.endswith(b"\n") else content
