"""Where a script or program names a file or folder that onnx has lost."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from orchestrator.bump.removed.model import Kind, Lost, Use
from orchestrator.bump.removed.tree import OnnxTree
from orchestrator.bump.source_file import Language, SourceFile, line_at

# A slash, or the gap between two strings that are joined: `"a", "b"` and `Path(a) / "b"`.
_SEPARATOR = r"""(?:["']?\)?(?:\.parent)?(?:\s*[,+]\s*|[ \t]*/[ \t]*)r?["'][/\\]*|["']?[/\\]+)"""
_SEGMENT = r"(?:\$?\{\{?[^{}\n]{0,60}\}\}?|\$\([\w.]+\)|\$env:|\[0\]|[\w.$%@*-])++"
_PATH = re.compile(rf"(?<![\w.$%@*-]){_SEGMENT}(?:{_SEPARATOR}{_SEGMENT})++")
_PART = re.compile(rf"{_SEPARATOR}|({_SEGMENT})")
_WRAPPED_ARGUMENT = re.compile(r"""\n(?:(?<=\(\n)|(?<=,\n)[ \t]*["'])""")
_ONNX_OR_BACKEND = re.compile(r"onnx(?!runtime)|ONNX|Onnx|backend")
_ASSIGNED = re.compile(r"\s*(?:(?:export|set|ENV|ARG|const|let|var)[\s(\"]+)?\$?(\w+)(?:\s*[=:]|\s+[\"$])")
_ROOT_WORD = r"[_-]?(?:src|source|root|dir|home|path|repo)"
_ROOT_VARIABLE = re.compile(rf"(?:^|[\W_])onnx{_ROOT_WORD}", re.IGNORECASE)
_INTO_ONNX = re.compile(rf"onnx(?<![a-z.]onnx)(?:{_ROOT_WORD}\w*[}})%]?)?{_SEPARATOR}\w".encode())
_PACKAGE_FOLDER = r"(onnx(?:\.[a-z]\w*)*)\.__(?:file|path)__"
_INTO_PACKAGE = [re.compile(start.encode()) for start in (f"backend{_SEPARATOR}test", _PACKAGE_FOLDER)]
_INTO_ONNX_FROM_CPP = re.compile(rb"onnx(?:[/\\]+(?:onnx|backend)\b|-src)")
_DOES_NOT_NEED_IT = re.compile(
    r"\bEXISTS\b|\[ +(?:! +)?-[def] |Test-Path|\bif +(?:not +)?exist\b|\b(?:exists|is_?dir|is_?file)\("
    r"|\brm |Remove-Item|(?i:ignor|exclu)"
)
"""The line asks whether the path is there, deletes it, or keeps a tool away from it."""
_NO_PATH_OF_A_CHECKOUT = re.compile(r"(?:https?:[^\s\"']*|#\s*include\s*[<\"]|__has_include.*)$")
_NAME_IN_A_PATH = re.compile(rb"""[/\\"']([\w.-]++)""")
_LOOK_BACK = 5000
_MIN_DEPTH = 3
"""How many parts of a path must be onnx's, if nothing before them says that it leads into onnx."""


class LostPaths:
    def __init__(self, olds: Sequence[OnnxTree], new: OnnxTree, submodule: str) -> None:
        self._olds, self._new = olds, new
        self._submodule = submodule.split("/")

    def last_with(self, path: str) -> OnnxTree | None:
        """The newest onnx that had the path, if it is gone now."""
        if self._new.source_of(path):
            return None
        return next((old for old in self._olds if old.source_of(path)), None)

    @cached_property
    def _names(self) -> frozenset[bytes]:
        """The last part of each lost path whose folder is still there."""
        lost = set().union(*(old.paths for old in self._olds)) - self._new.paths
        parts = (path.rpartition("/") for path in lost)
        return frozenset(name.encode("utf-8", "replace") for folder, _, name in parts if folder not in lost)

    def uses(self, file: SourceFile) -> Iterator[Use]:
        if not self._may_use(file):
            return
        variables: dict[str, list[str]] = {}
        text = file.code
        for offset, before, written in _paths_in(text, variables):
            parts = self._within_onnx([part for part in _PART.findall(written) if part], variables)
            if parts is None or _NO_PATH_OF_A_CHECKOUT.search(before[-300:]):
                continue
            if lost := self._lost_part_of(parts):
                path = "/".join(parts)
                # A job that looks whether its tests are there skips them, and passes.
                if is_test_data(path) or not _DOES_NOT_NEED_IT.search(_introduction(text, offset, before)):
                    yield Use(lost, line_at(text, offset), member=path)
            elif variable := _ASSIGNED.match(before):
                variables[variable[1]] = parts

    def _may_use(self, file: SourceFile) -> bool:
        """A quick look that errs towards yes."""
        if file.language in (Language.CPP, Language.HEADER):
            # Only `onnx/onnx` or `onnx/backend` tells a path from the name of a header.
            leads_in = _INTO_ONNX_FROM_CPP.search(file.content) is not None
        else:
            lower = file.content.lower()
            leads_in = any(start.search(lower) for start in (_INTO_ONNX, *_INTO_PACKAGE))
        return leads_in and not self._names.isdisjoint(_NAME_IN_A_PATH.findall(file.content))

    def _within_onnx(self, parts: list[str], variables: dict[str, list[str]]) -> list[str] | None:
        """The path from the root of onnx on, or None if it leads elsewhere."""
        for index, part in enumerate(parts):
            rest = parts[index + 1 :]
            variable = re.sub(r"^\$env:|[\W]", "", part)
            if index == 0 and variable in variables:
                return [*variables[variable], *rest]
            if package := re.match(_PACKAGE_FOLDER, part):
                return [*package[1].split("."), *rest]
            if parts[: index + 1][-len(self._submodule) :] == self._submodule:
                return rest
            if rest and _ROOT_VARIABLE.search(part) and self._depth(rest):
                return rest
        for index, part in enumerate(parts):
            if re.match(r"onnx-(?:rel|v?\d|\$)", part):
                return None  # a download of some other version
            # The second is a path in the installed package.
            for path in (parts[index:], ["onnx", *parts[index:]]):
                if path[0] == "onnx" and self._depth(path) >= _MIN_DEPTH + len(path) - len(parts[index:]):
                    return path
        return None

    def _depth(self, parts: list[str]) -> int:
        """How many of the first parts some onnx has."""
        for count in range(len(parts)):
            path = "/".join(parts[: count + 1])
            if not any(path in tree.paths for tree in (self._new, *self._olds)):
                return count
        return len(parts)

    def _lost_part_of(self, parts: list[str]) -> Lost | None:
        for count in range(len(parts)):
            path = "/".join(parts[: count + 1])
            if old := self.last_with(path):
                return Lost(Kind.PATH, path, old.commit, old.source_of(path) or path, is_file=True)
        return None


def _paths_in(text: str, variables: Iterable[str]) -> Iterator[tuple[int, str, str]]:
    """Those that may lead into onnx, each with its offset and the text before it on its line."""
    offset = 0
    for line in _WRAPPED_ARGUMENT.sub(lambda gap: gap[0].replace("\n", " "), text).split("\n"):
        if _ONNX_OR_BACKEND.search(line) or any(variable in line for variable in variables):
            for found in _PATH.finditer(line):
                yield (
                    offset + found.start(),
                    line[max(found.start() - _LOOK_BACK, 0) : found.start()],
                    found[0],
                )
        offset += len(line) + 1


def _introduction(text: str, offset: int, before: str) -> str:
    """The words before a path. For an entry of a list, also the line that opens the list."""
    if re.search(r"\w:?\s", before):
        return before
    indent = len(before) - len(before.lstrip(" -"))
    above = text[max(offset - _LOOK_BACK, 0) : offset - len(before)].splitlines()
    return next((line for line in reversed(above) if line[:indent].strip(" -")), "") + before


def is_test_data(path: str) -> bool:
    return re.search(r"(?:^|/)(?:backend/test|tests?[/_]?data)(?:/|$)", path) is not None
