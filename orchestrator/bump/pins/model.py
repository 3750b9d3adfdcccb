"""A pin is one or more values in a project's files that together name an onnx."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from orchestrator.files import Document
from orchestrator.upstream.archives import Format

ONNX_REPOSITORY = "https://github.com/onnx/onnx"
MAX_PINS = 1000
"""For one rule. Finders stop one past it, so that a file full of them is refused quickly."""
_LONGEST_LINE = 4000
_detected = lru_cache(maxsize=1024)(Document.detect)


class Role(StrEnum):
    """What a value stands for. The first four are also the groups of a playbook's pattern."""

    VERSION = "version"
    """As onnx reports it, such as `1.22.0rc1`."""
    RELEASE = "release"
    """A published version, which an untagged commit does not have."""
    COMMIT = "commit"
    REF = "ref"
    """The tag if there is one, else the commit."""
    REQUIREMENT = "requirement"
    ARCHIVE_REF = "archive-ref"
    VCPKG_REF = "vcpkg-ref"
    VCPKG_VERSION = "vcpkg-version"
    PORT_VERSION = "port-version"
    HASH = "hash"
    OPSET = "opset"


@dataclass(frozen=True)
class Source:
    """A file of the project. It is decoded only when needed, since detecting an encoding is slow."""

    path: str
    content: bytes

    @property
    def document(self) -> Document:
        return _detected(self.content)

    @property
    def text(self) -> str:
        return self.document.text

    @property
    def ascii_letters(self) -> bytes:
        """For a quick look in any encoding: in lower case, and without the zeros of UTF-16 and UTF-32."""
        return self.content.replace(b"\0", b"").lower()

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def before_on_line(self, offset: int) -> str:
        return re.split(r"[\r\n]", self.text[max(offset - _LONGEST_LINE, 0) : offset])[-1]

    def after_on_line(self, offset: int) -> str:
        return re.split(r"[\r\n]", self.text[offset : offset + _LONGEST_LINE], maxsplit=1)[0]


@dataclass(frozen=True)
class Slot:
    """One value, at its place in a file."""

    source: Source
    start: int
    end: int
    role: Role
    hash_of: tuple[Format, str] | None = None
    """For a hash: the archive's format, and the algorithm."""

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.line_at(self.start)

    def overlaps(self, other: "Slot") -> bool:
        """Both slots must be in the same file."""
        return self.start < other.end and other.start < self.end


@dataclass(frozen=True)
class Pin:
    slots: tuple[Slot, ...]
    """They move together or not at all. The first is the one to show."""
    repository_url: str = ONNX_REPOSITORY
    stays: str | None = None
    """Why this is not a pin of the project's onnx, though it looks like one."""
    obstacle: str | None = None
    """Why only a person can move it."""
    only_if_current: bool = False

    @property
    def path(self) -> str:
        return self.slots[0].source.path

    @property
    def line(self) -> int:
        return self.slots[0].line

    @property
    def is_cap(self) -> bool:
        return self.slots[0].role is Role.OPSET

    @property
    def hashes(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.hash_of]

    @property
    def identity(self) -> tuple[str, ...]:
        """Equal in two commits if the pin reads the same in both, wherever in the file it has gone."""
        return (self.path, *(slot.text for slot in self.slots))

    def slot(self, role: Role) -> Slot | None:
        return next((slot for slot in self.slots if slot.role is role), None)
