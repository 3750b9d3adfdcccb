"""The files below onnx's `backend/test/data`, wherever they are kept, and the cases that they form."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Literal

from orchestrator.errors import UsageError
from orchestrator.files import MEGABYTE
from orchestrator.git import Snapshot
from orchestrator.git.trees import Entry, blob_id
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.source import TEST_DATA
from orchestrator.values import Value

KINDS = ("node", "simple", "pytorch-converted", "pytorch-operator")
NODE = "node/"
MODEL = "model.onnx"
MAX_FILES = 200_000
MAX_DEPTH = 8
MAX_FILE_SIZE = 2048 * MEGABYTE  # protobuf's own limit

_CASE_FILE = re.compile(r"(?:(.*?)/)??(?:model\.onnx|test_data_set_\d+/[^/]+)")
_CASES_PER_READ = 1000


class Origin(Value):
    source: Literal["git", "built", "folder"]
    label: str
    built_with: str | None = None
    """The version of the onnx that built the node cases."""
    caveat: str | None = None
    """Why built cases may not be exactly those of the commit."""


Obstacle = Literal["no-index", "no-wheel", "build-failed"]


class MissingTests(Value):
    """A commit's node tests are not in git, and could not be built on this machine."""

    onnx: OnnxCommit
    obstacle: Obstacle


@dataclass(frozen=True)
class DataTree:
    origin: Origin
    files: Mapping[str, Entry | Path | bytes] = field(repr=False)
    """By path from the data folder, such as `node/test_abs/model.onnx`."""
    snapshot: Snapshot | None = None
    build: str | None = None
    """Equal in two trees whose node cases come from one build."""
    is_substitute: bool = False
    """Its node cases were built from other sources than the commit's, so some may be missing."""

    @classmethod
    def in_git(cls, snapshot: Snapshot, label: str) -> "DataTree":
        prefix = f"{TEST_DATA}/"
        files = {
            path.removeprefix(prefix): entry
            for path, entry in snapshot.entries.items()
            if path.startswith(prefix) and snapshot.exists(path)
        }
        return cls(Origin(source="git", label=label), files, snapshot)

    @classmethod
    def in_folder(cls, folder: Path) -> "DataTree":
        """An onnx checkout stands for its data folder. Hidden files are left out."""
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder.", "Give a folder that holds onnx's test data.")
        root = folder / TEST_DATA if (folder / TEST_DATA).is_dir() else folder
        files = dict(islice(_walk(root, "", 0), MAX_FILES + 1))
        if len(files) > MAX_FILES:
            raise UsageError(
                f"{folder} holds more than the limit of {MAX_FILES} files.",
                "Give the folder of the test data itself.",
            )
        return cls(Origin(source="folder", label=str(folder)), files)

    @cached_property
    def cases(self) -> Mapping[str, list[str]]:
        """The files of each case, from its folder. A case is a folder with a model or a data set."""
        names = {found[1] or "" for path in self.files if (found := _CASE_FILE.fullmatch(path))}
        cases: dict[str, list[str]] = {name: [] for name in sorted(names)}
        for path in self.files:
            folder = path
            while folder:
                folder = folder.rpartition("/")[0]
                if folder in cases:
                    cases[folder].append(path[len(folder) :].lstrip("/"))
                    break
        return cases

    def is_known_equal(self, other: "DataTree", path: str) -> bool:
        """Whether both have the same file there, as far as that shows without reading git or the disk."""
        mine, theirs = self.files.get(path), other.files.get(path)
        if isinstance(mine, Entry) or isinstance(theirs, Entry):
            return _git_id(mine) == _git_id(theirs)
        return mine == theirs

    def moved_below(self, prefix: str) -> "DataTree":
        return replace(self, files={prefix + path: content for path, content in self.files.items()})

    def limited_to(self, prefix: str) -> "DataTree":
        return replace(self, files={path: c for path, c in self.files.items() if path.startswith(prefix)})

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted = {path: self.files[path] for path in paths}
        in_git = [f"{TEST_DATA}/{path}" for path, kept in wanted.items() if isinstance(kept, Entry)]
        blobs = self.snapshot.read_many(in_git) if self.snapshot else {}
        return {
            path: blobs[f"{TEST_DATA}/{path}"] if isinstance(kept, Entry) else _content(kept)
            for path, kept in wanted.items()
        }

    def read_cases(self, names: Iterable[str]) -> Iterator[dict[str, bytes]]:
        """The files of each case in turn. A folder can hold huge models, so it is read case by case."""
        remaining = iter(names)
        while batch := list(islice(remaining, _CASES_PER_READ if self.snapshot else 1)):
            contents = self.read(path_in(name, file) for name in batch for file in self.cases[name])
            for name in batch:
                yield {file: contents[path_in(name, file)] for file in self.cases[name]}


def path_in(case: str, file: str) -> str:
    return f"{case}/{file}" if case and file else case or file


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        parts = PureWindowsPath(path)  # understands both kinds of slash, and drives
        if parts.anchor or ".." in parts.parts:
            raise UsageError(f"The test file '{path}' would land outside {folder}.", "Check --upstream.")
        target = folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)


def _git_id(kept: Entry | Path | bytes | None) -> str | None:
    if isinstance(kept, bytes):
        return blob_id(kept)
    return kept.id if isinstance(kept, Entry) else None


def _content(kept: Path | bytes) -> bytes:
    if isinstance(kept, bytes):
        return kept
    if kept.stat().st_size > MAX_FILE_SIZE:
        raise UsageError(
            f"{kept} is larger than the limit of {MAX_FILE_SIZE // MEGABYTE} MB.", "Move it out of the way."
        )
    return kept.read_bytes()


def _walk(folder: Path, prefix: str, depth: int) -> Iterator[tuple[str, Path]]:
    if depth > MAX_DEPTH:
        raise UsageError(
            f"{folder} lies more than {MAX_DEPTH} folders deep, or links lead in a circle.",
            "Give the folder of the test data itself.",
        )
    with os.scandir(folder) as listing:
        entries = sorted((entry for entry in listing if not entry.name.startswith(".")), key=lambda e: e.name)
    for entry in entries:
        if entry.is_dir():
            yield from _walk(Path(entry.path), f"{prefix}{entry.name}/", depth + 1)
        elif entry.is_file():
            yield prefix + entry.name, Path(entry.path)
