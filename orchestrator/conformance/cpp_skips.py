"""The broken tests of ONNX Runtime's C++ runners, which do not read the filter file."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.conformance.model import Cause, Result
from orchestrator.cpp.comments import blank
from orchestrator.cpp.source import CppFile

_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
# A set in main() until 2023, and then one that GetBrokenTests() makes.
_LIST = re.compile(r"\bbroken_tests\s*=\s*(?:(?P<pointer>std::make_unique)[^;{]{0,200})?\{")
_NEVER_LOADED = re.compile(r"\bimmutable_broken_tests\[\]\s*=\s*\{")
_NAME = re.compile(r'(?:\{|ORT_TSTR\()\s*"([^"\\\n]*)"')
_INDENT = "  "
ATOL_WITHOUT_OVERRIDES = 1e-3


def fails_in_cpp(result: Result, *, has_overrides: bool) -> bool:
    """onnx_test_runner passes over a model that does not load, and has no Python binding to limit it."""
    if (
        result.outcome != "fail"
        or result.local
        or result.stage == "load"
        or result.cause is Cause.ENVIRONMENT
    ):
        return False
    return has_overrides or result.needed_atol is None or result.needed_atol > ATOL_WITHOUT_OVERRIDES


class CppSkips(CppFile):
    """A provider is named as the runner's `-e` names it. None stands for all providers."""

    @property
    def has_list(self) -> bool:
        return self._list is not None

    def listed(self, provider: str | None) -> set[str]:
        """The tests that every build skips: an entry under an `#if` does not count."""
        openings = [
            self._list,
            _NEVER_LOADED.search(self._shape),
            self._block(provider) if provider else None,
        ]
        return {
            f"test_{name[1]}"
            for start in (opening.end() for opening in openings if opening)
            for name in _NAME.finditer(self.code, start, self._closing(start))
            if self.guards_at(name.start()) == self.guards_at(start)
        }

    def insertion(self, reasons: Mapping[str, str], provider: str | None) -> "Insertion | None":
        """At the head of the list, so that no line changes. None if the runner lacks the provider."""
        assert self._list
        entries = [
            f"{{{json.dumps(test.removeprefix('test_'))}, {json.dumps(reason)}}}"
            for test, reason in reasons.items()
        ]
        if provider is None:
            return self._at_head(self._list, [f"{entry}," for entry in entries])
        member = "->" if self._list["pointer"] else "."
        inserts = [f"broken_tests{member}insert({entry});" for entry in entries]
        if block := self._block(provider):
            return self._at_head(block, inserts)
        condition = f'provider_name == "{provider}"' if self._list["pointer"] else f"enable_{provider}"
        if not self._list["pointer"] and not re.search(rf"\b{condition}\b", self._shape):
            return None
        lines = [f"if ({condition}) {{", *(_INDENT + line for line in inserts), "}"]
        indent = self.indentation(self._list.start())
        end = self.line_end(self._shape.find(";", self._closing(self._list.end())))
        return self._insertion(end, ["", *(indent + line for line in lines)])

    @cached_property
    def _shape(self) -> str:
        """The code with its strings emptied, since a reason can hold any bracket."""
        return _STRING.sub(lambda string: blank(string[0]), self.code)

    @cached_property
    def _list(self) -> re.Match[str] | None:
        found = _LIST.search(self._shape)
        return found if found and self._closing(found.end()) < len(self.text) else None

    def _block(self, provider: str) -> re.Match[str] | None:
        if self._list is None:
            return None
        opening = re.compile(rf'\bif \((?:provider_name == "{provider}"|enable_{provider})\)\s*\{{')
        start = self._closing(self._list.end()) + 1
        return opening.search(self.code, start, self._closing(start))

    def _closing(self, start: int) -> int:
        """The offset of the brace that closes the block which `start` is in."""
        depth = 1
        for brace in re.compile(r"[{}]").finditer(self._shape, start):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                return brace.start()
        return len(self.text)

    def _at_head(self, opening: re.Match[str], lines: Sequence[str]) -> "Insertion":
        start, end = opening.end(), self.line_end(opening.end())
        first = len(self.text) - len(self.statements[start:].lstrip())
        has_items = end < first < self._closing(start)
        indent = self.indentation(first) if has_items else self.indentation(opening.start()) + _INDENT
        indented = [indent + line for line in lines]
        return self._insertion(end, indented) if first > end else self._insertion(start, [*indented, indent])

    def _insertion(self, offset: int, lines: Sequence[str]) -> "Insertion":
        return Insertion(self.line_at(offset), self.column(offset), tuple(lines))


@dataclass(frozen=True)
class Insertion:
    """Placed by line and column, so that the file keeps each of its own line ends."""

    line: int
    column: int
    lines: tuple[str, ...]

    def into(self, text: str, newline: str) -> str:
        lines = text.split("\n")
        old = lines[self.line - 1]
        lines[self.line - 1] = newline.join([old[: self.column], *self.lines]) + old[self.column :]
        return "\n".join(lines)
