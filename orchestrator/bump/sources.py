"""Searches that read all of the project's code and scripts. They share one reading of the files."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from orchestrator.bump.source_file import Language, SourceFile, language_of
from orchestrator.cache import Results
from orchestrator.files import MEGABYTE
from orchestrator.git import Snapshot, glob_matches

Result = TypeVar("Result")


@dataclass(frozen=True)
class Search(Generic[Result]):
    key: object
    """All that `look` depends on, besides the file."""
    result_type: type[Result]
    look: Callable[[SourceFile], Iterable[Result]]
    max_bytes: int = MEGABYTE
    """Larger files are generated tables. They are three quarters of ONNX Runtime's C++."""


class Sources:
    def __init__(self, files: Snapshot, exclude: Sequence[str] = ()) -> None:
        self.files = files
        self._exclude = exclude
        self._read: dict[str, SourceFile] = {}

    @cached_property
    def _ids(self) -> Mapping[str, str]:
        return self.files.object_ids()

    @cached_property
    def _code_paths(self) -> list[str]:
        paths = (path for path in sorted(self._ids) if language_of(path) and self.files.exists(path))
        return [path for path in paths if not glob_matches(path, self._exclude)]

    def search(self, search: Search[Result], paths: Sequence[str] | None = None) -> dict[str, list[Result]]:
        """By path. Without `paths`, in all code and scripts that are not excluded.

        Results are kept on disk by content, so a later search reads only the changed files.
        """
        searched = self._code_paths if paths is None else paths
        versions = {path: f"{language_of(path)}:{self._ids[path][:16]}" for path in searched}
        saved = Results("source-searches", dict[str, list[search.result_type]])  # type: ignore[name-defined]
        known: dict[str, list[Result]] = saved.get(search.key) or {}
        unseen = {version: path for path, version in versions.items() if version not in known}
        unread = [path for path in unseen.values() if path not in self._read]
        for path, content in self.files.read_up_to(search.max_bytes, unread).items():
            self._read[path] = SourceFile(language_of(path) or Language.OTHER, content)
        for version, path in unseen.items():
            file = self._read.get(path)
            known[version] = list(search.look(file)) if file and len(file.content) <= search.max_bytes else []
        if unseen:
            saved.put(search.key, known)
        return {path: known[version] for path, version in versions.items() if known[version]}
