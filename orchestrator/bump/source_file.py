"""A file of code or a script in any language: its text, its words, and its code without comments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property

from orchestrator.cpp.comments import blank, blank_comments
from orchestrator.files import Document

_FEW_WORDS = 20
# A search is quickest if it starts with one fixed and rare letter.
_NAMES_OF_ONNX = (re.compile(rb"x(?<=nnx)(?![Rr]untime)"), re.compile(rb"X(?<=ONNX)(?!RUNTIME)"))
_ONLY_WORDS = bytes(byte if bytes([byte]).isalnum() or byte == ord("_") else ord(" ") for byte in range(256))


class Language(StrEnum):
    PYTHON = "python"
    HEADER = "header"
    CPP = "cpp"
    CMAKE = "cmake"
    PATCH = "patch"
    SCRIPT = "script"
    """Shell, YAML and others whose comments start with `#`."""
    BATCH = "batch"
    XML = "xml"
    OTHER = "other"
    """C#, Java, TypeScript and others whose comments are those of C++."""


_SUFFIXES = {
    Language.PYTHON: "py pyi",
    Language.HEADER: "h hh hpp hxx cuh inc inl def",
    Language.CPP: "c cc cpp cxx cu m mm",
    Language.CMAKE: "cmake",
    Language.PATCH: "patch diff",
    Language.SCRIPT: "sh bash ps1 psm1 yml yaml toml cfg ini mk bzl bazel rb pl",
    Language.BATCH: "bat cmd",
    Language.XML: "xml csproj vcxproj proj props targets nuspec",
    Language.OTHER: "cs java kt kts gradle groovy js mjs cjs ts tsx rs go swift td proto",
}
_BY_SUFFIX = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_SCRIPT_NAMES = ("dockerfile", "makefile", "jenkinsfile", "package.json", "cmakepresets.json")

_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_DOCSTRING = r"""^[ \t]*[rRuU]?(?:\"\"\".*?\"\"\"|'''.*?''')"""
_LONG_STRING = r"""\"\"\".*?\"\"\"|'''.*?'''"""
_WRAPPED_VALUE = rf"[(\[,\\]\n[ \t]*[rRuU]?(?:{_LONG_STRING})"
"""It starts its line as a docstring does."""
_COMMENTS = {
    Language.PYTHON: rf"(?P<comment>{_DOCSTRING}|#[^\n]*)|{_WRAPPED_VALUE}|{_LONG_STRING}|{_QUOTED}",
    Language.CMAKE: r'(?P<comment>#\[(=*)\[.*?\]\2\]|#[^\n]*)|"(?:[^"\\]|\\.)*"|\\.',
    Language.SCRIPT: rf"(?P<comment><#.*?#>|(?<!\S)#[^\n]*|^[ \t]*(?i:@?rem |::|//)[^\n]*)|{_QUOTED}",
    Language.BATCH: r"(?P<comment>^[ \t]*(?i:@?rem\b|::)[^\n]*)",
    Language.XML: r"(?P<comment><!--.*?-->)",
}


@cache  # each search asks about thousands of files
def language_of(path: str) -> Language | None:
    """None for documents and data."""
    name = path.rpartition("/")[2].lower().removesuffix(".in")
    if name == "cmakelists.txt":
        return Language.CMAKE
    if name.startswith(_SCRIPT_NAMES) or name.endswith(_SCRIPT_NAMES):
        return Language.SCRIPT
    return _BY_SUFFIX.get(name.rpartition(".")[2])


@dataclass(frozen=True)
class SourceFile:
    """It has no path, so that what is found in it holds wherever the same content lies."""

    language: Language
    content: bytes

    @cached_property
    def text(self) -> str:
        return decoded(self.content)

    @cached_property
    def code(self) -> str:
        """The text with its comments and docstrings blanked. Offsets stay."""
        if self.language not in _COMMENTS:
            return blank_comments(self.text)
        pattern = re.compile(_COMMENTS[self.language], re.DOTALL | re.MULTILINE)
        return pattern.sub(lambda found: blank(found[0]) if found["comment"] else found[0], self.text)

    @cached_property
    def names_onnx(self) -> bool:
        """A quick look that errs towards yes. Three in four files name only ONNX Runtime, or neither."""
        return any(name.search(self.content) for name in _NAMES_OF_ONNX)

    def words_among(self, words: frozenset[bytes]) -> set[str]:
        """Quick, however many words are sought. Comments count too."""
        if len(words) <= _FEW_WORDS and not any(word in self.content for word in words):
            return set()
        return {word.decode() for word in words.intersection(self.content.translate(_ONLY_WORDS).split())}


def decoded(content: bytes) -> str:
    return Document.decode(content).text.replace("\r\n", "\n")


def as_words(names: Iterable[str]) -> frozenset[bytes]:
    return frozenset(name.encode("utf-8", "replace") for name in names)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
