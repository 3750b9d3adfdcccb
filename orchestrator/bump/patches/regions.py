"""A merged file as clean text and regions of conflict, and what each side did in a region."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from orchestrator.bump.patches.unified import split_lines

Lines = tuple[bytes, ...]

_SIMILAR = 0.7
_LONG_REGION = 500


@dataclass(frozen=True)
class Sides:
    """A file in conflict. A side is None where there is no such file."""

    base: bytes | None
    onnx: bytes | None
    patched: bytes | None


class Edit(NamedTuple):
    """Puts `lines` in the place of the old lines from `start` up to `end`."""

    start: int
    end: int
    lines: Lines

    @property
    def is_insertion(self) -> bool:
        return self.start == self.end


@dataclass(frozen=True)
class Change:
    """What one side made of a region's old lines. A line that is only indented anew counts as kept."""

    base: Lines
    edits: tuple[Edit, ...]
    kept: dict[int, bytes]
    """By the index of the old line."""

    @classmethod
    def between(cls, base: Lines, lines: Lines) -> "Change":
        old, new = [*map(unindented, base)], [*map(unindented, lines)]
        # Matching lines that repeat takes minutes in a whole file. Without them the edits only get wider.
        matcher = SequenceMatcher(None, old, new, autojunk=len(new) > _LONG_REGION)
        edits, kept = [], dict[int, bytes]()
        for kind, start, end, new_start, new_end in matcher.get_opcodes():
            if kind == "equal":
                kept.update(enumerate(lines[new_start:new_end], start))
            else:
                edits.append(Edit(start, end, lines[new_start:new_end]))
        return cls(base, tuple(edits), kept)

    def replaced_by(self, edit: Edit) -> Lines:
        return self.base[edit.start : edit.end]

    @property
    def removed(self) -> list[bytes]:
        return [line for edit in self.edits for line in self.replaced_by(edit)]

    @property
    def added(self) -> list[bytes]:
        return [line for edit in self.edits for line in edit.lines]

    @cached_property
    def deleted(self) -> set[int]:
        """The old lines that are gone, and not just reworded."""
        return {
            index
            for edit in self.edits
            for index in range(edit.start, edit.end)
            if self.base[index].strip() and not resembles(self.base[index], edit.lines)
        }

    @cached_property
    def reindented(self) -> set[int]:
        return {index for index, line in self.kept.items() if indent(line) != indent(self.base[index])}


@dataclass(frozen=True)
class Region:
    base: Lines
    onnx: Lines
    patched: Lines
    line: int = 1
    """Where it starts in the new onnx."""

    @classmethod
    def of(cls, base: bytes | None, onnx: bytes | None, patched: bytes | None) -> "Region":
        base_lines, onnx_lines, patched_lines = (split_lines(side or b"") for side in (base, onnx, patched))
        return cls(tuple(base_lines), tuple(onnx_lines), tuple(patched_lines))

    @cached_property
    def by_onnx(self) -> Change:
        return Change.between(self.base, self.onnx)

    @cached_property
    def by_patch(self) -> Change:
        return Change.between(self.base, self.patched)

    def marked(self) -> Lines:
        """Between conflict markers."""
        is_crlf = any(line.endswith(b"\r\n") for line in self.onnx or self.base)
        end = b"\r\n" if is_crlf else b"\n"
        return (
            b"<<<<<<< new onnx" + end, *self.onnx,
            b"||||||| old onnx" + end, *self.base,
            b"=======" + end, *self.patched,
            b">>>>>>> the patch" + end,
        )  # fmt: skip


Parts = tuple[bytes | Region, ...]


def indent(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def unindented(line: bytes) -> bytes:
    return line.lstrip(b" \t").removesuffix(b"\n")


def resembles(line: bytes, others: Iterable[bytes], likeness: float = _SIMILAR) -> bool:
    matcher = SequenceMatcher(None, b"", line.strip(), autojunk=False)
    for other in others:
        matcher.set_seq1(other.strip())
        if matcher.quick_ratio() >= likeness and matcher.ratio() >= likeness:
            return True
    return False


def regions_in(parts: Parts) -> list[Region]:
    return [part for part in parts if isinstance(part, Region)]


def split_at_markers(marked: bytes, size: int) -> Parts:
    """Reads the markers of `git merge-file --diff3`, which are `size` characters long."""
    layout = rb"(?ms)^<{%d} [^\n]*\n(.*?)^\|{%d} [^\n]*\n(.*?)^={%d}\r?\n(.*?)^>{%d} [^\n]*\n" % ((size,) * 4)
    pieces = re.split(layout, marked)
    parts: list[bytes | Region] = [pieces[0]]
    for start in range(1, len(pieces), 4):
        onnx, base, patched, after = pieces[start : start + 4]
        parts += [onnx if onnx == patched else Region.of(base, onnx, patched), after]
    return tuple(part for part in parts if part)


def with_true_ending(parts: Parts, sides: Sides) -> Parts:
    """git ends the line before a marker, even if it is the file's last and had no line end."""
    if not parts or not isinstance(last := parts[-1], Region):
        return parts

    def as_in(content: bytes | None, lines: Lines) -> bytes:
        text = b"".join(lines)
        return text if (content or b"").endswith(b"\n") else re.sub(rb"\r?\n\Z", b"", text)

    ending = Region.of(
        as_in(sides.base, last.base), as_in(sides.onnx, last.onnx), as_in(sides.patched, last.patched)
    )
    return (*parts[:-1], ending)


def joined(parts: Parts, lines_for: Callable[[Region], Sequence[bytes]]) -> bytes:
    pieces: list[bytes] = []
    for part in parts:
        pieces += lines_for(part) if isinstance(part, Region) else [part]
    pieces = [piece for piece in pieces if piece]
    end = b"\r\n" if any(piece.endswith(b"\r\n") for piece in pieces) else b"\n"
    ended = [piece if piece.endswith(b"\n") else piece + end for piece in pieces[:-1]]
    return b"".join(ended + pieces[-1:])


def with_line_numbers(parts: Parts, onnx: bytes) -> Parts:
    """The clean text has the patch's other hunks in it, so its lines cannot just be counted."""
    merged = split_lines(joined(parts, lambda region: region.onnx))
    blocks = SequenceMatcher(None, merged, split_lines(onnx)).get_matching_blocks()
    numbered: list[bytes | Region] = []
    position = 0
    for part in parts:
        if isinstance(part, Region):
            block = next((match for match in blocks if position < match.a + match.size), blocks[-1])
            numbered.append(replace(part, line=block.b + max(position - block.a, 0) + 1))
            position += len(part.onnx)
        else:
            numbered.append(part)
            position += part.count(b"\n")
    return tuple(numbered)
