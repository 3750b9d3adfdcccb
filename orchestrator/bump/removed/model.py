"""What onnx removed, and where the project uses it."""

from enum import StrEnum
from typing import NamedTuple

from orchestrator.cache import digest_of
from orchestrator.redaction import printable
from orchestrator.steps.work import Todo
from orchestrator.upstream.commits import UpstreamCommit
from orchestrator.values import Location, Value
from orchestrator.words import clip, listing


class Kind(StrEnum):
    PATH = "path"
    PYTHON = "python"
    HEADER = "header"
    MACRO = "macro"
    SYMBOL = "symbol"
    CMAKE = "cmake"


class Lost(NamedTuple):
    kind: Kind
    name: str
    old: str
    """The commit of onnx that had it."""
    file: str
    """The file or folder that defined it there."""
    is_file: bool = False
    """What is lost is the file or folder itself, and not a name in it."""


class Use(NamedTuple):
    lost: Lost
    line: int
    unless_defined: tuple[str, ...] = ()
    """It is no use of onnx if the project defines one of these names itself."""
    member: str | None = None
    """What it takes from a lost module or folder."""


_NOUNS = {
    Kind.PATH: "path",
    Kind.PYTHON: "Python name",
    Kind.HEADER: "header",
    Kind.MACRO: "macro",
    Kind.SYMBOL: "C++ name",
    Kind.CMAKE: "CMake name",
}


class Removal(Value):
    kind: Kind
    name: str
    uses: tuple[Location, ...]
    moved_to: str | None = None
    commit: UpstreamCommit | None = None
    """The one that removed it. None if the clone of onnx lacks that history."""
    is_test_data: bool = False

    @property
    def label(self) -> str:
        return f"the {_NOUNS[self.kind]} {self.name}"

    @property
    def fate(self) -> str:
        fate = f"moved to {self.moved_to}" if self.moved_to else "removed"
        if self.commit:
            # In a code span, the number of onnx's pull request does not become a link to the project's.
            subject = clip(printable(self.commit.subject), 80).replace("`", "")
            fate += f" by {self.commit.commit[:10]} `{subject}`"
        return fate

    def todo(self) -> Todo:
        first_lines: dict[str, Location] = {}
        for use in self.uses:
            first_lines.setdefault(use.path, use)
        detail = f"It was {self.fate}. Used in {listing([*map(str, first_lines.values())], 8)}."
        if self.is_test_data:
            detail = f"Jobs that read it may pass with no test run. {detail}"
        return Todo(
            id=f"removed-{self.kind}-{self.name}",
            holds_for=digest_of(sorted(first_lines))[:10],
            title=f"Stop using {self.label}, which onnx no longer has",
            detail=detail,
            command="integrate check" if len(self.uses) > min(len(first_lines), 8) else None,
        )
