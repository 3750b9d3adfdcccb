"""The project's code and scripts, for searches that read all of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from orchestrator import __version__
from orchestrator.cache import Cache
from orchestrator.files import MEGABYTE, Document
from orchestrator.git import Snapshot, glob_matches

Result = TypeVar("Result")

MAX_SOURCE_BYTES = MEGABYTE
"""Larger files are generated tables. They are three quarters of ONNX Runtime's C++."""

_FEW_WORDS = 20
_SEARCHES = Cache("source-searches")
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
        return Document.decode(self.content).text.replace("\r\n", "\n")

    def words_among(self, words: frozenset[bytes]) -> set[str]:
        """Quick, however many words are sought. Comments count too."""
        if len(words) <= _FEW_WORDS and not any(word in self.content for word in words):
            return set()
        return {word.decode() for word in words.intersection(self.content.translate(_ONLY_WORDS).split())}


def as_words(names: Iterable[str]) -> frozenset[bytes]:
    return frozenset(name.encode("utf-8", "replace") for name in names)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


@dataclass(frozen=True)
class Search(Generic[Result]):
    key: object
    """All that `look` depends on, besides the file."""
    result_type: type[Result]
    look: Callable[[SourceFile], Iterable[Result]]


class Sources:
    def __init__(self, files: Snapshot, exclude: Sequence[str] = ()) -> None:
        self.files = files
        self._exclude = exclude
        self._contents: dict[str, bytes | None] = {}

    @cached_property
    def _versions(self) -> Mapping[str, tuple[Language, str]]:
        """By path, the language and a short id of the content."""
        return {
            path: (language, f"{language}:{id_[:16]}")
            for path, id_ in sorted(self.files.object_ids().items())
            if (language := language_of(path))
            and self.files.exists(path)
            and not glob_matches(path, self._exclude)
        }

    def search(self, search: Search[Result]) -> dict[str, list[Result]]:
        """By path. Results are kept on disk by content, so a later search reads only the changed files."""
        stored = TypeAdapter(dict[str, list[search.result_type]])  # type: ignore[name-defined]
        inputs = (__version__, search.key)
        known: dict[str, list[Result]] = stored.validate_json(_SEARCHES.get(inputs) or b"{}")
        unseen = {version: path for path, (_, version) in self._versions.items() if version not in known}
        self._read(unseen.values())
        for version, path in unseen.items():
            content = self._contents[path]
            known[version] = (
                list(search.look(SourceFile(self._versions[path][0], content))) if content else []
            )
        if unseen:
            _SEARCHES.put(inputs, stored.dump_json(known))
        return {path: known[version] for path, (_, version) in self._versions.items() if known[version]}

    def _read(self, paths: Iterable[str]) -> None:
        unread = [path for path in paths if path not in self._contents]
        contents = self.files.read_up_to(MAX_SOURCE_BYTES, unread)
        self._contents |= {path: contents.get(path) for path in unread}
