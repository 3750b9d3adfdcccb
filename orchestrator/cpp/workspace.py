"""The C++ files of a snapshot while they are being edited."""

import difflib
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from orchestrator.cpp.registrations import KernelFile
from orchestrator.cpp.source import read_documents
from orchestrator.files import Document
from orchestrator.git import Snapshot, glob_matches

_CPP_SUFFIXES = (".cc", ".cpp", ".cu", ".h", ".hpp", ".cuh", ".inc")
_INCLUDE = re.compile(r'#[ \t]*include[ \t]*"([^"\n]+)"')

Files = Mapping[str, KernelFile]


class Workspace:
    """Hands out files whose lines end in a line feed, and saves them with their own line ends."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._saved: dict[str, Document] = {}
        self._files: dict[str, KernelFile] = {}

    def read(self, paths: Iterable[str]) -> dict[str, KernelFile]:
        """A path that is no file is left out."""
        wanted = list(paths)
        unread = [path for path in wanted if path not in self._files]
        for path, saved in read_documents(self.snapshot, unread):
            self._saved[path] = saved
            self._files[path] = KernelFile(path, saved.text)
        return {path: self._files[path] for path in wanted if path in self._files}

    def read_cpp(self, globs: Iterable[str], exclude: Iterable[str]) -> dict[str, KernelFile]:
        paths = (path for path in self.snapshot.glob(*globs) if path.endswith(_CPP_SUFFIXES))
        return self.read(path for path in paths if not glob_matches(path, exclude))

    def encoded(self, files: Files) -> dict[str, bytes]:
        """The content of the files that differ from the snapshot."""
        contents = {}
        for path, file in files.items():
            if file.text != self._files[path].text:
                saved = self._saved[path]
                contents[path] = saved.encode(_with_line_ends_of(saved, file.text))
        return contents


class Headers:
    """Follows `#include` lines, as far as they lead to the files that `globs` match."""

    def __init__(self, workspace: Workspace, globs: Iterable[str]) -> None:
        self._workspace = workspace
        self._by_name: dict[str, list[str]] = {}
        for path in workspace.snapshot.glob(*globs):
            self._by_name.setdefault(posixpath.basename(path), []).append(path)

    def behind(self, file: KernelFile) -> list[KernelFile]:
        """The file, and the headers that it includes, directly or through each other."""
        found = {file.path: file}
        latest = dict(found)
        while latest:
            paths = (path for header in latest.values() for path in self._included_by(header))
            latest = self._workspace.read(path for path in paths if path not in found)
            found |= latest
        return list(found.values())

    def _included_by(self, file: KernelFile) -> Iterator[str]:
        for name in _INCLUDE.findall(file.text):
            in_same_folder = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), name))
            for path in self._by_name.get(posixpath.basename(name), ()):
                if path == in_same_folder or ("/" in name and path.endswith(f"/{name}")):
                    yield path


def _with_line_ends_of(source: Document, text: str) -> str:
    newline = source.newline
    if source.text.count("\r\n") in (0, source.text.count("\n")):
        return text.replace("\n", newline)
    # The file mixes both kinds, so each line that stays keeps its own.
    saved, lines = _lines(source.text), _lines(text)
    result = [line.replace("\n", newline) for line in lines]
    matcher = difflib.SequenceMatcher(
        None, [line.replace("\r\n", "\n") for line in saved], lines, autojunk=False
    )
    for old, new, size in matcher.get_matching_blocks():
        result[new : new + size] = saved[old : old + size]
    return "".join(result)


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)
