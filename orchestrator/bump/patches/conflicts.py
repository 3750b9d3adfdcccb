"""A file of onnx in conflict with a patch: what the rules settle, what is left, and each choice's result."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from orchestrator.bump.patches.languages import language_of
from orchestrator.bump.patches.model import Choice, OpenFile, OpenRegion, Settled
from orchestrator.bump.patches.moves import Versions, changed_files, contested_lines, gained_places, places_of
from orchestrator.bump.patches.regions import Change, Parts, Region, Sides, joined, regions_in
from orchestrator.bump.patches.settling import Rules
from orchestrator.cache import digest_of
from orchestrator.git import Snapshot
from orchestrator.redaction import printable
from orchestrator.upstream.commits import UpstreamCommit
from orchestrator.values import Location
from orchestrator.words import clip, shortened

_SHOWN_LINES = 3


@dataclass(frozen=True)
class FileConflict:
    path: str
    sides: Sides
    parts: Parts
    choices: tuple[Choice, ...] = tuple(Choice)
    """Without `both` where the lines cannot be merged, and without `patch` where a hunk has no place."""
    old: Snapshot | None = None
    new: Snapshot | None = None
    """The onnx that the patch was written for, if that is known, and the one that it is merged into."""

    @property
    def regions(self) -> list[Region]:
        return regions_in(self.parts)

    @property
    def marked(self) -> bytes:
        return joined(self.parts, Region.marked)

    @property
    def key(self) -> str:
        sides = [(region.base, region.onnx, region.patched) for region in self.regions]
        return digest_of((self.path, sides))[:10]

    @cached_property
    def _rules(self) -> Rules:
        return Rules(language_of(self.path), self.sides)

    def settle(self) -> tuple["FileConflict", list[Settled]]:
        """The same file with fewer regions, perhaps with none."""
        if Choice.BOTH not in self.choices:
            return self, []
        parts, settled = list(self.parts), []
        for index, part in enumerate(self.parts):
            if isinstance(part, Region) and (found := self._rules.settle(part)) and not self.moved_to(part):
                parts[index] = joined(found.lines, Region.marked)
                settled.append(Settled(path=self.path, line=part.line, rule=found.rule))
        return replace(self, parts=tuple(parts)), settled

    def resolved(self, choice: Choice) -> bytes | None:
        if choice is Choice.PATCH:
            return None if self.sides.patched is None else joined(self.parts, lambda region: region.patched)
        if self.sides.onnx is None:
            return None
        content = (
            joined(self.parts, self._rules.both_sides) if choice is Choice.BOTH else self._with_onnx_sides
        )
        return self._rules.with_includes_for(self.regions, content)

    @cached_property
    def _with_onnx_sides(self) -> bytes:
        return joined(self.parts, lambda region: region.onnx)

    def moved_to(self, region: Region) -> tuple[Location, ...]:
        """Where the new onnx has lines that the patch changes here. The file with most of them is first."""
        language = self._rules.language
        statements = [] if self._is_binary else contested_lines(region, language, self.sides.patched or b"")
        if not statements:
            return ()
        places = [place for statement in statements for place in self._places_in_this_file(statement, region)]
        places += gained_places(statements, self._other_files, language)
        paths = Counter(place.path for place in places).most_common(2)
        return tuple(
            Location(path=path, line=min(place.line for place in places if place.path == path))
            for path, _ in paths
        )

    def _places_in_this_file(self, statement: bytes, region: Region) -> list[Location]:
        """A place does not count if the patch left it alone before, or if another hunk changes it."""
        language = self._rules.language

        def count_outside(content: bytes, inside: Sequence[bytes]) -> int:
            whole, part = (len(places_of(statement, text, language)) for text in (content, b"".join(inside)))
            return whole - part

        merged, patched = self._with_onnx_sides, self.sides.patched or b""
        if count_outside(merged, region.onnx) <= count_outside(patched, region.patched):
            return []
        own_lines = range(region.line, region.line + len(region.onnx))
        lines = [
            line for line in places_of(statement, self.sides.onnx or b"", language) if line not in own_lines
        ]
        return [Location(path=self.path, line=line) for line in lines[:1]]

    @cached_property
    def _other_files(self) -> Versions:
        if self.old is None or self.new is None:
            return {}
        files = changed_files(self._rules.language, self.old, self.new)
        return {path: versions for path, versions in files.items() if path != self.path}

    @property
    def _is_binary(self) -> bool:
        return any(b"\0" in side for side in (self.sides.base, self.sides.onnx, self.sides.patched) if side)

    def described(self, caused_by: tuple[UpstreamCommit, ...]) -> OpenFile:
        regions = [
            OpenRegion(
                line=region.line,
                onnx_diff=self._small_diff(region.by_onnx, self.sides.onnx),
                patch_diff=self._small_diff(region.by_patch, self.sides.patched),
                moved_to=self.moved_to(region),
            )
            for region in self.regions
        ]
        return OpenFile(
            file=self.path, key=self.key, choices=self.choices, regions=tuple(regions), caused_by=caused_by
        )

    def _small_diff(self, change: Change, content: bytes | None) -> tuple[str, ...]:
        if content is None:
            return ("(has no such file)",)
        if self._is_binary:
            return ("(changes a file that is not text)",)
        shown = []
        for sign, lines in (("-", change.removed), ("+", change.added)):
            texts = [printable(line.strip().decode("utf-8", "replace")) for line in lines if line.strip()]
            signed = [f"{sign} {clip(text, 120)}" for text in texts]
            shown += shortened(signed, _SHOWN_LINES, f"{sign} ({{}} more)")
        return tuple(shown) or ("(changes only white space)",)
