"""Settles a region of conflict if both sides' changes can be kept. In any doubt it is left to a person."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

from orchestrator.bump.patches.languages import Language
from orchestrator.bump.patches.model import Rule
from orchestrator.bump.patches.regions import (
    Change,
    Edit,
    Lines,
    Region,
    Sides,
    indent,
    resembles,
    unindented,
)
from orchestrator.bump.patches.unified import split_lines

_INCLUDE = re.compile(rb"\s*(?:#\s*include|import|from)\s")
_LIST_LENGTH = 3
"""A file with so many statements that open alike has a list of them, to which both sides may add."""
_NEARLY_THE_SAME = 0.9


class Settlement(NamedTuple):
    rule: Rule
    lines: Lines


@dataclass(frozen=True)
class Rules:
    """For the regions of one file. Whether lines have moved away is for the caller to find out."""

    language: Language
    sides: Sides

    def settle(self, region: Region) -> Settlement | None:
        base, onnx = self.sides.base, self.sides.onnx
        if base is None or onnx is None or (b"\r\n" in base) != (b"\r\n" in onnx):
            return None
        lines = self._interleaved(region)
        if lines is not None and not self._is_doubtful(region):
            return Settlement(Rule.TAKE_ONNX if lines == region.onnx else Rule.KEEP_BOTH, lines)
        if lines is None and self._onnx_removed_the_same_words(region):
            return Settlement(Rule.TAKE_ONNX, region.onnx)
        return None

    def both_sides(self, region: Region) -> Lines:
        """For a person's choice. Where the edits cannot be combined, onnx's lines come first."""
        lines = self._interleaved(region)
        if lines is not None and not self._wrapped(region.by_patch) & region.by_onnx.deleted:
            return lines
        head = _shared_start(region.base, region.onnx, region.patched)
        tail = _shared_start(*(side[head:][::-1] for side in (region.base, region.onnx, region.patched)))
        return region.onnx[: len(region.onnx) - tail] + region.patched[head:]

    def with_includes_for(self, regions: Iterable[Region], content: bytes) -> bytes:
        """A patch that stops using a header also removes its `#include`. onnx's lines need that back."""
        used = self.language.names(line for region in regions for line in region.onnx)
        needed = (used & self._base_names) - self._patched_names
        if not needed:
            return content
        lines, in_onnx = split_lines(content), split_lines(self.sides.onnx or b"")
        for edit in reversed(Change.between(tuple(lines), tuple(in_onnx)).edits):
            includes = [line for line in edit.lines if _INCLUDE.match(line) and line not in lines]
            lines[edit.start : edit.start] = [
                line for line in includes if self.language.names([line]) & needed
            ]
        return b"".join(lines)

    def _interleaved(self, region: Region) -> Lines | None:
        """The edits of both sides. None if they change the same line in different ways."""
        onnx, patch = region.by_onnx, region.by_patch
        patch_edits = _edits_beyond(patch, onnx)
        for ours, theirs in product(patch_edits, onnx.edits):
            if ours.start < theirs.end and theirs.start < ours.end and (ours.lines or theirs.lines):
                return None
        edits = [_indented_as(edit, patch) for edit in onnx.edits]
        edits += [_indented_as(edit, onnx) for edit in patch_edits]
        lines: list[bytes] = []
        position = 0
        end_of_region = Edit(len(region.base), len(region.base), ())
        for edit in (*sorted(edits, key=self._order), end_of_region):
            for index in range(position, edit.start):
                lines.append(patch.kept[index] if index in patch.reindented else onnx.kept[index])
            lines += edit.lines
            position = max(position, edit.end)
        return tuple(lines)

    def _order(self, edit: Edit) -> tuple[int, ...]:
        """Of two insertions at one place, neither may end up inside a block of the other."""
        first_line = next((line for line in edit.lines if line.strip()), b"")
        return edit.start, edit.end, self.language.nesting(edit.lines), -len(indent(first_line))

    def _is_doubtful(self, region: Region) -> bool:
        """The edits touch different lines, and yet one may depend on what the other changed."""
        onnx, patch = region.by_onnx, region.by_patch
        depths = {self.language.nesting(side) for side in (region.onnx, region.patched)}
        return (
            self.language.nesting(region.base) not in depths  # both sides change the nesting
            or self._may_be_the_same_fix(region)
            or self._undermines(onnx, patch, self._onnx_names)
            or self._undermines(patch, onnx, self._patched_names)
        )

    def _undermines(self, change: Change, other: Change, names_left: set[bytes]) -> bool:
        """Whether one side's change takes away something that the other's relies on."""
        nesting = self.language.nesting
        rewrites = [edit for edit in change.edits if edit.lines and not edit.is_insertion]
        if self._wrapped(other) & change.deleted:
            return True
        if self.language.names(other.added) & (self._base_names - names_left):
            return True
        if self._is_copied(change, other):
            return True
        # The other side's lines would land in another block than the one that they were written for.
        if nesting(change.base[index] for index in sorted(change.deleted)):
            return True
        if any(nesting(edit.lines) != nesting(change.replaced_by(edit)) for edit in rewrites):
            return True
        if self.language.has_free_indentation:
            return False
        return bool(change.reindented) or any(
            indent(edit.lines[0]) != indent(change.base[edit.start]) for edit in rewrites
        )

    def _is_copied(self, change: Change, other: Change) -> bool:
        """The other side adds a copy of a line that this one changes. Which of the two is meant is open."""
        inserted = [line for edit in other.edits if edit.is_insertion for line in edit.lines]
        copies = self._statements(inserted)
        return any(resembles(line, copies, _NEARLY_THE_SAME) for line in self._statements(change.removed))

    def _wrapped(self, change: Change) -> set[int]:
        """The old lines around which a side puts something. One end of that may lie outside the region."""
        insertions = [edit for edit in change.edits if edit.is_insertion]
        if not insertions:
            return set()
        depths = [
            sum(self.language.nesting(edit.lines) for edit in insertions if edit.start <= index)
            for index in range(len(change.base) + 1)
        ]
        outermost = min(0, *depths)
        inside = {index for index, depth in enumerate(depths) if depth > outermost}
        return inside | change.reindented | {*range(insertions[0].start, insertions[-1].start)}

    def _may_be_the_same_fix(self, region: Region) -> bool:
        """If onnx has taken over the patch's change, perhaps in other words, keeping both would repeat it."""
        onnx, patch = region.by_onnx, region.by_patch
        ours = [line for edit in _edits_beyond(patch, onnx) for line in edit.lines]
        theirs = [line for edit in _edits_beyond(onnx, patch) for line in edit.lines]
        if not region.base and self._ends_in_a_comma(ours) and self._ends_in_a_comma(theirs):
            return True  # two new arguments, which may be one, and whose order matters
        if any(self._is_singular(line) and resembles(line, theirs, _NEARLY_THE_SAME) for line in ours):
            return True
        ours, theirs = self._statements(ours), self._statements(theirs)
        if {*ours} & ({*theirs} | self._statements_new_in_onnx):
            return True
        if any(
            self._base_openings[opening] < _LIST_LENGTH
            for opening in {*map(_opening, ours)} & {*map(_opening, theirs)}
        ):
            return True
        our_names, their_names = (self.language.names(map(_operands, side)) for side in (ours, theirs))
        return bool((our_names & their_names) - self._base_names)

    def _ends_in_a_comma(self, lines: Iterable[bytes]) -> bool:
        return self.language.tokens(lines)[-1:] == [b","]

    def _is_singular(self, line: bytes) -> bool:
        """A statement or a comment that neither closes a block nor is one more entry of a list."""
        opening = _opening(line)
        is_listed = self._base_openings[opening] >= _LIST_LENGTH
        return bool(opening) and not is_listed and self.language.nesting([line]) >= 0

    def _statements(self, lines: Iterable[bytes]) -> list[bytes]:
        """The code of each line, except for lines that only close a block."""
        codes = (self.language.code(line).strip() for line in lines)
        return [code for code in codes if re.search(rb"\w", code) and self.language.nesting([code]) >= 0]

    def _onnx_removed_the_same_words(self, region: Region) -> bool:
        """The patch only removes words, onnx has none of them left here, and it has what the patch kept."""
        language, patch = self.language, region.by_patch
        removed: Counter[bytes] = Counter()
        for edit in patch.edits:
            before, after = language.tokens(patch.replaced_by(edit)), language.tokens(edit.lines)
            if not _is_subsequence(after, before):
                return False
            if not after and any(resembles(line, region.by_onnx.added) for line in patch.replaced_by(edit)):
                return False  # onnx may only have renamed what the patch deletes
            removed += Counter(before) - Counter(after)
        words = {token for token in removed if re.match(rb"\w", token)} or {*removed}
        return (
            bool(words)
            and words.isdisjoint(language.tokens(region.onnx))
            and language.names(patch.added) <= language.names(region.onnx)
            and language.nesting(region.onnx) == language.nesting(region.base)
        )

    @cached_property
    def _base_names(self) -> set[bytes]:
        return self.language.names([self.sides.base or b""])

    @cached_property
    def _onnx_names(self) -> set[bytes]:
        return self.language.names([self.sides.onnx or b""])

    @cached_property
    def _patched_names(self) -> set[bytes]:
        return self.language.names([self.sides.patched or b""])

    @cached_property
    def _base_statements(self) -> list[bytes]:
        return self._statements(split_lines(self.sides.base or b""))

    @cached_property
    def _base_openings(self) -> Counter[tuple[bytes, ...]]:
        return Counter(map(_opening, self._base_statements))

    @cached_property
    def _statements_new_in_onnx(self) -> set[bytes]:
        old, new = (split_lines(side or b"") for side in (self.sides.base, self.sides.onnx))
        return {*self._statements({*new} - {*old})} - {*self._base_statements}


