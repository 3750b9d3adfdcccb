"""The folders of commits. Only trees are read, so a partial clone fetches no file."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from orchestrator.git.cat_file import GitObject
from orchestrator.git.commands import Git, GitError

FILE_MODE = "100644"
FOLDER_MODE = "40000"
GITLINK_MODE = "160000"
SYMLINK_MODE = "120000"

_NAMED_BY_ID = re.compile(r"[0-9a-f]{40,64}(\^\{tree\})?")


class Entry(NamedTuple):
    mode: str
    id: str


Folder = Mapping[str, Entry]


def blob_id(content: bytes) -> str:
    """The id that git gives a file with this content."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


class Trees:
    def __init__(self, git: Git) -> None:
        self._git = git
        self._known: dict[str, Folder] = {}
        self._recent_listings = lru_cache(maxsize=8)(self.files)

    def entry(self, commit: str, path: str) -> Entry | None:
        parent, _, name = path.rpartition("/")
        return self.folder(commit, parent).get(name)

    def folder(self, commit: str, path: str = "") -> Folder:
        """What it holds, by name. Empty if the commit has no such folder."""
        if not path:
            name = f"{commit}^{{tree}}"
        elif (entry := self.entry(commit, path)) and entry.mode == FOLDER_MODE:
            name = entry.id
        else:
            return {}
        return self._read([name])[name]

    def subfolders(self, commit: str, path: str) -> list[str]:
        return [name for name, entry in self.folder(commit, path).items() if entry.mode == FOLDER_MODE]

    def all_files(self, commit: str) -> Folder:
        """Like `files`, but remembered: many snapshots are made of the same few commits."""
        return self._recent_listings(commit) if _NAMED_BY_ID.fullmatch(commit) else self.files(commit)

    def files(self, commit: str, paths: Iterable[str] | None = None) -> dict[str, Entry]:
        """The files and submodules at or below these paths, or else all. Sorted by path."""
        if paths is None:
            level = dict(self.folder(commit))
        else:
            places = (path.rstrip("/") for path in paths)
            level = {path: entry for path in places if (entry := self.entry(commit, path))}
        files = {}
        while level:
            folders = self._read(entry.id for entry in level.values() if entry.mode == FOLDER_MODE)
            deeper: dict[str, Entry] = {}
            for path, entry in level.items():
                if entry.mode == FOLDER_MODE:
                    deeper |= {f"{path}/{name}": child for name, child in folders[entry.id].items()}
                else:
                    files[path] = entry
            level = deeper
        return dict(sorted(files.items()))

    def _read(self, names: Iterable[str]) -> dict[str, Folder]:
        wanted = set(names)
        folders = {name: self._known[name] for name in wanted if name in self._known}
        fresh = self._git.ask("contents", sorted(wanted - folders.keys()))
        if lacking := wanted - folders.keys() - fresh.keys():
            raise GitError(
                f"git cannot read {min(lacking)} in {self._git.path}.", "Fetch it, or clone again."
            )
        for name, tree in fresh.items():
            folders[name] = _parse(tree)
            if _NAMED_BY_ID.fullmatch(name):  # a ref can move
                self._known[name] = folders[name]
        return folders


def _parse(tree: GitObject) -> Folder:
    records = re.findall(rb"0*(\d+) ([^\0]+)\0(.{%d})" % (len(tree.id) // 2), tree.content, re.DOTALL)
    return {
        name.decode("utf-8", "surrogateescape"): Entry(mode.decode(), id_.hex())
        for mode, name, id_ in records
    }