def _opening(statement: bytes) -> tuple[bytes, ...]:
    """Its first two words, such as `set` and the variable."""
    return tuple(re.findall(rb"\w[\w./:-]*", statement)[:2])


def _operands(statement: bytes) -> bytes:
    """Without the first word, which is a command, a directive or a type, unless it is an entry of a list."""
    return re.sub(rb"\A\W*+\w[\w:]*+(?!,|\Z)", b"", statement) + b"\n"


def _edits_beyond(change: Change, other: Change) -> list[Edit]:
    """Those that the other side did not make too."""

    def essence(edit: Edit) -> Edit:
        return edit._replace(lines=tuple(map(unindented, edit.lines)))

    shared = {*map(essence, other.edits)}
    return [edit for edit in change.edits if essence(edit) not in shared]


def _indented_as(edit: Edit, other: Change) -> Edit:
    """An edit among lines that the other side has indented anew follows them."""
    around = {edit.start - 1, edit.start} if edit.is_insertion else {edit.start}
    if not around <= other.reindented:
        return edit
    old, new = indent(other.base[edit.start]), indent(other.kept[edit.start])
    lines = [new + line.removeprefix(old) if line.strip() else line for line in edit.lines]
    return edit._replace(lines=tuple(lines))


def _shared_start(*sides: Lines) -> int:
    """How many lines all of them begin with."""
    differing = (index for index, lines in enumerate(zip(*sides, strict=False)) if len({*lines}) > 1)
    return next(differing, min(map(len, sides)))


def _is_subsequence(part: Sequence[bytes], whole: Sequence[bytes]) -> bool:
    rest = iter(whole)
    return all(token in rest for token in part)
